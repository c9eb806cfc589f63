#pragma once

#include <initializer_list>
#include <string_view>

#include "collectors/cupti/injected/api_roles.hpp"
#include "collectors/cupti/injected/trace_file.hpp"

namespace perfcheck::trace {

/// Receives CUPTI's callbacks in this process: `Tracer`, or `Profiler` in a counter run.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  virtual void on_api_call(ApiRole role, const CUpti_CallbackData& call) = 0;
  /// `context` is null unless a context is created or destroyed.
  virtual void on_resource(CUpti_CallbackId id, CUcontext context) = 0;
  /// `cubin` is valid during the call, and empty if CUPTI gave none.
  virtual void on_module(std::string_view /*cubin*/) {}
  virtual void on_exit(int status) = 0;
};

/// Returns true if `call` returned `CUDA_SUCCESS`. Valid only in an exit callback.
[[nodiscard]] inline bool is_call_successful(const CUpti_CallbackData& call) {
  return *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
}

/// The single CUPTI subscription of this process. Every failure is recorded as a fault in `file`.
class Subscription {
 public:
  Subscription(TraceFile& file, const Cupti& cupti, CUpti_CallbackFunc callback);

  [[nodiscard]] const Cupti& get_cupti() const { return cupti_; }
  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }

  /// Enables the callbacks of `roles` and `resources`. Returns false if a required one fails.
  bool enable_callbacks(std::initializer_list<ApiRole> roles,
                        std::initializer_list<CUpti_CallbackIdResource> resources);
  void dispatch_callback(Listener& listener, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data);

  /// Returns false, and records a fault, if other code in the process has finalized CUPTI.
  bool check_subscribed();
  /// Returns true if `result` is `CUPTI_SUCCESS`; otherwise records a fault for
  /// `function_name`.
  bool check_result(CUptiResult result, const char* function_name);

 private:
  TraceFile& file_;
  Cupti cupti_;
  ApiRoleTable roles_;
  CUpti_SubscriberHandle handle_ = nullptr;
};

}  // namespace perfcheck::trace
