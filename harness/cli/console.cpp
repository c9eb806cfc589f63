#include "harness/cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "harness/report/messages.hpp"
#include "harness/util/environment.hpp"
#include "harness/util/error.hpp"
#include "harness/util/files.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

/// `wrap` is set only for a terminal that can redraw a line. Honours NO_COLOR.
TerminalOptions detect_screen(std::FILE* stream) {
  if (isatty(fileno(stream)) == 0 || get_environment_variable("TERM") == "dumb") return {};
  winsize size{};
  ioctl(fileno(stream), TIOCGWINSZ, &size);
  return {.width = size.ws_col > 0 ? std::max<std::size_t>(size.ws_col, 20) : 80,
          .wraps_lines = true,
          .uses_color = get_environment_variable("NO_COLOR").empty()};
}

void write_error_stream(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

Console::Console() : output_screen_(detect_screen(stdout)), error_screen_(detect_screen(stderr)) {}

Console::~Console() { clear_progress(); }

void Console::set_verbosity(bool is_quiet, bool is_verbose) {
  is_quiet_ = is_quiet;
  is_verbose_ = is_verbose;
}

void Console::print(std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw make_input_error("cli.cannot_write_output", {{"reason", get_errno_message()}});
}

void Console::print_line(const Diagnostic& diagnostic) {
  print(sanitize_line(format_text(diagnostic)) + "\n");
}

void Console::begin_step(const Diagnostic& step) {
  if (is_quiet_) return;
  step_ = format_text(step);
  step_start_ = Clock::now();
  drawn_line_.clear();
  draw_progress(step_);
}

void Console::report_wait(LockKind lock) {
  if (lock == LockKind::gpu) step_start_ = Clock::now();
  draw_progress(step_ + ", " +
                format_text(lock == LockKind::gpu ? Diagnostic("progress.waiting_for_gpu")
                                                  : Diagnostic("progress.waiting_for_directory")));
}

void Console::report_output(std::string_view output) {
  if (is_verbose_) write_error_stream(output);
  if (!can_redraw()) return;
  const auto seconds = (Clock::now() - step_start_) / std::chrono::seconds(1);
  draw_progress(seconds > 0 ? fmt::format("{} ({} s)", step_, seconds) : step_);
}

void Console::report(Severity severity, const Diagnostic& diagnostic) {
  if (severity == Severity::note && is_quiet_) return;
  clear_progress();
  const Message message = format_message(diagnostic);
  constexpr auto prefixes = std::to_array({"perfcheck", "warning", "error"});
  std::string text = fmt::format("{}: {}\n", prefixes.at(std::to_underlying(severity)),
                                 sanitize_line(message.text));
  if (!message.hint.empty()) text += fmt::format("  {}\n", sanitize_line(message.hint));
  for (const std::string& line : sanitize_output_lines(diagnostic.output))
    text += fmt::format("  | {}\n", line);
  write_error_stream(text);
}

void Console::clear_progress() {
  if (!can_redraw() || drawn_line_.empty()) return;
  drawn_line_.clear();
  write_error_stream("\r\x1b[K");
}

void Console::draw_progress(const std::string& line) {
  if (is_quiet_ || line == drawn_line_) return;
  drawn_line_ = line;
  write_error_stream(can_redraw() ? "\r" + truncate_middle(line, error_screen_.width - 1) + "\x1b[K"
                                  : "perfcheck: " + line + "\n");
}

}  // namespace perfcheck
