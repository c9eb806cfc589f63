#include "collectors/cupti/host/crash_report.hpp"

#include <fmt/format.h>

#include "harness/process/command.hpp"
#include "harness/util/text.hpp"

namespace perfcheck::trace {
namespace {

std::string format_code_address(std::string_view library, std::uint64_t offset) {
  return fmt::format("{}+{:#x}", library, offset);
}

}  // namespace

std::string format_crash_location(const Crash& crash) {
  if (crash.library.front() == '\0') return {};
  return format_code_address(to_utf8(crash.library.data()), crash.offset);
}

std::optional<Diagnostic> describe_collector_crash(const Crash& crash) {
  if (crash.collector_offset == 0) return std::nullopt;
  const bool is_in_collector = std::string_view(crash.library.data()) == collector_file_name;
  const std::string caller =
      is_in_collector ? "" : format_code_address(collector_file_name, crash.collector_offset);
  return Diagnostic{"trace.collector_crashed",
                    {{"signal", format_signal(crash.signal)},
                     {"location", format_crash_location(crash)},
                     {"caller", caller}}};
}

}  // namespace perfcheck::trace
