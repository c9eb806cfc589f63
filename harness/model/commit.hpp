#pragma once

#include <string>
#include <vector>

namespace perfcheck {

struct Commit {
  std::string id;
  std::string subject;
  std::vector<std::string> parents;
};

}  // namespace perfcheck
