#pragma once

#include <cupti.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace perfcheck::trace {

/// The entry points of the loaded CUPTI library. Their signatures are the same in CUPTI 12 and 13.
struct Cupti {
  void* library = nullptr;
  std::uint32_t version = 0;
  decltype(&cuptiGetResultString) get_result_string = nullptr;
  decltype(&cuptiGetTimestamp) get_timestamp = nullptr;
  decltype(&cuptiComputeCapabilitySupported) query_capability_support = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiGetCallbackName) get_callback_name = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackState) get_callback_state = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffer_callbacks = nullptr;
  decltype(&cuptiActivityEnable) enable_activity = nullptr;
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_migrations = nullptr;
  decltype(&cuptiActivityFlushAll) flush_activity = nullptr;
  decltype(&cuptiActivityGetNextRecord) get_next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_record_count = nullptr;
  decltype(&cuptiGetGraphExecId) get_graph_id = nullptr;  ///< Null before CUPTI 12.3.
};

/// Returns the canonical path of the library of `cupti`, or an empty path if it is unknown.
[[nodiscard]] std::filesystem::path get_cupti_path(const Cupti& cupti);

/// Loads the library at `path`. Throws `std::runtime_error` unless it is CUPTI 12 or 13.
[[nodiscard]] Cupti open_cupti(const std::string& path);

/// Returns the CUPTI that the process has already loaded, since two copies in one process conflict.
/// Otherwise loads PERFCHECK_CUPTI, or else searches for each of `major_versions` on the loader
/// path, in the default toolkit directories and next to this library. Throws `std::runtime_error`
/// that lists the searched locations.
[[nodiscard]] Cupti find_cupti(std::span<const std::string> major_versions);

}  // namespace perfcheck::trace
