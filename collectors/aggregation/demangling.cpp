#include "collectors/aggregation/demangling.hpp"

#include <pthread.h>

#include <chrono>
#include <ctime>
#include <future>
#include <thread>
#include <utility>

#include "harness/model/kernel_name.hpp"
#include "harness/util/error.hpp"

namespace perfcheck {
namespace {

using namespace std::chrono_literals;

/// Returns the CPU time that `thread` has used, or zero if it has exited.
std::chrono::nanoseconds get_thread_cpu_time(std::thread& thread) {
  clockid_t clock{};
  timespec cpu_time{};
  if (pthread_getcpuclockid(thread.native_handle(), &clock) == 0) clock_gettime(clock, &cpu_time);
  return std::chrono::seconds(cpu_time.tv_sec) + std::chrono::nanoseconds(cpu_time.tv_nsec);
}

}  // namespace

// The demangler has no timeout and cannot be cancelled, so it runs on a thread that can be
// detached.
std::vector<std::string> demangle_symbols(std::vector<std::string> symbols,
                                          const ArgumentValue& origin) {
  std::chrono::nanoseconds cpu_timeout = 1s;
  for (const std::string& symbol : symbols) cpu_timeout += 20us * std::ssize(symbol);
  std::packaged_task demangle([names = std::move(symbols)]() mutable {
    for (std::string& name : names) name = normalize_kernel_name(name);
    return std::move(names);
  });
  auto names = demangle.get_future();
  std::thread worker(std::move(demangle));
  while (names.wait_for(50ms) != std::future_status::ready) {
    if (get_thread_cpu_time(worker) < cpu_timeout) continue;
    worker.detach();
    throw make_input_error("aggregation.demangling_timeout", {{"origin", origin}});
  }
  worker.join();
  return names.get();
}

}  // namespace perfcheck
