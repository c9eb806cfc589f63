#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/commit.hpp"
#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

/// The result of comparing one commit with the good commit.
struct TestedCommit {
  Commit commit;
  std::string classification;
  Diagnostic finding;
};

/// The result of a bisection.
struct BisectionResult {
  std::string good;
  std::string bad;
  std::optional<Item> item;  ///< The bisected item; absent if `good` to `bad` shows no regression.
  std::vector<TestedCommit> tested_commits;
  std::vector<Commit> candidate_commits;
  bool is_confirmed = false;  ///< The only candidate commit regressed against its parent.
  Comparison comparison;      ///< That commit and its parent if confirmed, else `bad` and `good`.
};

[[nodiscard]] Document make_bisect_report(const BisectionResult& result, std::size_t max_rows);
[[nodiscard]] std::string render_bisect_json(const BisectionResult& result);

}  // namespace perfcheck
