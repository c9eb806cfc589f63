#include "harness/sweep/attempt.hpp"

#include <fmt/format.h>

#include <chrono>
#include <random>

#include "harness/process/file_lock.hpp"
#include "harness/serialization/fields.hpp"
#include "harness/serialization/recording_schema.hpp"
#include "harness/store/results.hpp"
#include "harness/sweep/slurm_commands.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

constexpr std::chrono::hours max_resumable_age{20};  // A nightly sweep never resumes the last.
constexpr std::chrono::days max_abandoned_age{7};
constexpr std::chrono::seconds lock_timeout{10};

fs::file_time_type::duration get_age(const fs::path& path) {
  return fs::file_time_type::clock::now() - fs::last_write_time(path);
}

/// Returns no inputs if `record` is missing or unreadable.
InputDigests read_inputs(const fs::path& record) {
  InputDigests inputs;
  try {
    const json::value document = parse_json(read_file(record), record);
    const Fields top(document, record, "common.none");
    require_known_format(top);
    const Fields digests = top.get_object("inputs");
    for (const auto& entry : digests.get_members())
      inputs[entry.key()] = digests.get_string(entry.key());
  } catch (const Error&) {
    return {};
  }
  return inputs;
}

/// Returns why the attempt that `record` describes cannot be resumed, or nothing if it can.
std::optional<Diagnostic> find_resume_restriction(const fs::path& record,
                                                  const InputDigests& inputs) {
  if (get_age(record) > max_resumable_age) return Diagnostic("sweep.attempt_too_old");
  if (!are_inputs_unchanged(read_inputs(record), inputs))
    return Diagnostic("sweep.attempt_inputs_changed");
  return std::nullopt;
}

/// The tasks of a killed sweep hold its lock until their workloads have ended.
FileLock lock_sweep_directory(const fs::path& sweep_directory) {
  const auto check_timeout = [end = std::chrono::steady_clock::now() + lock_timeout] {
    if (std::chrono::steady_clock::now() > end)
      throw make_measurement_error("sweep.already_running");
  };
  fs::create_directories(sweep_directory);
  FileLock lock = lock_file(sweep_directory / "lock", LockMode::exclusive, check_timeout);
  if (lock) return lock;
  const std::string cause = get_errno_message();
  throw make_measurement_error(
      "common.write_failed", {{"file", format_path(sweep_directory / "lock")}, {"reason", cause}});
}

void remove_abandoned_sweeps(const fs::path& sweep_directory) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(sweep_directory.parent_path())) {
    if (entry.path() == sweep_directory || get_age(entry) < max_abandoned_age) continue;
    if (const FileLock idle = lock_file(entry.path() / "lock", LockMode::exclusive, {}))
      fs::remove_all(entry, ignored);
  }
}

}  // namespace

Attempt::Attempt(const fs::path& suite_root, const std::string& sweep_key,
                 const InputDigests& inputs, bool is_fresh, ProgressSink& progress) {
  const fs::path sweep_directory = create_work_directory(suite_root) / "sweep" / sweep_key;
  lock_ = lock_sweep_directory(sweep_directory);
  remove_abandoned_sweeps(sweep_directory);

  for (const fs::directory_entry& earlier : fs::directory_iterator(sweep_directory)) {
    if (!earlier.is_directory()) continue;
    const fs::path record = earlier.path() / "attempt.json";
    if (!is_fresh && fs::exists(record)) {
      const auto restriction = find_resume_restriction(record, inputs);
      if (!restriction) {
        record_file_ = record;
        directory_ = earlier;
        continue;
      }
      progress.report_note(*restriction);
    }
    if (fs::exists(record)) cancel_jobs(earlier, progress);
    std::error_code ignored;
    fs::remove(record, ignored);
    fs::remove_all(earlier, ignored);
  }
  if (!directory_.empty()) return;

  std::random_device random;
  directory_ = sweep_directory / fmt::format("{:08x}{:08x}", random(), random());
  record_file_ = directory_ / "attempt.json";
  json::object document;
  document["format"] = format_version;
  json::object& digests = document["inputs"].emplace_object();
  for (const auto& [name, state] : inputs) digests[name] = state;
  write_file_atomically(record_file_, to_json(document));
}

void Attempt::close() const {
  fs::remove(record_file_);
  std::error_code ignored;  // On NFS, a job that is just ending can hold its log.
  fs::remove_all(directory_, ignored);
}

}  // namespace perfcheck
