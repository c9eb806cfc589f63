// A workload that plays a recording on the fake driver: trace-player FILE [KERNEL PERCENT]
//
// With KERNEL, each kernel whose recorded name contains it is PERCENT slower.

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <span>

#include "tests/player/playback.hpp"

namespace player {
namespace {

std::vector<Process> read_recording(const std::filesystem::path& file) {
  if (file.native().ends_with(".tsv.xz")) return {read_tsv_recording(file)};
  return read_nsys_export(file);
}

/// Plays each process in a separate child process. Returns whether all succeeded.
bool play_processes(std::span<const Process> processes, const Slowdown& slowdown) {
  for (const Process& process : processes) {
    const pid_t pid = fork();
    if (pid < 0) throw std::runtime_error("fork failed");
    if (pid > 0) continue;
    play_process(process, slowdown);
    std::exit(0);
  }
  bool has_succeeded = true;
  for (int status = 0; wait(&status) > 0;) has_succeeded = has_succeeded && status == 0;
  return has_succeeded;
}

}  // namespace
}  // namespace player

int main(int argc, char** argv) {
  try {
    if (argc != 2 && argc != 4)
      throw std::runtime_error("usage: trace-player FILE [KERNEL PERCENT]");
    player::Slowdown slowdown;
    if (argc == 4) slowdown = {argv[2], std::stod(argv[3]) / 100};
    return player::play_processes(player::read_recording(argv[1]), slowdown) ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 2;
  }
}
