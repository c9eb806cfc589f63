#include <catch2/catch_session.hpp>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "collectors/interface/job.hpp"
#include "tests/support/sandbox.hpp"

namespace {

/// The tests may themselves run in a CI job or a git hook, which perfcheck would act on.
void unset_ci_variables() {
  std::vector<std::string> names{"CI", "JENKINS_URL", "TF_BUILD", "PRE_COMMIT", "PERFCHECK_TOKEN"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    for (const char* start : {"CI_", "GH_", "GITHUB_", "GITLAB_", "RUNNER_", "GIT_INDEX_FILE"}) {
      if (name.starts_with(start)) names.push_back(name);
    }
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

}  // namespace

int main(int argc, char** argv) {
  unset_ci_variables();
  constexpr int skipped = 4;  // What CTest is told to expect of Catch2.
  if (perfcheck::test::uses_real_gpu() &&
      perfcheck::list_visible_devices({.directory = "/"}).device_count == 0) {
    std::puts("Skipped: this machine has no NVIDIA GPU.");
    return skipped;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A step that runs out of time keeps what it printed.
  return Catch::Session().run(argc, argv);
}
