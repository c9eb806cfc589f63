#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <print>
#include <sstream>

#include "tests/fakes/fake_driver.hpp"

namespace fake {
namespace {

constexpr std::size_t queue_depth = 1000;
constexpr std::uint64_t call_overhead_ns = 3000;

struct Timeline {
  std::mutex mutex;
  std::uint64_t host_ns = 1'000'000'000;
  std::map<int, std::deque<std::uint64_t>> end_times_ns;
};

Timeline& get_timeline() {
  static auto* const state = new Timeline;
  return *state;
}

std::vector<std::string> split_list(const std::string& list) {
  std::vector<std::string> entries;
  std::istringstream stream(list);
  for (std::string entry; std::getline(stream, entry, ',');) entries.push_back(entry);
  return entries;
}

Gpu make_gpu(const std::string& model, int physical_index) {
  if (model == "h100") return {"NVIDIA H100 80GB HBM3", physical_index, 9, 0, 132, 2048, 228, 1};
  if (model == "mig")
    return {"NVIDIA H100 80GB HBM3 MIG 1g.10gb", physical_index, 9, 0, 16, 2048, 228, 1};
  if (model == "recorded") return {"Recorded GPU", physical_index, 9, 0, 132, 2048, 228, 1};
  if (model == "b200") return {"NVIDIA B200", physical_index, 10, 0, 148, 2048, 228, 1};
  if (model == "a40") return {"NVIDIA A40", physical_index, 8, 6, 84, 1536, 100, 1};
  if (model == "v100") return {"Tesla V100-SXM2-16GB", physical_index, 7, 0, 80, 2048, 96, 0};
  report_violation("FAKE_GPUS names an unknown model");
}

}  // namespace

void report_violation(std::string_view rule) {
  std::println(stderr, "fake driver: rule broken: {}", rule);
  std::abort();
}

std::string get_setting(const char* name, const char* default_value) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : default_value;
}

bool has_fault(std::string_view name) {
  static const auto* const fault = new std::string(get_setting("FAKE_FAULT"));
  return *fault == name;
}

const std::vector<Gpu>& get_visible_gpus() {
  static const auto* const visible = [] {
    const std::vector<std::string> models = split_list(get_setting("FAKE_GPUS", "h100"));
    auto* list = new std::vector<Gpu>;
    for (const std::string& index :
         split_list(get_setting("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7"))) {
      if (std::stoul(index) >= models.size()) break;
      list->push_back(make_gpu(models[std::stoul(index)], std::stoi(index)));
    }
    return list;
  }();
  return *visible;
}

ReplayState& get_replay_state() {
  static auto* const state = new ReplayState;
  return *state;
}

std::uint64_t get_host_time_ns() {
  const std::scoped_lock lock(get_timeline().mutex);
  return get_timeline().host_ns;
}

void advance_clock_by(std::uint64_t ns) {
  const std::scoped_lock lock(get_timeline().mutex);
  get_timeline().host_ns += ns;
}

void advance_clock_to(std::uint64_t time_ns) {
  const std::scoped_lock lock(get_timeline().mutex);
  get_timeline().host_ns = std::max(get_timeline().host_ns, time_ns);
}

Interval enqueue_work(int device, std::uint64_t duration_ns) {
  Timeline& state = get_timeline();
  const std::scoped_lock lock(state.mutex);
  std::deque<std::uint64_t>& end_times_ns = state.end_times_ns[device];
  state.host_ns += call_overhead_ns;
  if (end_times_ns.size() == queue_depth) {
    state.host_ns = std::max(state.host_ns, end_times_ns.front());
    end_times_ns.pop_front();
  }
  const std::uint64_t start =
      std::max(state.host_ns, end_times_ns.empty() ? 0 : end_times_ns.back());
  end_times_ns.push_back(start + duration_ns);
  return {start, end_times_ns.back()};
}

void wait_for_device(int device) { advance_clock_to(get_completion_time_ns(device)); }

std::uint64_t get_completion_time_ns(int device) {
  Timeline& state = get_timeline();
  const std::scoped_lock lock(state.mutex);
  return state.end_times_ns[device].empty()
             ? state.host_ns
             : std::max(state.host_ns, state.end_times_ns[device].back());
}

}  // namespace fake

extern "C" void fake_set_counter(const char* prefix, double value) {
  fake::get_replay_state().overrides[prefix] = value;
}

/// Lets a workload simulate a host stall of `ns` nanoseconds.
extern "C" void fake_advance_clock(std::uint64_t ns) { fake::advance_clock_by(ns); }
