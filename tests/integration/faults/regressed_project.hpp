#pragma once

#include <filesystem>
#include <string>

#include "tests/support/project.hpp"

namespace perfcheck::test {

/// A repository whose `gemm` is 50% slower than its committed baseline. `origin` is ../remote.
struct RegressedProject : BuiltProject {
  RegressedProject() {
    run_shell("git init -q --bare --template= ../remote; git remote add origin ../remote");
    set_gemm_duration(600);
  }

  /// Runs a failing check, which saves a result for `accept` or `history --append`.
  void run_check() const { REQUIRE(run_perfcheck().exit_code == 1); }

  /// Returns the `git status` lines of all files except source.txt and the baseline.
  [[nodiscard]] std::string list_unexpected_changes() const {
    return run_program({"git", "status", "--porcelain", "--untracked-files=all", "--",
                        ":!source.txt", std::string(":!") + baseline_path})
        .out;
  }
};

}  // namespace perfcheck::test
