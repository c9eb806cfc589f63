// CUPTI's functions. This file is built twice, with FAKE_CUPTI_MAJOR 12 and 13.

#include <algorithm>
#include <utility>

#include "tests/fakes/callback_names.hpp"
#include "tests/fakes/work.hpp"

namespace {

constexpr bool is_cupti_13 = FAKE_CUPTI_MAJOR == 13;

std::uint32_t get_version() {
  return is_cupti_13
             ? 130101
             : static_cast<std::uint32_t>(std::stoul(fake::get_setting("FAKE_CUPTI", "24")));
}

bool supports_capability(int major, int minor) {
  const std::pair capability(major, minor);
  return capability >= (is_cupti_13 ? std::pair(7, 5) : std::pair(5, 0)) &&
         capability <= (get_version() < 26 ? std::pair(9, 0) : std::pair(12, 0));
}

bool is_compatible_with_machine() {
  const auto is_volta = [](const fake::Gpu& gpu) { return gpu.major == 7 && gpu.minor == 0; };
  return !is_cupti_13 || (std::stoi(fake::get_setting("FAKE_CUDA", "13000")) >= 13000 &&
                          std::ranges::none_of(fake::get_visible_gpus(), is_volta));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUptiResult cuptiGetVersion(std::uint32_t* version) {
  *version = get_version();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  const bool is_known = result <= CUPTI_ERROR_INVALID_CHIP_NAME || result == CUPTI_ERROR_UNKNOWN;
  *text = is_known ? "a simulated error" : nullptr;
  return is_known ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiComputeCapabilitySupported(int major, int minor, int* is_supported) {
  *is_supported = supports_capability(major, minor) ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec graph, std::uint32_t* id) {
  *id = reinterpret_cast<CUgraph>(graph)->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* time_ns) {
  *time_ns = fake::get_host_time_ns();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (!is_compatible_with_machine()) return CUPTI_ERROR_NOT_INITIALIZED;
  if (const std::string fault = fake::get_setting("FAKE_FAULT"); fault.starts_with("subscribe-")) {
    return static_cast<CUptiResult>(std::stoi(fault.substr(fault.find('-') + 1)));
  }
  fake::get_activity_state().cupti_version = get_version();
  if (is_cupti_13) {
    fake::get_activity_state().kernel_stride = std::stoul(fake::get_setting("FAKE_STRIDE", "224"));
    fake::get_activity_state().copy_stride = sizeof(CUpti_ActivityMemcpy6);
  }
  return fake::add_subscriber(handle, callback, user_data);
}

CUptiResult cuptiFinalize() {
  fake::flush_buffers(true);
  fake::remove_subscriber();
  fake::get_activity_state().enabled_kinds.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  const auto* const found = std::ranges::find(fake::callback_names, id, &fake::CallbackName::id);
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || found == fake::callback_names.end())
    return CUPTI_ERROR_INVALID_PARAMETER;
  *name = found->name;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (!fake::is_subscriber(handle))
    fake::report_violation("a callback was enabled without subscribing");
  fake::is_callback_enabled(domain, id) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackState(std::uint32_t* enabled, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (!fake::is_subscriber(handle)) return CUPTI_ERROR_INVALID_PARAMETER;
  *enabled = fake::is_callback_enabled(domain, id) ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, std::size_t* size,
                                      void* value) {
  if (*size != 1 || fake::get_activity_state().request_callback != nullptr) {
    fake::report_violation("an attribute has the wrong size, or is set after the buffer callbacks");
  }
  const bool is_set = *static_cast<std::uint8_t*>(value) != 0;
  if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER) {
    fake::get_activity_state().client_zeroes_buffers = is_set;
  } else if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) {
    fake::get_activity_state().has_per_thread_buffers = is_set;
  } else {
    fake::report_violation("an unknown attribute was set");
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  fake::get_activity_state().request_callback = request;
  fake::get_activity_state().complete_callback = complete;
  fake::start_delivery_thread();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/, std::uint32_t /*count*/) {
  if (!fake::get_activity_state().is_driver_initialized) return CUPTI_ERROR_NOT_INITIALIZED;
  if (fake::has_fault("no-migrations")) return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
  fake::get_activity_state().has_migration_config = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  fake::ActivityState& activity = fake::get_activity_state();
  if (activity.request_callback == nullptr)
    fake::report_violation(
        "an activity kind was enabled before the buffer callbacks were registered");
  if (fake::get_record_stride(kind) == 0 && kind != CUPTI_ACTIVITY_KIND_MEMCPY2) {
    fake::report_violation(
        "an activity kind that serializes kernels or slows every API call was enabled");
  }
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !activity.has_migration_config) {
    fake::report_violation("migrations were enabled without being configured");
  }
  activity.enabled_kinds.push_back(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  if (fake::get_activity_state().request_callback == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  fake::flush_buffers((flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t size,
                                       CUpti_Activity** record) {
  std::uint8_t* next = buffer;
  if (*record != nullptr)
    next = reinterpret_cast<std::uint8_t*>(*record) + fake::get_record_stride((*record)->kind);
  if (next >= buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
  *dropped = fake::take_dropped_count();
  return CUPTI_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
