#pragma once

#include <fmt/format.h>

#include <map>
#include <optional>
#include <string>

#include "harness/serialization/diagnostic_schema.hpp"
#include "tests/support/project.hpp"

namespace perfcheck::test {

inline constexpr const char* three_gpu_models =
    "[[gpu]]\nname = 'v100'\n[[gpu]]\nname = 'a40'\n[[gpu]]\nname = 'h100'\n";

/// A repository with the workloads `gemm` and `scan`, on a host with a V100, an A40 and two H100s.
/// Each run appends "WORKLOAD DEVICES" to ../home/runs, sources ../home/hook if it exists, and
/// executes the script WORKLOAD-DEVICES.txt or else WORKLOAD.txt. DEVICES is CUDA_VISIBLE_DEVICES.
struct GpuPoolProject : Sandbox {
  /// `pool_settings` and `trailing_settings` are TOML lines before and after the workload tables.
  explicit GpuPoolProject(const std::string& pool_settings = three_gpu_models,
                          const std::string& trailing_settings = {}) {
    env["FAKE_GPUS"] = "v100,a40,h100,h100";
    write_file("run.sh", R"(echo "$1 $CUDA_VISIBLE_DEVICES" >> ~/runs
[ ! -e ~/hook ] || . ~/hook
[ ! -e "$1-$CUDA_VISIBLE_DEVICES.txt" ] || exec scripted "$1-$CUDA_VISIBLE_DEVICES.txt"
exec scripted "$1.txt"
)");
    write_file("gemm.txt", make_gemm_script(400));
    write_file("scan.txt", "launch scan 20 100 sync");
    write_file("perfcheck.toml", "build = ''\n" + pool_settings + make_workload_table("gemm") +
                                     make_workload_table("scan") + trailing_settings);
    commit_all();
  }

  static std::string make_workload_table(const std::string& name) {
    return fmt::format("[[workload]]\nname = '{0}'\ncommand = ['sh', 'run.sh', '{0}']\n", name);
  }

  void record_and_commit() const {
    REQUIRE(run_perfcheck({"sweep", "--record", "--local"}).exit_code == 0);
    commit_all();
    std::ignore = take_run_log();
  }

  void write_hook(const std::string& script) const { write_file("../home/hook", script); }

  /// Returns the sorted, distinct lines of ../home/runs, each followed by ";", and deletes it.
  [[nodiscard]] std::string take_run_log() const {
    return run_program({"sh", "-c", "touch ~/runs; sort -u ~/runs | tr '\\n' ';'; rm ~/runs"}).out;
  }
};

/// Returns "WORKLOAD on GPU" for `workload`, an element of `workloads` in a JSON result.
inline std::string format_cell_key(const json::value& workload) {
  const json::value* gpu = workload.as_object().if_contains("due_on");
  return fmt::format("{} on {}", workload.at("name").as_string().c_str(),
                     gpu != nullptr ? gpu->as_string().c_str() : "any");
}

/// Maps each cell key in the JSON `result` to "passed", "regressed" or its first problem's code.
inline std::map<std::string, std::string> get_cell_states(const ProcessResult& result) {
  std::map<std::string, std::string> states;
  const json::value tree = result.parse_output();
  for (const json::value& workload : tree.at("workloads").as_array()) {
    std::string& state = states[format_cell_key(workload)];
    const json::array& problems = workload.at("problems").as_array();
    state = problems.empty() ? "passed" : problems.front().at("code").as_string().c_str();
    for (const json::value& item : workload.at("items").as_array()) {
      if (item.as_object().contains("fails")) state = "regressed";
    }
  }
  return states;
}

/// Returns the first problem of the cell `cell_key` in the JSON `result`, if it has one.
inline std::optional<Diagnostic> find_cell_problem(const ProcessResult& result,
                                                   const std::string& cell_key) {
  const json::value tree = result.parse_output();
  for (const json::value& workload : tree.at("workloads").as_array()) {
    const json::array& problems = workload.at("problems").as_array();
    if (format_cell_key(workload) == cell_key && !problems.empty())
      return read_diagnostic(Fields(problems.front(), cell_key, "common.none"));
  }
  return std::nullopt;
}

}  // namespace perfcheck::test
