#include "collectors/cupti/host/libraries.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <utility>
#include <vector>

#include "harness/util/text.hpp"

namespace perfcheck::trace {
namespace {

namespace fs = std::filesystem;

/// Caches, for each directory listed so far, the entries whose names start with "nvidia_".
using WheelCache = std::map<fs::path, std::vector<fs::path>>;

const std::vector<fs::path>& list_wheels(const fs::path& directory, WheelCache& wheel_cache) {
  const auto [listing, is_new] = wheel_cache.try_emplace(directory);
  if (!is_new) return listing->second;
  std::error_code ignored_error;
  for (const fs::path& entry : fs::directory_iterator(directory, ignored_error)) {
    fs::path name = entry.filename();
    if (name.native().starts_with("nvidia_")) listing->second.push_back(std::move(name));
  }
  return listing->second;
}

/// Returns the versions of the wheels that could have installed `file`. A wheel installs
/// `nvidia/*/lib/libNAME.so.MAJOR`; its full version is only in the name of its `.dist-info`
/// directory, a sibling of `nvidia`.
std::vector<std::string> find_wheel_versions(const Library& library, const fs::path& file,
                                             const std::string& major, WheelCache& wheel_cache) {
  const fs::path vendor_directory = file.parent_path().parent_path().parent_path();
  if (vendor_directory.filename() != "nvidia") return {};
  const auto make_pattern = [&](std::string_view toolkit) {
    return fmt::format("nvidia_{}{}-{}.*.dist-info", library.wheel_name, toolkit, major);
  };
  const std::string plain_pattern = make_pattern("");
  const std::string toolkit_pattern = make_pattern("_cu??");
  std::vector<std::string> versions;
  const fs::path packages_directory = vendor_directory.parent_path();
  for (const fs::path& wheel : list_wheels(packages_directory, wheel_cache)) {
    const std::string name = wheel.stem();
    if (matches_glob(plain_pattern, wheel) || matches_glob(toolkit_pattern, wheel))
      versions.push_back(name.substr(name.find('-') + 1));
  }
  return versions;
}

}  // namespace

std::map<std::string, std::string> detect_library_versions(std::span<const Header* const> headers) {
  std::map<std::string, std::string> versions;
  WheelCache wheel_cache;
  for (std::size_t i = 0; i < tracked_libraries.size(); ++i) {
    for (const Header* header : headers) {
      const fs::path file = header->library_files[i].data();
      const std::string name = file.filename();
      const std::size_t suffix_offset = name.find(".so.");
      if (suffix_offset == std::string::npos) continue;
      const std::string file_version = name.substr(suffix_offset + 4);
      const auto wheel_versions =
          find_wheel_versions(tracked_libraries[i], file, file_version, wheel_cache);
      versions.emplace(tracked_libraries[i].name,
                       to_utf8(wheel_versions.size() == 1 ? wheel_versions.front() : file_version));
      break;
    }
  }
  return versions;
}

}  // namespace perfcheck::trace
