#pragma once

#include <cstdlib>
#include <map>
#include <string>

namespace perfcheck {

using Environment = std::map<std::string, std::string>;

/// Returns this process's environment variable `name`, or an empty string if it is not set.
[[nodiscard]] inline std::string get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace perfcheck
