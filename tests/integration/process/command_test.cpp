#include "harness/process/command.hpp"

#include <csignal>
#include <sstream>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

CommandResult run_test_command(Command command) {
  if (command.directory.empty()) command.directory = "/";
  return run_command(command, {});
}

/// Checks that `output` lists `expected_count` process IDs, none of which is running.
void check_processes_exited(const std::string& output, int expected_count) {
  std::istringstream pid_stream(output);
  int process_count = 0;
  for (pid_t pid = 0; pid_stream >> pid; ++process_count) CHECK(kill(pid, 0) == -1);
  CHECK(process_count == expected_count);
}

TEST_CASE("arguments and variables are not shell-expanded, with or without a setup line") {
  const std::string setup = GENERATE("", "export VALUE=overridden");
  const CommandResult result =
      run_test_command({.arguments = {"sh", "-c", R"(printf '%s|' "$VALUE" "$@")", "sh", "$(id) *",
                                      "", "--", "a'b\"c"},
                        .setup = setup,
                        .env = {{"VALUE", "`id`; $HOME\n"}}});
  CHECK(result.output == "`id`; $HOME\n|$(id) *||--|a'b\"c|");
}

TEST_CASE("the setup line prepares the command's environment and sees no arguments") {
  CHECK(run_test_command(
            {.arguments = {"printenv", "SEEN"}, .setup = "load() { export SEEN=yes$1; }; load $#"})
            .output == "yes0");
}

TEST_CASE("a setup line that fails anywhere stops the command") {
  const CommandResult result = run_test_command(
      {.arguments = {"echo", "ran"}, .setup = GENERATE("false && true", "false\ntrue")});
  CHECK(result.exit_status == 1);
  CHECK(result.output == "perfcheck: the setup line failed");
}

TEST_CASE("a timeout kills every descendant, even one in a new session that ignores SIGTERM") {
  const CommandResult result =
      run_test_command({.arguments = {"sh", "-c",
                                      "echo $$; sleep 600 & echo $!; setsid sh -c 'trap \"\" "
                                      "TERM; sleep 600 & echo $$ $!; wait'"},
                        .timeout = std::chrono::seconds(2)});
  CHECK(result.is_timed_out);
  CHECK_FALSE(result.has_crashed());
  check_processes_exited(result.output, 4);
}

TEST_CASE("orphan processes are killed, and a short-lived child is waited for") {
  const CommandResult daemon =
      run_test_command({.arguments = {"sh", "-c", "setsid sleep 600 & echo $!"}});
  CHECK(daemon.had_orphans);
  check_processes_exited(daemon.output, 1);

  const CommandResult helper =
      run_test_command({.arguments = {"sh", "-c", "(sleep 0.1; echo late) &"}});
  CHECK_FALSE(helper.had_orphans);
  CHECK(helper.output == "late");
}

TEST_CASE("keeps_orphans leaves a daemon running and does not wait for it") {
  const CommandResult result =
      run_test_command({.arguments = {"sh", "-c", "sleep 600 & echo $!"}, .keeps_orphans = true});
  CHECK(kill(std::stoi(result.output), SIGKILL) == 0);
}

TEST_CASE("only the last lines of a large output are kept, as valid UTF-8") {
  const CommandResult result =
      run_test_command({.arguments = {"sh", "-c", R"(seq 2000000; printf 'bad \377\n' >&2; cat)"}});
  CHECK(result.output.starts_with("1999982\n"));
  CHECK(result.output.ends_with("2000000\nbad \uFFFD"));
}

TEST_CASE("a program that cannot be started has a diagnostic for the likely cause") {
  const Sandbox sandbox;
  sandbox.run_shell(R"(printf '#!/bin/sh\r\n' > dos; chmod +x dos; touch data)");
  const auto catch_start_error = [&](const std::string& program) {
    return catch_error(
        [&] { run_test_command({.arguments = {program}, .directory = sandbox.get_path()}); });
  };
  const CaughtError missing_program = catch_start_error("build/gemm");
  CHECK(missing_program.exit_code == 3);
  CHECK_THAT(missing_program,
             has_diagnostic("process.program_not_found",
                            {{"program", "build/gemm"}, {"reason", "No such file or directory"}}));
  CHECK_THAT(catch_start_error("dos"),
             has_diagnostic("process.local_program_not_on_path", {{"program", "dos"}}));
  CHECK_THAT(catch_start_error("./dos"), has_diagnostic("process.interpreter_not_found"));
  CHECK_THAT(catch_start_error("./data"),
             has_diagnostic("process.exec_failed", {{"reason", "Permission denied"}}));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
