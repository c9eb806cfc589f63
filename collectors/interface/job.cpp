#include "collectors/interface/job.hpp"

#include <chrono>
#include <cstring>
#include <sstream>

#include "harness/process/helper_executable.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {
namespace fs = std::filesystem;

CommandResult run_checked_command(const Diagnostic& subject, const Command& command,
                                  const OutputCallback& watch) {
  CommandResult outcome = run_command(command, watch);
  if (!outcome.has_succeeded())
    throw make_measurement_error(describe_command_failure(subject, command, outcome));
  return outcome;
}

Conditions time_probes(const Job& job, std::size_t ordinal) {
  Command command = job.command;
  command.arguments = {get_helper_path("perfcheck-probe"), std::to_string(ordinal)};
  command.timeout = std::chrono::minutes(2);
  const std::string output = run_checked_command({"device.probe_subject"}, command, {}).output;
  Conditions probe_durations;
  std::istringstream(output.substr(output.rfind('\n') + 1)) >>
      probe_durations.arithmetic_probe_ns >> probe_durations.bandwidth_probe_ns;
  return probe_durations;
}

DeviceList list_visible_devices(Command command) {
  const TemporaryDirectory temporary_directory;
  const fs::path list_path = temporary_directory.get_path() / "devices";
  command.arguments = {get_helper_path("perfcheck-devices"), list_path};
  command.timeout = std::chrono::minutes(5);
  run_checked_command({"device.listing_subject", {{"has_setup", !command.setup.empty()}}}, command,
                      {});
  const std::string bytes = read_file_if_present(list_path).value_or("");
  DeviceList list;
  if (bytes.size() != sizeof list) throw make_measurement_error("device.setup_exited");
  std::memcpy(&list, bytes.data(), sizeof list);
  return list;
}

}  // namespace perfcheck
