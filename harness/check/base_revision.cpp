#include "harness/check/base_revision.hpp"

#include <filesystem>
#include <ranges>
#include <set>

#include "harness/check/suite_loading.hpp"
#include "harness/git/ancestry.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

/// Returns the baseline files that `options` select, or one empty entry if there are none.
std::vector<std::optional<fs::path>> list_baseline_files(const References& references,
                                                         const BaseRevisionOptions& options) {
  std::vector<std::optional<fs::path>> files;
  const auto by_workload = list_baselines_by_workload(
      references.get_baseline_source(),
      select_matching_workloads(references.get_suite(), options.patterns));
  for (const fs::path& file : by_workload | std::views::values | std::views::join) {
    if (options.machine_key.empty() || file.parent_path().filename() == options.machine_key)
      files.emplace_back(file);
  }
  if (files.empty()) files.emplace_back();
  return files;
}

}  // namespace

std::string find_base_revision(const BaseRevisionOptions& options, ProgressSink& progress) {
  const auto references = load_references(options.config, options.base, progress);
  std::set<std::string> commits;
  for (const std::optional<fs::path>& file : list_baseline_files(*references, options)) {
    Diagnostic reason;
    const std::optional<Base> base = references->choose_base(file, reason);
    if (!base) throw make_measurement_error("check.no_base_revision", {{"cause", reason}});
    if (base->lookup_error) throw make_measurement_error(*base->lookup_error);
    commits.insert(base->commit);
  }
  std::string latest = *commits.begin();
  for (const std::string& commit : commits) {
    if (is_descendant_of(references->get_suite().root, commit, latest)) latest = commit;
  }
  if (commits.size() > 1)
    progress.report_warning({"check.several_base_revisions", {{"commits", commits.size()}}});
  return latest;
}

}  // namespace perfcheck
