#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "harness/report/terminal.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

/// Standard output and standard error. Progress goes to standard error: on a terminal as one line
/// that is redrawn, and otherwise as one line for each step.
class Console : public ProgressSink {
 public:
  Console();
  ~Console() override;

  /// `is_quiet` hides progress and notes. `is_verbose` shows the output of child processes.
  void set_verbosity(bool is_quiet, bool is_verbose);

  /// Returns the properties of standard output.
  [[nodiscard]] const TerminalOptions& get_screen() const { return output_screen_; }

  /// Writes to standard output. Throws if that fails, so that a lost report is never a pass.
  void print(std::string_view text);
  /// Prints the text of `diagnostic` as one line.
  void print_line(const Diagnostic& diagnostic);

  void begin_step(const Diagnostic& step) override;
  void report_wait(LockKind lock) override;
  void report_output(std::string_view output) override;
  void report(Severity severity, const Diagnostic& diagnostic) override;

  /// Erases the progress line, if one is on the terminal.
  void clear_progress();

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool can_redraw() const {
    return error_screen_.wraps_lines && !is_verbose_ && !is_quiet_;
  }
  void draw_progress(const std::string& line);

  TerminalOptions output_screen_;
  TerminalOptions error_screen_;
  bool is_quiet_ = false;
  bool is_verbose_ = false;
  std::string step_;
  std::string drawn_line_;
  Clock::time_point step_start_;
};

}  // namespace perfcheck
