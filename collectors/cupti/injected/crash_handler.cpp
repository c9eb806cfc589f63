#include "collectors/cupti/injected/crash_handler.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <csignal>
#include <cstring>
#include <span>

namespace perfcheck::trace {
namespace {

constexpr int max_frame_count = 256;

struct AddressRange {
  std::uintptr_t load_address = 0;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return begin <= address && address < end;
  }
};

struct Backtrace {
  std::uintptr_t fault_address = 0;
  std::uintptr_t collector_address = 0;  ///< The innermost frame of the collector, or zero.
  int frame_count = 0;
};

Crash* crash_record = nullptr;
pid_t owner_pid = 0;  // A forked child does not have the mapping of `crash_record`.
AddressRange collector_code;
std::array<struct sigaction, NSIG> previous_actions{};

int find_collector_code(dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) {
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const std::uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
    collector_code = {library->dlpi_addr, begin, begin + segment.p_memsz};
    if (collector_code.contains(reinterpret_cast<std::uintptr_t>(&find_collector_code))) return 1;
  }
  return 0;
}

// A handler such as Python's faulthandler raises the signal again, so the original fault is the
// outermost frame that a signal interrupted.
_Unwind_Reason_Code visit_frame(_Unwind_Context* context, void* data) {
  Backtrace& backtrace = *static_cast<Backtrace*>(data);
  int is_interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_interrupted);
  if (is_interrupted != 0) {
    backtrace.fault_address = address;
    backtrace.collector_address = 0;
  }
  if (backtrace.fault_address != 0 && backtrace.collector_address == 0 &&
      collector_code.contains(address)) {
    backtrace.collector_address = address;
  }
  return ++backtrace.frame_count < max_frame_count ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void record_crash(int signal, bool is_fatal) {
  if (getpid() != owner_pid) return;
  Crash& crash = *crash_record;
  // Set first, since unwinding a corrupt stack can fault.
  if (is_fatal) crash.signal = signal;
  Backtrace backtrace;
  _Unwind_Backtrace(visit_frame, &backtrace);
  if (!is_fatal && backtrace.collector_address == 0) return;
  crash.signal = signal;
  if (backtrace.collector_address != 0) {
    crash.collector_offset = backtrace.collector_address - collector_code.load_address;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder returns addresses as integers.
  const auto* const address = reinterpret_cast<const void*>(backtrace.fault_address);
  if (Dl_info library{}; dladdr(address, &library) != 0 && library.dli_fname != nullptr) {
    std::strncpy(crash.library.data(), basename(library.dli_fname), crash.library.size() - 1);
    crash.offset = backtrace.fault_address - reinterpret_cast<std::uintptr_t>(library.dli_fbase);
  }
}

void handle_signal(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = previous_actions[static_cast<std::size_t>(signal)];
  record_crash(signal, previous.sa_handler == SIG_DFL);
  if (previous.sa_handler == SIG_DFL) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

}  // namespace

void install_crash_handler(Crash& crash) {
  crash_record = &crash;
  owner_pid = getpid();
  dl_iterate_phdr(find_collector_code, nullptr);
  for (const int signal : {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL}) {
    struct sigaction& previous = previous_actions[static_cast<std::size_t>(signal)];
    if (sigaction(signal, nullptr, &previous) != 0 || previous.sa_handler == SIG_IGN) continue;
    struct sigaction action = previous;  // The previous handler keeps its mask and flags.
    action.sa_sigaction = handle_signal;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace perfcheck::trace
