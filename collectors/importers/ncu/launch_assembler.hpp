#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectors/importers/io/input.hpp"
#include "collectors/importers/io/numbers.hpp"
#include "collectors/importers/ncu/launches.hpp"

namespace perfcheck::ncu {

/// Assembles launches from the rows of ncu's CSV or text output, in any locale. A launch with an
/// ambiguous number is buffered until the file's decimal mark is known.
class LaunchAssembler {
 public:
  /// Errors name the current line of `input`.
  LaunchAssembler(const Input& input, const LaunchSink& sink) : input_(input), sink_(sink) {}

  /// Ends the current launch and starts `launch`. A launch without rows is discarded.
  void begin_launch(Launch launch);
  void add_row(std::string_view name, std::string_view unit, std::string_view value);
  /// Like `add_row`, with a precomputed `counter_index`, as for a column of the raw page.
  void add_value(std::optional<CounterIndex> counter_index, std::string_view name,
                 std::string_view unit, std::string_view value);

  [[nodiscard]] bool has_launch() const { return current_launch_.has_value(); }
  /// Returns true if the current launch has no rows, or has fewer rows and a different last row
  /// than the previous launch.
  [[nodiscard]] bool is_launch_truncated() const;

  /// Passes all remaining launches to the sink. Throws if a number is still ambiguous.
  void flush_launches();

 private:
  struct AmbiguousValue {
    CounterIndex counter_index;
    LocalizedNumber number;
    double scale;
    // For the diagnostic, if the value cannot be resolved.
    std::size_t line_number;
    std::string name;
    std::string unit;
    std::string text;
  };

  struct PendingLaunch {
    Launch launch;
    std::vector<AmbiguousValue> ambiguous_values;
    std::size_t row_count = 0;
    std::string last_row_name;
  };

  void end_launch();
  /// Passes the buffered launches to the sink if all their numbers can be resolved. Otherwise
  /// throws if `is_forced`, and keeps them buffered if not.
  void emit_pending_launches(bool is_forced);
  double validate_duration(const LocalizedNumber& number, std::string_view unit,
                           std::string_view value) const;

  const Input& input_;
  const LaunchSink& sink_;
  DecimalMarkDetector decimal_mark_;
  std::optional<PendingLaunch> current_launch_;
  std::vector<PendingLaunch> pending_launches_;
  std::size_t previous_row_count_ = 0;
  std::string previous_last_row_name_;
};

}  // namespace perfcheck::ncu
