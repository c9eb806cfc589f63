#include <array>
#include <cstring>
#include <utility>

#include "tests/fakes/fake_driver.hpp"

namespace fake {
namespace {

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* user_data = nullptr;
  std::array<std::array<bool, CUPTI_DRIVER_TRACE_CBID_SIZE>, CUPTI_CB_DOMAIN_SIZE> enabled{};
} subscriber;

CUpti_SubscriberHandle get_subscriber_handle() {
  return reinterpret_cast<CUpti_SubscriberHandle>(&subscriber);
}

}  // namespace

CallbackState& get_callback_state() {
  thread_local CallbackState state = CallbackState::none;
  return state;
}

CUptiResult add_subscriber(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (subscriber.callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber.callback = callback;
  subscriber.user_data = user_data;
  *handle = get_subscriber_handle();
  return CUPTI_SUCCESS;
}

void remove_subscriber() { subscriber = {}; }

bool is_subscriber(CUpti_SubscriberHandle handle) {
  return subscriber.callback != nullptr && handle == get_subscriber_handle();
}

bool& is_callback_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return subscriber.enabled.at(domain).at(id);
}

void invoke_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (!is_callback_enabled(domain, id)) return;
  const CallbackState previous_state = std::exchange(
      get_callback_state(), domain == CUPTI_CB_DOMAIN_DRIVER_API ? CallbackState::api_callback
                                                                 : CallbackState::other_callback);
  subscriber.callback(subscriber.user_data, domain, id, data);
  get_callback_state() = previous_state;
}

void notify_resource(CUpti_CallbackIdResource id, CUcontext context, std::string_view cubin) {
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED)
    return invoke_callback(CUPTI_CB_DOMAIN_RESOURCE, id, nullptr);
  CUpti_ResourceData data{};
  std::memset(&data, 0xee, sizeof data);
  const bool has_context = id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ||
                           id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING;
  if (has_context) data.context = context;
  CUpti_ModuleResourceData module{.cubinSize = cubin.size(), .pCubin = cubin.data()};
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) data.resourceDescriptor = &module;
  invoke_callback(CUPTI_CB_DOMAIN_RESOURCE, id,
                  has_context && has_fault("null-context") ? nullptr : &data);
}

}  // namespace fake
