#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/workload.hpp"
#include "harness/serialization/json.hpp"
#include "harness/util/files.hpp"

namespace perfcheck::test {

using Strings = std::vector<std::string>;

struct ProcessResult {
  int exit_code = 0;  ///< The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;

  [[nodiscard]] json::value parse_output() const;
  /// Returns the item `name` of the first workload in the JSON output. Throws if there is none.
  [[nodiscard]] json::object get_item(std::string_view name) const;
  [[nodiscard]] Strings get_item_names() const;
};

[[nodiscard]] double get_number_at(const json::value& tree, std::string_view pointer);

/// Returns true if CTest runs a test under the label `gpu`.
[[nodiscard]] bool uses_real_gpu();

/// A temporary project directory in which the real programs run, on the fake driver unless
/// `uses_real_gpu()`.
class Sandbox {
 public:
  Sandbox();

  Environment env;

  [[nodiscard]] std::filesystem::path get_path(const std::filesystem::path& file = {}) const;
  void write_file(const std::filesystem::path& file, std::string_view content) const;
  [[nodiscard]] std::string read_text(const std::filesystem::path& file) const;
  void edit_file(const std::filesystem::path& file, const std::string& from,
                 const std::string& to) const;
  [[nodiscard]] bool has_file(const std::filesystem::path& file) const;
  /// Returns the launches that the fake driver has replayed since the last call, as lines of
  /// "NAME MICROSECONDS".
  std::string take_replay_log() const;
  [[nodiscard]] bool has_temporary_files() const;

  /// `command` gets its own process id in $PERFCHECK_TEST_PID.
  ProcessResult run_program(const Strings& command) const;
  ProcessResult run_perfcheck(Strings arguments = {}) const;
  /// Fails the test if `line` fails. `perfcheck` and the test workloads are on its PATH.
  void run_shell(const std::string& line) const;
  void commit_all() const;

  /// Runs `perfcheck profile --format json` on the scripted workload, without counters unless
  /// `options` request them.
  [[nodiscard]] ProcessResult profile_script(std::string_view script, Strings options = {}) const;
  /// Declares the workload "app", which runs `script` from app.txt. `more` is added to its table.
  void declare_app(std::string_view script, std::string_view more = {}) const;

 private:
  TemporaryDirectory directory_;
};

}  // namespace perfcheck::test
