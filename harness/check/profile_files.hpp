#pragma once

#include <string>
#include <vector>

#include "harness/model/comparison.hpp"

// The commands that read other tools' profiles instead of measuring.

namespace perfcheck {

struct ShowOptions {
  std::string config;  ///< Only for its rules.
  std::vector<std::string> rule_files;
  std::vector<std::string> files;
};

/// `perfcheck show`: reads each file as one profile, and adds advice.
[[nodiscard]] Comparison show_files(const ShowOptions& options);

struct CompareOptions {
  std::string config;  ///< Only for its rules.
  std::vector<std::string> rule_files;
  std::vector<std::string> base_files;  ///< Not empty, like `candidate_files`.
  std::vector<std::string> candidate_files;
  bool is_across_gpus = false;  ///< The GPU models may differ, and nothing fails.
};

/// `perfcheck compare`: judges the candidate's files against the base's. Each file is one run.
[[nodiscard]] Comparison compare_files(const CompareOptions& options);

}  // namespace perfcheck
