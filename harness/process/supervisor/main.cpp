// perfcheck-supervisor; see harness/process/supervisor.hpp. It starts with all signals blocked.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstring>
#include <set>
#include <tuple>
#include <vector>

#include "harness/process/supervisor/protocol.hpp"

namespace perfcheck {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Time for helpers such as Python's resource tracker to exit by themselves.
constexpr auto orphan_grace_period = 2s;
constexpr auto termination_grace_period = 2s;
constexpr auto kill_grace_period = 30s;  // A process can be stuck in the driver.

struct SupervisorOptions {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const char* directory = "";
  int parent = -1;
  int output = -1;
  int report = -1;
  bool keeps_orphans = false;
};

int parse_integer(const char* text) {
  int number = -1;
  std::from_chars(text, text + std::strlen(text), number);
  return number;
}

int adopt_descriptor(const char* text) {
  const int descriptor = parse_integer(text);
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return descriptor;
}

SupervisorOptions read_options() {
  SupervisorOptions options;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    char* const value = *entry + 1;
    switch (static_cast<OptionTag>(**entry)) {
      case OptionTag::argument: options.arguments.push_back(value); break;
      case OptionTag::variable: options.environment.push_back(value); break;
      case OptionTag::directory: options.directory = value; break;
      case OptionTag::parent: options.parent = parse_integer(value); break;
      case OptionTag::keep_orphans: options.keeps_orphans = true; break;
      case OptionTag::output: options.output = adopt_descriptor(value); break;
      case OptionTag::report: options.report = adopt_descriptor(value); break;
      case OptionTag::keep_open: adopt_descriptor(value); break;
    }
  }
  options.arguments.push_back(nullptr);
  options.environment.push_back(nullptr);
  return options;
}

[[noreturn]] void exec_command(SupervisorOptions& options, int failure_pipe) {
  setsid();  // With no terminal, a password prompt fails at once and does not hang.
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // Covers the case that the supervisor is killed too.
  sigset_t empty_mask;
  sigemptyset(&empty_mask);
  sigprocmask(SIG_SETMASK, &empty_mask, nullptr);
  environ = options.environment.data();
  const int null_device = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (null_device >= 0 && dup2(null_device, STDIN_FILENO) >= 0 &&
      dup2(options.output, STDOUT_FILENO) >= 0 && dup2(options.output, STDERR_FILENO) >= 0 &&
      chdir(options.directory) == 0) {
    execvp(options.arguments[0], options.arguments.data());
  }
  const int error = errno;
  std::ignore = write(failure_pipe, &error, sizeof error);
  _exit(127);
}

class Supervisor {
 public:
  explicit Supervisor(SupervisorOptions& options) {
    std::array<int, 2> failure_pipe{};
    if (pipe2(failure_pipe.data(), O_CLOEXEC) == 0) command_pid_ = fork();
    if (command_pid_ == 0) exec_command(options, failure_pipe[1]);
    if (command_pid_ < 0) {
      exit_report_.start_error = errno;
      return;
    }
    is_command_running_ = true;
    close(failure_pipe[1]);
    std::ignore = read(failure_pipe[0], &exit_report_.start_error, sizeof exit_report_.start_error);
  }

  ExitReport wait_for_command(bool keeps_orphans) {
    while (reap_children() && is_command_running_ && !is_stop_requested_) wait_for_signal(1s);
    exit_report_.had_orphans =
        is_stop_requested_ || !(keeps_orphans || wait_for_descendants(orphan_grace_period, 0));
    return exit_report_;
  }

  /// Terminates the remaining descendants after SIGTERM, so that perfcheck can inspect them first.
  void terminate_descendants() {
    while (reap_children() && !is_stop_requested_) wait_for_signal(1s);
    kill(-command_pid_, SIGTERM);
    if (!wait_for_descendants(termination_grace_period, SIGTERM)) {
      kill(-command_pid_, SIGKILL);
      wait_for_descendants(kill_grace_period, SIGKILL);
    }
  }

 private:
  /// Reaps exited children, and returns true if any descendant is alive.
  bool reap_children() {
    for (;;) {
      int status = 0;
      const pid_t child = waitpid(-1, &status, WNOHANG);
      if (child <= 0) return child == 0;
      if (child == command_pid_) {
        exit_report_.wait_status = status;
        is_command_running_ = false;
      }
    }
  }

  void wait_for_signal(std::chrono::milliseconds timeout) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    const timespec limit{.tv_sec = timeout / 1s, .tv_nsec = (timeout % 1s) / 1ns};
    if (sigtimedwait(&awaited, nullptr, &limit) == SIGTERM) is_stop_requested_ = true;
  }

  /// Returns true if all descendants exit within `timeout`. Sends `signal`, unless it is zero, to
  /// each orphan as it is adopted.
  bool wait_for_descendants(Clock::duration timeout, int signal) {
    for (const auto deadline = Clock::now() + timeout; reap_children(); wait_for_signal(20ms)) {
      if (Clock::now() >= deadline || (is_stop_requested_ && signal == 0)) return false;
      if (signal != 0) signal_orphans(signal);
    }
    return true;
  }

  /// Records `child`, and returns true if it has not been sent SIGTERM yet. Many programs skip
  /// their cleanup on a second SIGTERM.
  bool mark_signaled(pid_t child) {
    return getpgid(child) != command_pid_ && signaled_pids_.insert(child).second;
  }

  void signal_orphans(int signal) {
    std::array<char, 16384> text{};
    const int children_file = open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC);
    const ssize_t size = read(children_file, text.data(), text.size());
    close(children_file);
    const char* const end = text.data() + (size > 0 ? size : 0);
    for (const char* cursor = text.data(); cursor < end; ++cursor) {
      pid_t child = 0;
      cursor = std::from_chars(cursor, end, child).ptr;
      // A PID truncated by the end of the buffer would identify another process.
      if (child > 0 && cursor < end && (signal == SIGKILL || mark_signaled(child)))
        kill(child, signal);
    }
  }

  pid_t command_pid_ = -1;
  bool is_command_running_ = false;
  bool is_stop_requested_ = false;
  std::set<pid_t> signaled_pids_;
  ExitReport exit_report_;
};

}  // namespace
}  // namespace perfcheck

int main() {
  using namespace perfcheck;
  prctl(PR_SET_NAME, "supervisor");  // Survives a SIGKILL sent to all processes named perfcheck.
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  SupervisorOptions options = read_options();
  if (getppid() != options.parent) return 2;
  Supervisor supervisor(options);
  const ExitReport exit_report = supervisor.wait_for_command(options.keeps_orphans);
  std::ignore = write(options.report, &exit_report, sizeof exit_report);
  if (exit_report.had_orphans && exit_report.start_error == 0) supervisor.terminate_descendants();
}
