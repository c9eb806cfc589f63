#pragma once

#include <string>
#include <vector>

#include "harness/config/suite.hpp"
#include "harness/model/comparison.hpp"
#include "harness/model/history.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct HistoryQuery {
  std::string config;
  std::vector<std::string> patterns;  ///< Of workloads. This and the next two are empty for all.
  std::vector<std::string> gpus;
  std::string item_pattern;
  std::size_t max_entries = 0;  ///< The latest of each series; zero for all.
  std::string remote;           ///< Fetched first, if set.
};

struct HistoryResult {
  History history;
  std::vector<Trend> trends;  ///< One for each of `history.series`.
};

/// `perfcheck history`: returns the matching series with their change points and drift.
[[nodiscard]] HistoryResult query_history(const HistoryQuery& query);

struct HistoryAppendOptions {
  std::string config;
  std::vector<std::string> files;  ///< Saved results; the last check's if empty.
  std::string remote;              ///< Pushed to, if set.
};

/// `perfcheck history --append`.
void append_result_files(const HistoryAppendOptions& options, ProgressSink& progress);

/// Adds `result` to the history of `suite`, and pushes the history if `remote` is set.
void append_to_history(const Suite& suite, const Comparison& result, const std::string& remote,
                       ProgressSink& progress);

/// Throws if `suite` is not in a repository that can hold a history.
void require_history(const Suite& suite);

}  // namespace perfcheck
