#include "harness/sweep/slurm_commands.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <sstream>

#include "harness/process/command.hpp"
#include "harness/util/files.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

using namespace std::chrono_literals;
using Arguments = std::vector<std::string>;

constexpr std::size_t max_array_size =
    1000;  // Slurm's default limit. Beyond it, tasks share a job.

std::string get_job_name(const fs::path& directory) {
  return "perfcheck-" + directory.filename().native();
}
fs::path get_jobs_directory(const fs::path& directory) { return directory / "slurm"; }

/// Returns the command's standard output. No command inherits a CI token, so none reaches a job.
/// Ctrl-C does not interrupt it, since that could leave a job submitted and never cancelled.
std::string run_slurm_command(const fs::path& directory, const Arguments& arguments) {
  const fs::path output_file = directory / "answer";
  Command command{.directory = directory, .timeout = 2min, .ignores_interrupts = true};
  // Slurm assigns the job's GPUs, and a user's defaults for squeue and scancel could hide jobs.
  command.arguments = {"bash", "-c",
                       R"(unset CUDA_VISIBLE_DEVICES "${!SQUEUE_@}" "${!SCANCEL_@}" SBATCH_WAIT
exec "$@" >"$0")",
                       output_file};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const CommandResult outcome = run_command(command, {});
  if (outcome.has_succeeded()) return read_file(output_file);
  const Diagnostic cause =
      describe_command_failure({"slurm.program", {{"name", arguments.front()}}}, command, outcome);
  throw make_measurement_error(
      Diagnostic("slurm.command_failed",
                 {{"cause", cause}, {"is_not_found", outcome.exit_status == 127}})
          .attach_output(cause.output));
}

Arguments make_filtered_command(const char* program, const fs::path& directory) {
  return {program, "--name=" + get_job_name(directory), fmt::format("--user={}", getuid())};
}

std::string make_array_script(std::span<Task* const> tasks) {
  std::string script = "#!/bin/sh\ncase $SLURM_ARRAY_TASK_ID in\n";
  for (std::size_t index = 0; index < std::min(tasks.size(), max_array_size); ++index) {
    script += fmt::format("{})\n", index);
    for (std::size_t i = index; i < tasks.size(); i += max_array_size) {
      for (const std::string& argument : tasks[i]->command)
        script += " " + quote_for_shell(argument);
      script += '\n';
    }
    script += " ;;\n";
  }
  return script + "esac\n";
}

}  // namespace

std::string submit_array(std::span<Task* const> tasks, const GpuModel& model,
                         const fs::path& directory) {
  const Cell& cell = tasks.front()->cell;
  const fs::path script =
      get_jobs_directory(directory) / fmt::format("{}-{}.sh", cell.gpu, cell.workload.gpu_count);
  write_file_atomically(script, make_array_script(tasks));

  // One Slurm task for each GPU, so that a bare `srun` in a workload starts a rank for each.
  Arguments arguments{"sbatch", "--chdir=" + fs::current_path().native(), "--nodes=1",
                      fmt::format("--ntasks={}", cell.workload.gpu_count)};
  if (cell.gpu != no_gpu)
    arguments.push_back(fmt::format("--gres={}:{}", model.gres, cell.workload.gpu_count));
  arguments.insert(arguments.end(), model.sbatch_options.begin(), model.sbatch_options.end());
  const std::string logs =
      boost::replace_all_copy(get_jobs_directory(directory).native(), "%", "%%");
  arguments.insert(arguments.end(),
                   {"--parsable", "--job-name=" + get_job_name(directory),
                    fmt::format("--array=0-{}", std::min(tasks.size(), max_array_size) - 1),
                    fmt::format("--output={}/%A_%a.log", logs), script});
  std::istringstream lines(run_slurm_command(directory, arguments));
  for (std::string line; getline(lines, line);) {  // A site's wrapper may print more.
    line.resize(std::min(line.size(), line.find(';')));
    if (!line.empty() && line.find_first_not_of("0123456789") == std::string::npos) return line;
  }
  throw make_measurement_error("slurm.no_job_id");
}

std::string format_job_id(const std::string& array, std::size_t index) {
  return fmt::format("{}_{}", array, index % max_array_size);
}

fs::path get_log_file(const std::string& job, const fs::path& directory) {
  return get_jobs_directory(directory) / (job + ".log");
}

bool has_submitted(const fs::path& directory) {
  std::error_code ignored;
  return fs::exists(get_jobs_directory(directory), ignored);
}

JobQueue read_queue(const fs::path& directory) {
  Arguments arguments = make_filtered_command("squeue", directory);
  arguments.insert(arguments.end(), {"--all", "--array", "--noheader", "--format=%F_%K %T %r"});
  std::istringstream lines(run_slurm_command(directory, arguments));
  JobQueue queue;
  std::string id;
  for (JobState job_state;
       lines >> id >> job_state.state && getline(lines >> std::ws, job_state.reason);)
    queue[id] = job_state;
  return queue;
}

void cancel_jobs(const fs::path& directory, ProgressSink& progress) {
  if (!has_submitted(directory)) return;
  const Arguments arguments = make_filtered_command("scancel", directory);
  try {
    run_slurm_command(directory, arguments);
  } catch (const Error& error) {
    progress.report_note(
        {"slurm.cancel_failed", {{"cause", error.get_diagnostic()}, {"command", arguments}}});
  }
}

}  // namespace perfcheck
