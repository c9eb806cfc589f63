#include "collectors/cupti/injected/process.hpp"

#include <link.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>

namespace perfcheck::trace {
namespace {

int record_library_path(dl_phdr_info* library, std::size_t /*size*/, void* header) noexcept {
  const std::string_view path = library->dlpi_name;
  for (std::size_t i = 0; i < tracked_libraries.size(); ++i) {
    if (!path.substr(path.rfind('/') + 1).starts_with(tracked_libraries[i].file_prefix)) continue;
    FileName& file = static_cast<Header*>(header)->library_files[i];
    if (file.front() != '\0') continue;  // The first copy is the one that symbols resolve to.
    std::array<char, PATH_MAX> resolved_path{};
    if (realpath(library->dlpi_name, resolved_path.data()) != nullptr &&
        resolved_path[file.size() - 1] == '\0')
      std::copy_n(resolved_path.begin(), file.size(), file.begin());
  }
  return 0;
}

}  // namespace

bool is_forked_worker() {
  constexpr unsigned forked_without_exec = 0x40;  // PF_FORKNOEXEC
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped_field;
  for (int field = 3; field < 9; ++field) fields >> skipped_field;
  unsigned flags = 0;
  return !(fields >> flags) || (flags & forked_without_exec) != 0;
}

void record_loaded_libraries(Header& header) { dl_iterate_phdr(record_library_path, &header); }

}  // namespace perfcheck::trace
