#include "collectors/cupti/host/untraceable_commands.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <ranges>
#include <string_view>
#include <vector>

#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

using CommandLine = std::span<const std::string>;

bool is_one_of(std::string_view argument, std::initializer_list<std::string_view> choices) {
  return std::ranges::contains(choices, argument);
}

std::string format_command_line(CommandLine arguments) {
  return fmt::to_string(fmt::join(std::views::transform(arguments, quote_for_shell), " "));
}

/// Returns true if the `docker run` option `option` does not consume the next argument.
bool is_valueless_docker_option(std::string_view option) {
  return option.contains('=') ||
         is_one_of(option, {"--rm", "--init", "--privileged", "--read-only", "--interactive",
                            "--tty", "--detach", "--publish-all", "--quiet", "--no-healthcheck",
                            "--oom-kill-disable"}) ||
         option.find_first_not_of("itdPq", 1) == std::string_view::npos;
}

Diagnostic describe_container_command(CommandLine command) {
  std::size_t image_index = 2;
  while (image_index < command.size() && command[image_index].starts_with('-'))
    image_index += is_valueless_docker_option(command[image_index]) ? 1U : 2U;
  image_index = std::min(image_index, command.size() - 1);
  return {"trace.container_command",
          {{"inner_command", format_command_line(command.subspan(image_index + 1))},
           {"container_command", format_command_line(command.first(image_index))},
           {"image", quote_for_shell(command[image_index])}}};
}

std::optional<Diagnostic> diagnose_mpi_hosts(CommandLine command) {
  std::vector<std::string> local_command;
  bool is_remote = false;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string_view option = std::string_view(command[i]).substr(0, command[i].find('='));
    if (!is_one_of(option, {"-H", "-host", "--host", "-hosts", "--hosts", "-hostfile", "--hostfile",
                            "-machinefile", "--machinefile"})) {
      local_command.push_back(command[i]);
      continue;
    }
    if (option.size() == command[i].size() && i + 1 < command.size()) ++i;
    const std::string hosts = command[i].substr(command[i].find('=') + 1);
    is_remote = is_remote || hosts.contains(',') ||
                !is_one_of(hosts.substr(0, hosts.find(':')), {"localhost", "127.0.0.1"});
  }
  if (!is_remote) return std::nullopt;
  return Diagnostic{"trace.remote_mpi_ranks",
                    {{"local_command", format_command_line(local_command)}}};
}

}  // namespace

std::optional<Diagnostic> diagnose_untraceable_command(CommandLine command) {
  if (command.empty()) return std::nullopt;
  const std::string program = std::filesystem::path(command.front()).filename();
  if (is_one_of(program, {"docker", "podman", "nerdctl"}) && command.size() > 2 &&
      command[1] == "run")
    return describe_container_command(command);
  if (program.starts_with("mpirun") || program.starts_with("mpiexec"))
    return diagnose_mpi_hosts(command);
  if (program == "srun" && std::getenv("SLURM_JOB_ID") == nullptr)
    return Diagnostic{"trace.srun_command"};
  if (program == "sudo") return Diagnostic{"trace.sudo_command"};
  if (program == "ssh") return Diagnostic{"trace.ssh_command"};
  return std::nullopt;
}

}  // namespace perfcheck
