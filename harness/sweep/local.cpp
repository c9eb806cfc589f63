#include "harness/sweep/local.hpp"

#include <boost/algorithm/string/split.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <map>
#include <thread>

#include "collectors/device/diagnosis.hpp"
#include "collectors/device/identity.hpp"
#include "collectors/interface/job.hpp"
#include "harness/process/interrupt.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

using namespace std::chrono_literals;
using GpuList = std::vector<const HostGpu*>;

struct RunningTask {
  Task* task;
  GpuList gpus;
  std::future<Diagnostic> failure;
};

bool needs_no_gpu(const Task& task) { return task.cell.gpu == no_gpu; }

/// Returns as many GPUs of one model from `pool` as `task` needs, or none if there are too few.
GpuList find_gpus_for(const Task& task, const GpuList& pool) {
  std::map<std::string_view, GpuList> by_key;
  for (const HostGpu* gpu : pool) {
    if (!matches_gpu_key(task.cell.gpu, gpu->key)) continue;
    GpuList& same_model = by_key[gpu->key];
    same_model.push_back(gpu);
    if (same_model.size() == task.cell.workload.gpu_count) return same_model;
  }
  return {};
}

Diagnostic describe_gpu_shortage(const Task& task, const HostGpus& host) {
  if (host.error) return *host.error;
  std::map<std::string_view, int> counts;
  for (const HostGpu& gpu : host.gpus) ++counts[gpu.key];
  std::vector<std::string> available;
  available.reserve(counts.size());
  for (const auto& [key, count] : counts) available.push_back(fmt::format("{} {}", count, key));
  const std::size_t needed_count = task.cell.workload.gpu_count;
  return {"sweep.too_few_gpus",
          {{"count", needed_count},
           {"is_plural", needed_count != 1},
           {"gpu", task.cell.gpu},
           {"available", available}}};
}

Diagnostic run_task(const Task& task, const GpuList& gpus) {
  Command command{.arguments = task.command, .directory = std::filesystem::current_path()};
  command.keeps_orphans = true;  // A base build may start a compiler cache's daemon.
  std::vector<std::string_view> selectors;
  for (const HostGpu* gpu : gpus) selectors.emplace_back(gpu->selector);
  if (!gpus.empty())
    command.env["CUDA_VISIBLE_DEVICES"] = fmt::to_string(fmt::join(selectors, ","));
  try {
    const Diagnostic cause =
        describe_command_failure({"sweep.task_process"}, command, run_command(command, {}));
    return Diagnostic("sweep.task_failed", {{"cause", cause}}).attach_output(cause.output);
  } catch (const Error& error) {
    return error.get_diagnostic();
  }
}

/// Tasks that need more GPUs go first, since several would otherwise never be idle together.
std::list<Task*> make_queue(std::span<Task> tasks, const GpuList& all, const HostGpus& host) {
  std::list<Task*> queue;
  for (Task& task : tasks) {
    if (needs_no_gpu(task) || !find_gpus_for(task, all).empty()) {
      queue.push_back(&task);
    } else {
      task.failure = describe_gpu_shortage(task, host);
    }
  }
  const auto get_priority = [](const Task* task) {
    return std::tuple(!needs_no_gpu(*task), task->cell.workload.gpu_count, task->seconds);
  };
  queue.sort([&](const Task* a, const Task* b) { return get_priority(a) > get_priority(b); });
  return queue;
}

}  // namespace

std::vector<std::string> list_gpu_selectors(const std::string& visible, std::size_t count) {
  std::vector<std::string> selectors;
  if (!visible.empty()) boost::split(selectors, visible, [](char c) { return c == ','; });
  for (std::size_t i = 0; visible.empty() && i < count; ++i) selectors.push_back(std::to_string(i));
  selectors.resize(std::min(count, selectors.size()));
  return selectors;
}

HostGpus list_host_gpus(const Suite& suite) {
  Command command{.directory = suite.root, .setup = suite.setup};
  const DeviceList visible = list_visible_devices(command);
  HostGpus host;
  if (visible.device_count == 0) {
    host.error = diagnose_driver(visible);
    return host;
  }
  command.arguments = {"sh", "-c", R"(printf '=%s' "${CUDA_VISIBLE_DEVICES-}")"};
  const std::string output = run_checked_command({"sweep.setup"}, command, {}).output;
  for (std::string& selector :
       list_gpu_selectors(output.substr(output.rfind('=') + 1), visible.device_count))
    host.gpus.emplace_back(make_gpu_key(get_model_name(visible.devices[host.gpus.size()])),
                           std::move(selector));
  return host;
}

void run_locally(std::span<Task> tasks, const HostGpus& host, std::size_t max_jobs,
                 ProgressSink& progress) {
  GpuList idle;
  for (const HostGpu& gpu : host.gpus) idle.push_back(&gpu);
  std::list<Task*> queue = make_queue(tasks, idle, host);
  const std::size_t total = queue.size();
  std::list<RunningTask> running;

  const auto try_start = [&](Task* task) {
    const GpuList gpus = find_gpus_for(*task, idle);
    const bool fits = needs_no_gpu(*task) ? running.empty() : !gpus.empty();
    if (!fits || running.size() >= max_jobs) return false;
    for (const HostGpu* gpu : gpus) std::erase(idle, gpu);
    running.emplace_back(task, gpus,
                         std::async(std::launch::async, run_task, std::cref(*task), gpus));
    return true;
  };
  std::size_t ended_count = 0;
  const auto try_finish = [&](RunningTask& job) {
    if (job.failure.wait_for(0s) != std::future_status::ready) return false;
    job.task->failure = job.failure.get();
    idle.insert(idle.end(), job.gpus.begin(), job.gpus.end());
    std::ranges::sort(idle);
    progress.report_note({"sweep.task_ended",
                          {{"workload", job.task->cell.workload.name},
                           {"gpu", job.task->cell.gpu},
                           {"ended", ++ended_count},
                           {"total", total}}});
    return true;
  };
  while (!queue.empty() || !running.empty()) {
    throw_if_interrupted();
    queue.remove_if(try_start);
    while (running.remove_if(try_finish) == 0) std::this_thread::sleep_for(10ms);
  }
}

}  // namespace perfcheck
