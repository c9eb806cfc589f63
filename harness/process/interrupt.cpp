#include "harness/process/interrupt.hpp"

#include <csignal>
#include <cstdlib>
#include <initializer_list>

namespace perfcheck {
namespace {

volatile std::sig_atomic_t pending_signal = 0;

void handle_unless_ignored(int signal, void (*handler)(int)) {
  if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
}

}  // namespace

void defer_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    handle_unless_ignored(signal, [](int number) { pending_signal = number; });
  handle_unless_ignored(SIGXFSZ, [](int) {});  // Commands would inherit SIG_IGN.
}

void throw_if_interrupted() {
  if (pending_signal != 0) throw Interrupted{pending_signal};
}

void exit_with_signal(Interrupted interruption) {
  std::signal(interruption.signal, SIG_DFL);
  std::raise(interruption.signal);
  std::_Exit(128 + interruption.signal);  // Process 1 of a container survives its own signal.
}

}  // namespace perfcheck
