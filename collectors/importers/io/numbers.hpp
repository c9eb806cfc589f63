#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace perfcheck {

/// Returns `value` as an integer, or 0 if it is NaN or outside (0, 2^32).
[[nodiscard]] constexpr std::uint32_t to_uint32_or_zero(double value) {
  return value > 0 && value < 0x1p32 ? static_cast<std::uint32_t>(value) : 0;
}

/// A number printed in an unknown locale: its value with a decimal point and with a decimal comma,
/// each NaN if that interpretation is invalid. Both are valid for `336,704`.
struct LocalizedNumber {
  double decimal_point_value = NAN;
  double decimal_comma_value = NAN;

  [[nodiscard]] bool is_number() const {
    return !std::isnan(decimal_point_value) || !std::isnan(decimal_comma_value);
  }
  [[nodiscard]] bool is_ambiguous() const {
    return decimal_point_value < decimal_comma_value || decimal_comma_value < decimal_point_value;
  }
  /// Returns the value with every ambiguous mark interpreted as a thousands separator.
  [[nodiscard]] double get_grouped_value() const {
    return std::fmax(decimal_point_value, decimal_comma_value);
  }
};

/// Parses `text` as a non-negative number. Spaces and apostrophes are also accepted as thousands
/// separators.
[[nodiscard]] LocalizedNumber parse_localized_number(std::string_view text);

/// Infers a file's decimal mark from its unambiguous numbers.
class DecimalMarkDetector {
 public:
  void observe_number(const LocalizedNumber& number);
  /// Returns the value of `number`, or `std::nullopt` if it is ambiguous and neither decimal mark,
  /// or both, have been observed.
  [[nodiscard]] std::optional<double> resolve_value(const LocalizedNumber& number) const;

 private:
  bool has_decimal_point_ = false;
  bool has_decimal_comma_ = false;
};

/// Returns the factor from an Nsight `unit` (`usecond`, `Kbyte/block`, `Ghz`, `cycle/nsecond`) to
/// base units. The factor is 1 for counts.
[[nodiscard]] double get_unit_scale(std::string_view unit);
/// Returns the nanoseconds per `unit`, or `std::nullopt` if `unit` is not a unit of time.
[[nodiscard]] std::optional<double> find_nanoseconds_per_unit(std::string_view unit);

/// Parses `text` such as `(256, 1, 1)` or `256 1 1`. Returns zeros unless it has three numbers.
[[nodiscard]] std::array<std::uint32_t, 3> parse_launch_dimensions(std::string_view text);

}  // namespace perfcheck
