#pragma once

#include <filesystem>
#include <string_view>

namespace perfcheck {

/// Returns the path of the helper executable or library `name`, in `../lib/perfcheck` relative to
/// this program's directory. Throws if it does not exist.
[[nodiscard]] std::filesystem::path get_helper_path(std::string_view name);

}  // namespace perfcheck
