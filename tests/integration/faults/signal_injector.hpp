#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

// Sends a signal to perfcheck at a chosen injection point. There is one point before each file
// system change and one after each process creation. They are counted in system calls, not in time,
// so failures are reproducible.

namespace perfcheck::test {

struct SignalInjection {
  int signal = SIGKILL;
  int point_index = -1;  ///< Zero-based; -1 sends no signal.
};

struct InjectionResult {
  int code = 0;                  ///< As in `ProcessResult`.
  int point_count = 0;           ///< The number of injection points reached.
  FileDescriptor liveness_pipe;  ///< Reports POLLHUP once all descendants have exited.

  /// Returns true if all descendants exit within `timeout_ms`.
  [[nodiscard]] bool wait_for_descendants(int timeout_ms) const {
    pollfd poll_entry{.fd = liveness_pipe.get()};
    return poll(&poll_entry, 1, timeout_ms) == 1;
  }
};

/// `process` must be stopped at the entry or exit of a system call.
inline bool is_at_injection_point(pid_t process) {
  constexpr auto mutating_syscalls =
      std::to_array<long>({SYS_fsync, SYS_link, SYS_mkdir, SYS_rename, SYS_rmdir, SYS_symlink,
                           SYS_unlink, SYS_unlinkat});
  user_regs_struct registers{};
  ptrace(PTRACE_GETREGS, process, nullptr, &registers);
  const auto syscall_number = static_cast<long>(registers.orig_rax);
  const bool is_entering = -registers.rax == ENOSYS;
  if (is_entering) return std::ranges::count(mutating_syscalls, syscall_number) > 0;
  return syscall_number == SYS_clone ||
         (syscall_number == SYS_openat && (registers.rdx & O_CREAT) != 0);
}

[[noreturn]] inline void exec_traced(const Sandbox& sandbox, Strings arguments, int liveness_pipe) {
  arguments.insert(arguments.begin(), "perfcheck");
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(),
                         [](std::string& argument) { return argument.data(); });
  for (const auto& [name, value] : sandbox.env) setenv(name.c_str(), value.c_str(), 1);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  const int null_descriptor = open("/dev/null", O_WRONLY);
  if (null_descriptor >= 0 && dup2(null_descriptor, STDOUT_FILENO) >= 0 &&
      dup2(null_descriptor, STDERR_FILENO) >= 0 && fcntl(liveness_pipe, F_SETFD, 0) == 0 &&
      chdir(sandbox.get_path().c_str()) == 0 && ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0) {
    execvp(argv.front(), argv.data());
  }
  _exit(127);
}

inline InjectionResult run_with_injection(const Sandbox& sandbox, const Strings& arguments,
                                          SignalInjection injection) {
  std::array<int, 2> pipe_ends{};
  REQUIRE(pipe2(pipe_ends.data(), O_CLOEXEC) == 0);
  InjectionResult result{.liveness_pipe = FileDescriptor(pipe_ends[0])};
  const pid_t process = fork();
  if (process == 0) exec_traced(sandbox, arguments, pipe_ends[1]);
  close(pipe_ends[1]);
  REQUIRE(process > 0);

  int status = 0;
  while (waitpid(process, &status, 0) == process && WIFSTOPPED(status)) {
    const bool is_trap = WSTOPSIG(status) == SIGTRAP;
    if (is_trap && is_at_injection_point(process) && result.point_count++ == injection.point_index)
      kill(process, injection.signal);
    ptrace(PTRACE_SYSCALL, process, nullptr, is_trap ? 0L : long{WSTOPSIG(status)});
  }
  result.code = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

}  // namespace perfcheck::test
