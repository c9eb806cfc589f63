// The program as a process: its command line, its terminal, signals and sharing a GPU.

#include <fmt/format.h>

#include <csignal>

#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

void declare_script(const Sandbox& sandbox, const std::string& script) {
  sandbox.write_file("app.txt", "launch k 5 100");
  sandbox.write_file("app.sh", script);
  sandbox.write_file(
      "perfcheck.toml",
      "[[workload]]\nname = \"app\"\ncommand = [\"sh\", \"app.sh\"]\ntimeout = 60\n");
}

TEST_CASE("a usage error is exit 2 with a hint") {
  const Sandbox sandbox;
  const Diagnostic suggestion("common.closest_choice", {{"choice", "record"}});
  const Message expected =
      format_message({"cli.unknown_command", {{"command", "recrod"}, {"suggestion", suggestion}}});
  CHECK(sandbox.run_perfcheck({"recrod"}).err ==
        fmt::format("error: {}\n  {}\n", expected.text, expected.hint));
  for (const Strings& arguments : {Strings{},
                                   {"--format", "pdf"},
                                   {"profile"},
                                   {"init", "--"},
                                   {"record", "--nope"},
                                   {"--baseline", ""}}) {
    const ProcessResult finished = sandbox.run_perfcheck(arguments);
    CHECK(finished.exit_code == 2);
    CHECK(finished.out.empty());
  }
  CHECK(sandbox.run_perfcheck({"--help"}).exit_code == 0);
}

TEST_CASE("init writes a suite that can be recorded and checked without edits") {
  const Sandbox sandbox;
  sandbox.write_file("my \"app\".txt", "launch k 5 100");
  CHECK(sandbox.run_perfcheck({"init", "--", "scripted", sandbox.get_path("my \"app\".txt")})
            .exit_code == 0);

  CHECK_THAT(sandbox.read_text("perfcheck.toml"),
             has_text(R"(command = ["scripted", "{root}/my \"app\".txt"])"));
  CHECK(sandbox.run_perfcheck({"record"}).exit_code == 0);
  CHECK(sandbox.run_perfcheck().exit_code == 0);
  CHECK(sandbox.run_perfcheck({"init", "--", "other"}).exit_code == 2);
}

TEST_CASE("init detects Google Benchmark and proposes the existing build configuration") {
  const Sandbox sandbox;
  sandbox.write_file("CMakeLists.txt", "");
  sandbox.write_file("out/rel/CMakeCache.txt", "A=1\nCMAKE_BUILD_TYPE:STRING=RelWithDebInfo\n");
  sandbox.run_shell(fmt::format("mkdir out/rel/bin && cp '{}/tests/cases' out/rel/bin/sort_bench",
                                build_directory));
  sandbox.run_perfcheck(
      {"init", "--", "out/rel/bin/sort_bench", "--benchmark_filter=a", "[a,b]", "--help"});

  CHECK(sandbox.read_text("perfcheck.toml") ==
        R"(# Runs before each check, and must work in a fresh checkout.
build = "cmake -B out/rel -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build out/rel"

[[workload]]
name = "sort_bench"
collector = "benchmark"
command = ["out/rel/bin/sort_bench", "--benchmark_filter=a", "[a,b]", "--help"]
)");
}

TEST_CASE("init names a Python workload after its script, with nothing to build") {
  const Sandbox sandbox;
  CHECK_THAT(sandbox.run_perfcheck({"init", "--", "python", "-u", "tools/train.py"}).out,
             has_text("build = \"\"") && has_text("name = \"train\""));
}

TEST_CASE("a suite in a subdirectory runs there, and can store its baselines outside it") {
  const Sandbox sandbox;
  sandbox.write_file("perf/app.txt", "launch k 5 100");
  sandbox.write_file(
      "perf/perfcheck.toml",
      "baselines = \"../stored\"\n[[workload]]\nname = \"app\"\ncommand = [\"scripted\", "
      "\"app.txt\"]");
  sandbox.run_perfcheck({"--config", "perf", "record"});
  sandbox.commit_all();

  CHECK(sandbox.has_file("stored/h100-80gb-hbm3/app.toml"));
  CHECK(
      sandbox.run_perfcheck({"--config", "perf/perfcheck.toml", "--baseline", "main"}).exit_code ==
      0);
}

TEST_CASE("SIGINT and SIGTERM terminate the workload and leave no partial files") {
  const Sandbox sandbox;
  const int signal = GENERATE(SIGINT, SIGTERM);
  declare_script(sandbox,
                 fmt::format("scripted app.txt; echo >> runs; [ $(wc -l < runs) = 4 ] || exit 0\n"
                             "sleep 600 & kill -{} $PERFCHECK_TEST_PID; wait",
                             signal));

  // `run` itself fails if any process leaks. A background job would inherit SIGINT ignored.
  CHECK(sandbox.run_program({"env", "--default-signal", "perfcheck", "record"}).exit_code ==
        -signal);
  CHECK_FALSE(sandbox.has_file("baselines"));
  CHECK_FALSE(sandbox.has_temporary_files());
}

