#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/util/error.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct PublishOptions {
  std::string config;
  std::vector<std::string> files;  ///< Saved results; the last check's if empty.
  std::string comment_name;        ///< Keeps this job's comment apart from other jobs'.
  std::uint64_t pull_request = 0;  ///< Zero for the job's own.
  bool skips_comment = false;
  bool is_strict = false;
};

/// Writes to standard output, where the CI runner reads annotations.
using OutputWriter = std::function<void(std::string_view text)>;

/// `perfcheck publish`: posts saved results to GitHub or GitLab, and returns their exit code. A
/// failure to post is only a warning.
[[nodiscard]] ExitCode publish_results(const PublishOptions& options, ProgressSink& progress,
                                       const OutputWriter& write_output);

}  // namespace perfcheck
