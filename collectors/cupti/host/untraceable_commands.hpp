#pragma once

#include <optional>
#include <span>
#include <string>

#include "harness/util/error.hpp"

namespace perfcheck {

/// Returns a diagnostic, with a working alternative, if `command` runs its work in a container, on
/// another node or as another user, where the collector is not injected.
[[nodiscard]] std::optional<Diagnostic> diagnose_untraceable_command(
    std::span<const std::string> command);

}  // namespace perfcheck
