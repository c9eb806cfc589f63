// Classifies and describes the outcome of a command.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "harness/process/command.hpp"

namespace perfcheck {
namespace {

struct NamedSignal {
  int number;
  std::string_view name;
  bool is_crash;
};

constexpr auto named_signals = std::to_array<NamedSignal>({{SIGSEGV, "SIGSEGV", true},
                                                           {SIGABRT, "SIGABRT", true},
                                                           {SIGBUS, "SIGBUS", true},
                                                           {SIGFPE, "SIGFPE", true},
                                                           {SIGILL, "SIGILL", true},
                                                           {SIGTRAP, "SIGTRAP", true},
                                                           {SIGSYS, "SIGSYS", true},
                                                           {SIGKILL, "SIGKILL", true},
                                                           {SIGTERM, "SIGTERM", false},
                                                           {SIGINT, "SIGINT", false},
                                                           {SIGHUP, "SIGHUP", false},
                                                           {SIGPIPE, "SIGPIPE", false}});

const NamedSignal* find_signal(int number) {
  const auto* const found = std::ranges::find(named_signals, number, &NamedSignal::number);
  return found != named_signals.end() ? found : nullptr;
}

}  // namespace

std::string format_signal(int number) {
  const NamedSignal* known = find_signal(number);
  return fmt::format("{} ({})", known != nullptr ? known->name : fmt::format("signal {}", number),
                     strsignal(number));
}

bool CommandResult::has_crashed() const {
  const NamedSignal* reported = find_signal(exit_status - 128);
  return !is_timed_out && (signal != 0 || (reported != nullptr && reported->is_crash));
}

Diagnostic describe_command_failure(const Diagnostic& subject, const Command& command,
                                    const CommandResult& outcome) {
  Diagnostic failure;
  if (outcome.is_timed_out && command.timeout) {
    failure = {"process.timed_out",
               {{"subject", subject}, {"timeout_ns", command.timeout->count()}}};
  } else if (outcome.signal != 0) {
    failure = {"process.killed_by_signal",
               {{"subject", subject}, {"signal", format_signal(outcome.signal)}}};
  } else {
    const std::string signal_name =
        outcome.has_crashed() ? format_signal(outcome.exit_status - 128) : "";
    failure = {"process.nonzero_exit",
               {{"subject", subject}, {"status", outcome.exit_status}, {"signal", signal_name}}};
  }
  failure.output = outcome.output;
  return failure;
}

}  // namespace perfcheck
