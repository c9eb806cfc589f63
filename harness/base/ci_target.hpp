#pragma once

#include "harness/base/references.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

/// In a GitHub or GitLab job for the repository of `suite`, sets the target in `options` if the
/// command line gave none, and fetches the commits that the checkout lacks. Otherwise does nothing.
/// Throws a measurement error that names the command to run if the target cannot be fetched.
void complete_options_from_ci(BaseOptions& options, const Suite& suite, ProgressSink& progress);

}  // namespace perfcheck
