#pragma once

namespace perfcheck {

/// Thrown after an interrupt, so that unwinding stops workloads and removes temporary files.
struct Interrupted {
  int signal;
};

/// Installs handlers that only record SIGINT, SIGTERM and SIGHUP, for `throw_if_interrupted`. A
/// signal that was ignored at startup, as under nohup, stays ignored. A write beyond `ulimit -f`
/// then fails as on a full disk instead of terminating the process.
void defer_interrupts();

/// Throws `Interrupted` if SIGINT, SIGTERM or SIGHUP has been recorded.
void throw_if_interrupted();

/// Terminates the process with the signal of `interruption`, so that a calling shell stops too.
[[noreturn]] void exit_with_signal(Interrupted interruption);

}  // namespace perfcheck
