#pragma once

#include <map>
#include <span>
#include <string>

#include "collectors/cupti/protocol/trace_format.hpp"

namespace perfcheck::trace {

/// Returns the version of each library that a process in `headers` loaded, by library name; the
/// first process that loaded it takes precedence. Versions are parsed from file names and Python
/// package names, so no library is called.
[[nodiscard]] std::map<std::string, std::string> detect_library_versions(
    std::span<const Header* const> headers);

}  // namespace perfcheck::trace