TEST_CASE("a workload does not outlive a perfcheck process that receives SIGKILL") {
  const Sandbox sandbox;
  declare_script(sandbox,
                 "setsid sleep 600 & echo $! > sleeper; kill -KILL $PERFCHECK_TEST_PID; wait");

  CHECK(sandbox.run_perfcheck().exit_code == -SIGKILL);
  CHECK(kill(std::stoi(sandbox.read_text("sleeper")), 0) == -1);
}

TEST_CASE("two perfcheck processes on one GPU are serialized") {
  const Sandbox sandbox;
  declare_script(sandbox, "mkdir in-use || exit 1; sleep 0.1; scripted app.txt; rmdir in-use");
  const ProcessResult result =
      sandbox.run_program({"bash", "-ec", "perfcheck record & perfcheck record; wait $!"});

  CHECK(result.exit_code == 0);
  CHECK_THAT(result.err, has_diagnostic("progress.waiting_for_gpu"));
}

TEST_CASE("two perfcheck processes on different GPUs run concurrently") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "h100,a40";
  declare_script(sandbox,
                 "touch here$CUDA_VISIBLE_DEVICES; until [ -e here0 -a -e here1 ]; do sleep 0.01; "
                 "done; scripted app.txt");
  CHECK(sandbox
            .run_program(
                {"bash", "-ec",
                 "CUDA_VISIBLE_DEVICES=0 perfcheck record & CUDA_VISIBLE_DEVICES=1 perfcheck "
                 "record; wait $!"})
            .exit_code == 0);
}

TEST_CASE("on a terminal, progress is one line that is erased, and NO_COLOR is honoured") {
  Sandbox sandbox;
  sandbox.declare_app("launch k 5 100");
  sandbox.run_perfcheck({"record"});
  sandbox.env["TERM"] = "xterm";
  sandbox.env["NO_COLOR"] = "";
  const Strings pty_command{"python3", "-c", "import pty; pty.spawn(['perfcheck'])"};

  const std::string progress = format_text({"progress.run", {{"workload", "app"}, {"run", 1}}});
  CHECK(sandbox.run_program(pty_command).out.starts_with("\r" + progress + "\x1b[K"));
  CHECK_THAT(sandbox.run_program(pty_command).out, has_text("\r\x1b[K\x1b[1m\x1b[32mPassed:"));
  sandbox.env["NO_COLOR"] = "1";
  CHECK_THAT(sandbox.run_program(pty_command).out,
             has_text("\r\x1b[KPassed:") && !has_text("\x1b[0m"));
}

TEST_CASE("failing to write the report is exit 2, but failing to save the result is a warning") {
  const Sandbox sandbox;
  sandbox.declare_app("launch k 5 100");
  sandbox.run_perfcheck({"record"});
  CHECK(sandbox.run_program({"sh", "-c", "perfcheck > /dev/full"}).exit_code == 2);

  sandbox.run_shell("rm -r .perfcheck && touch .perfcheck");
  const ProcessResult check = sandbox.run_perfcheck({"--quiet"});
  CHECK(check.exit_code == 0);
  CHECK(check.err.starts_with("warning: "));
  CHECK_THAT(check.err.substr(0, check.err.find('\n')), has_diagnostic("file.unwritable"));
}

TEST_CASE("init parses leading assignments, and rejects a quoted command or a build directory") {
  const Sandbox sandbox;
  CHECK_THAT(sandbox.run_perfcheck({"init", "--", "scripted app.txt"}).err,
             has_diagnostic_with_hint("config.quoted_command"));
  CHECK_THAT(sandbox
                 .run_program(
                     {"sh", "-c", "mkdir b; cd b; touch CMakeCache.txt; perfcheck init -- ./gemm"})
                 .err,
             has_diagnostic("config.init_in_build_directory"));
  CHECK_THAT(
      sandbox.run_perfcheck({"init", "--", "N=4", "scripted", "a=b"}).out,
      has_text("name = \"scripted\"\nenv = { N = \"4\" }\ncommand = [\"scripted\", \"a=b\"]"));
}

TEST_CASE("a policy key in a workload table is rejected with a hint") {
  const Sandbox sandbox;
  sandbox.declare_app("", "min_slowdown = '5%'");
  const Diagnostic cause("config.misplaced_policy_key", {{"key", "min_slowdown"}});
  CHECK_THAT(sandbox.run_perfcheck().err,
             has_diagnostic_with_hint("config.invalid_setting",
                                      {{"file", "perfcheck.toml"}, {"line", 4}, {"cause", cause}}));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
