#pragma once

#include <boost/dynamic_bitset.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "harness/git/ancestry.hpp"
#include "harness/model/comparison.hpp"

// The search for the commit that caused a regression. The caller does the measuring.

namespace perfcheck {

enum class BisectionMark : std::uint8_t { good, bad, skipped };

[[nodiscard]] constexpr std::string_view get_name(BisectionMark mark) {
  constexpr auto names = std::to_array<std::string_view>({"good", "bad", "skipped"});
  return names[std::to_underlying(mark)];
}

/// Searches `commits`, which follow a good commit. Parents come before their children, and the last
/// commit is known to be bad. Commits are identified by their index in `commits`.
class Bisection {
 public:
  explicit Bisection(std::span<const Commit> commits);

  /// Returns the candidate commit that splits the candidates most evenly while being far from
  /// skipped commits, or `std::nullopt` if no measurement can narrow the search.
  [[nodiscard]] std::optional<std::size_t> select_next_commit() const;
  void mark_commit(std::size_t commit, BisectionMark mark);

  /// Returns the commits that can still be the first bad commit, oldest first.
  [[nodiscard]] std::vector<std::size_t> get_candidate_commits() const;

 private:
  using CommitSet = boost::dynamic_bitset<>;

  std::vector<CommitSet> ancestors_;  // Each set includes the commit itself.
  CommitSet candidates_;
  CommitSet skipped_;
};

/// The regression that a bisection searches for.
struct TargetRegression {
  Item item;  ///< As measured at the good commit.
  double ratio = 1;
  bool is_slower = false;  ///< Otherwise a gated metric got worse.
};

/// Returns the failing item of `comparison` with the highest cost whose name matches the glob
/// `pattern`, if there is one.
[[nodiscard]] std::optional<TargetRegression> find_target_regression(const Comparison& comparison,
                                                                     const std::string& pattern);

/// The result of comparing a commit with the good commit.
struct CommitAssessment {
  BisectionMark mark = BisectionMark::skipped;
  Diagnostic finding;
};

/// Marks the commit measured in `judged` as bad if it has more than half of the slowdown of
/// `regression`, so that a smaller slowdown nearby is not reported instead. Marks it as skipped if
/// the runs are inconclusive.
[[nodiscard]] CommitAssessment assess_commit(const WorkloadComparison& judged,
                                             const TargetRegression& regression);

}  // namespace perfcheck
