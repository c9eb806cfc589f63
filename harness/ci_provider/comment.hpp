#pragma once

#include <cstdint>
#include <string>

#include "harness/ci_provider/api.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

/// Creates or updates the comment identified by `name` on the pull request of `job`, with `report`
/// as its body. Only `job` determines the pull request. Returns a note that describes the outcome,
/// and throws if the comment cannot be posted.
[[nodiscard]] Diagnostic upsert_comment(ApiClient& api, const CiJob& job, const std::string& name,
                                        const Document& report);

/// Returns the target branch of the pull request of `job` from the GitHub API. Throws if the
/// response has none.
[[nodiscard]] std::string fetch_target_branch(ApiClient& api, const CiJob& job);

}  // namespace perfcheck
