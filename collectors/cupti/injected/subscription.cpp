#include "collectors/cupti/injected/subscription.hpp"

#include <algorithm>
#include <ranges>
#include <string>

namespace perfcheck::trace {
namespace {

CapabilitySet query_supported_capabilities(const Cupti& cupti) {
  constexpr int minor_count = 10;
  CapabilitySet capabilities{};
  for (auto [major, minors] : std::views::enumerate(capabilities)) {
    for (int minor = 0; minor < minor_count; ++minor) {
      int is_supported = 0;
      cupti.query_capability_support(static_cast<int>(major), minor, &is_supported);
      if (is_supported != 0) minors |= static_cast<std::uint16_t>(1U << minor);
    }
  }
  return capabilities;
}

std::string_view get_cubin(const CUpti_ResourceData* resource) {
  const auto* const module =
      resource != nullptr
          ? static_cast<const CUpti_ModuleResourceData*>(resource->resourceDescriptor)
          : nullptr;
  if (module == nullptr || module->pCubin == nullptr) return {};
  return {module->pCubin, module->cubinSize};
}

}  // namespace

Subscription::Subscription(TraceFile& file, const Cupti& cupti, CUpti_CallbackFunc callback)
    : file_(file), cupti_(cupti), roles_(build_role_table(cupti)) {
  Header& header = file.get_header();
  header.cupti_version = cupti.version;
  header.supported_capabilities = query_supported_capabilities(cupti);
  get_cupti_path(cupti).native().copy(header.cupti_file.data(), header.cupti_file.size() - 1);
  if (!check_result(cupti_.subscribe(&handle_, callback, nullptr), "cuptiSubscribe"))
    handle_ = nullptr;
}

bool Subscription::check_result(CUptiResult result, const char* function_name) {
  if (result == CUPTI_SUCCESS) return true;
  // Remains null for a code that this CUPTI does not know.
  const char* result_name = nullptr;
  cupti_.get_result_string(result, &result_name);
  if (result_name == nullptr) result_name = "an unknown error";
  file_.record_fault(
      result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED ? Fault::subscriber_conflict
                                                               : Fault::cupti_error,
      std::string(function_name) + " returned " + std::to_string(result) + ", " + result_name);
  return false;
}

bool Subscription::enable_callbacks(std::initializer_list<ApiRole> roles,
                                    std::initializer_list<CUpti_CallbackIdResource> resources) {
  const auto enable = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return cupti_.enable_callback(1, handle_, domain, id);
  };
  bool is_ready = true;
  for (CUpti_CallbackId id = 0; id < roles_.size(); ++id) {
    if (roles_[id] == ApiRole::none || !std::ranges::contains(roles, roles_[id])) continue;
    // A driver older than this CUPTI may lack some functions, so only launch callbacks are
    // required.
    const CUptiResult result = enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
    if (roles_[id] == ApiRole::launch)
      is_ready = is_ready && check_result(result, "cuptiEnableCallback");
  }
  for (const CUpti_CallbackId id : resources) {
    is_ready =
        is_ready && check_result(enable(CUPTI_CB_DOMAIN_RESOURCE, id), "cuptiEnableCallback");
  }
  // Early CUPTI 12 releases lack this callback, so the result is ignored.
  enable(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  return is_ready;
}

void Subscription::dispatch_callback(Listener& listener, CUpti_CallbackDomain domain,
                                     CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < roles_.size()) {
    listener.on_api_call(roles_[id], *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    listener.on_module(get_cubin(static_cast<const CUpti_ResourceData*>(data)));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    // CUPTI passes no data with CU_INIT_FINISHED, and defines `context` only for context events.
    const bool has_context = id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ||
                             id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
    listener.on_resource(
        id, has_context ? static_cast<const CUpti_ResourceData*>(data)->context : nullptr);
  } else if (domain == CUPTI_CB_DOMAIN_STATE && !file_.get_header().is_finished) {
    const char* message = static_cast<const CUpti_StateData*>(data)->notification.message;
    file_.record_fault(Fault::cupti_error, message != nullptr ? message : "a fatal error");
  }
}

bool Subscription::check_subscribed() {
  std::uint32_t is_enabled = 1;
  const CUptiResult result = cupti_.get_callback_state(
      &is_enabled, handle_, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  if (result != CUPTI_ERROR_INVALID_PARAMETER && is_enabled != 0) return true;
  file_.record_fault(Fault::detached, {});
  return false;
}

}  // namespace perfcheck::trace
