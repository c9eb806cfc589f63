#include "harness/process/helper_executable.hpp"

#include "harness/util/error.hpp"

namespace perfcheck {
namespace fs = std::filesystem;

fs::path get_helper_path(std::string_view name) {
  fs::path file =
      fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/perfcheck" / name;
  if (!fs::exists(file)) {
    throw make_measurement_error("process.helper_not_found", {{"file", file}});
  }
  return file;
}

}  // namespace perfcheck
