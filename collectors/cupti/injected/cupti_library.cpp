#include "collectors/cupti/injected/cupti_library.hpp"

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "collectors/cupti/injected/settings.hpp"
#include "collectors/device/symbols.hpp"

namespace perfcheck::trace {
namespace fs = std::filesystem;
namespace {

constexpr std::uint32_t version_12_0 = 18;
constexpr std::uint32_t version_14_0 = 140000;
constexpr int open_flags = RTLD_NOW | RTLD_LOCAL;

Cupti bind_cupti_symbols(void* library, const std::string& path) {
  Cupti cupti{.library = library};
  decltype(&cuptiGetVersion) get_version = nullptr;
  const bool has_all_symbols =
      bind_symbol(library, "cuptiGetVersion", get_version) &&
      bind_symbol(library, "cuptiGetResultString", cupti.get_result_string) &&
      bind_symbol(library, "cuptiGetTimestamp", cupti.get_timestamp) &&
      bind_symbol(library, "cuptiComputeCapabilitySupported", cupti.query_capability_support) &&
      bind_symbol(library, "cuptiSubscribe", cupti.subscribe) &&
      bind_symbol(library, "cuptiGetCallbackName", cupti.get_callback_name) &&
      bind_symbol(library, "cuptiEnableCallback", cupti.enable_callback) &&
      bind_symbol(library, "cuptiGetCallbackState", cupti.get_callback_state) &&
      bind_symbol(library, "cuptiActivitySetAttribute", cupti.set_attribute) &&
      bind_symbol(library, "cuptiActivityRegisterCallbacks", cupti.register_buffer_callbacks) &&
      bind_symbol(library, "cuptiActivityEnable", cupti.enable_activity) &&
      bind_symbol(library, "cuptiActivityConfigureUnifiedMemoryCounter",
                  cupti.configure_migrations) &&
      bind_symbol(library, "cuptiActivityFlushAll", cupti.flush_activity) &&
      bind_symbol(library, "cuptiActivityGetNextRecord", cupti.get_next_record) &&
      bind_symbol(library, "cuptiActivityGetNumDroppedRecords", cupti.get_dropped_record_count);
  if (!has_all_symbols || get_version(&cupti.version) != CUPTI_SUCCESS ||
      cupti.version < version_12_0 || cupti.version >= version_14_0) {
    throw std::runtime_error(path + " is not CUPTI 12 or 13");
  }
  bind_symbol(library, "cuptiGetGraphExecId", cupti.get_graph_id);
  return cupti;
}

std::vector<fs::path> get_cupti_search_directories() {
  std::vector<fs::path> directories;
  for (const std::string& toolkit :
       {get_environment_variable("CUDA_HOME"), get_environment_variable("CUDA_PATH"),
        get_environment_variable("CONDA_PREFIX"), std::string("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    for (const char* directory : {"extras/CUPTI/lib64", "lib64", "lib"}) {
      directories.push_back(fs::path(toolkit) / directory);
    }
  }
  if (Dl_info collector_info{};
      dladdr(reinterpret_cast<void*>(&get_cupti_search_directories), &collector_info) != 0) {
    directories.push_back(fs::path(collector_info.dli_fname).parent_path());
    // The dependencies of a conda package are in the parent directory.
    directories.push_back(directories.back().parent_path());
  }
  return directories;
}

}  // namespace

fs::path get_cupti_path(const Cupti& cupti) {
  Dl_info library_info{};
  if (dladdr(reinterpret_cast<void*>(cupti.subscribe), &library_info) == 0) return {};
  std::error_code ignored_error;
  return fs::canonical(library_info.dli_fname, ignored_error);
}

Cupti open_cupti(const std::string& path) {
  void* library = dlopen(path.c_str(), open_flags);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return bind_cupti_symbols(library, path);
}

Cupti find_cupti(std::span<const std::string> major_versions) {
  for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
    if (void* loaded = dlopen(name, open_flags | RTLD_NOLOAD))
      return bind_cupti_symbols(loaded, name);
  }
  if (const std::string override_path = get_environment_variable("PERFCHECK_CUPTI");
      !override_path.empty()) {
    return open_cupti(override_path);
  }

  std::string searched_names;
  for (const std::string& major : major_versions) {
    const std::string name = "libcupti.so." + major;
    if (void* library = dlopen(name.c_str(), open_flags)) return bind_cupti_symbols(library, name);
    for (const fs::path& directory : get_cupti_search_directories()) {
      std::error_code error;
      const fs::path path = fs::canonical(directory / name, error);
      if (!error) return open_cupti(path);
    }
    searched_names += (searched_names.empty() ? "" : " or ") + name;
  }
  throw std::runtime_error("there is no " + searched_names +
                           " on the loader's path, under CUDA_HOME, CUDA_PATH, CONDA_PREFIX or "
                           "/usr/local/cuda, or beside the collector");
}

}  // namespace perfcheck::trace
