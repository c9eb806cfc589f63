#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "collectors/cupti/injected/counter_set.hpp"

namespace perfcheck::trace {

/// CUPTI's range profiler on one context. It reserves the GPU's counters for its lifetime, but
/// replays only a launch between `start_profiling` and `finish_profiling`. The constructor and both
/// of those throw `ProfilerError` if CUPTI fails.
class RangeSession {
 public:
  RangeSession(const ProfilerApi& api, CUcontext context, std::uint32_t device);

  [[nodiscard]] CUcontext get_context() const { return context_; }
  [[nodiscard]] const std::string& get_chip_name() const { return chip_name_; }
  [[nodiscard]] std::size_t get_pass_count() const { return counters_.get_pass_count(); }

  void start_profiling();
  /// Stops profiling and sets `target.values`. Returns false, leaving `target` unchanged, unless
  /// exactly one launch was profiled.
  bool finish_profiling(Target& target);

 private:
  struct ProfilerDeleter {
    ProfilerApi api;
    void operator()(CUpti_RangeProfiler_Object* profiler) const;
  };

  void reset_counter_data();

  ProfilerApi api_;
  CUcontext context_;
  bool has_limited_support_;
  std::string chip_name_;
  std::vector<std::uint8_t> availability_;
  CounterSet counters_;
  std::vector<std::uint8_t> counter_data_;
  // Declared last, so that it is destroyed before the buffers that it references.
  std::unique_ptr<CUpti_RangeProfiler_Object, ProfilerDeleter> profiler_;
};

}  // namespace perfcheck::trace
