// Tests of `ci/play-trace`. tests/player/check.py compares its totals with those of real
// recordings.

#include <sqlite3.h>

#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

ProcessResult play_trace(const Sandbox& sandbox, const std::string& file, Strings options = {}) {
  options.insert(options.begin(), {source_directory + "/ci/play-trace", file});
  return sandbox.run_program(options);
}

TEST_CASE("playback of an nsys export keeps its processes, threads, graphs and NVTX ranges") {
  const Sandbox sandbox;
  sqlite3* database = nullptr;
  sqlite3_open(sandbox.get_path("run.sqlite").c_str(), &database);
  // Process 5 has a second thread, 6. Process 9 launches a graph of two nodes on GPU 1.
  CHECK(sqlite3_exec(database, R"(
    CREATE TABLE StringIds(id, value);
    INSERT INTO StringIds VALUES (1, 'forward'), (2, 'backward'), (3, 'node'), (4, 'cudaLaunch');
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(
      start, end, globalPid, deviceId, correlationId, graphId, demangledName, gridX DEFAULT 1);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL(
      start, end, globalPid, deviceId, correlationId, graphId, demangledName) VALUES
      (500, 600, 5 << 24, 0, 1, 0, 1), (600, 700, 5 << 24, 0, 2, 0, 1),
      (700, 730, 5 << 24, 0, 3, 0, 2),
      (500, 510, 9 << 24, 1, 1, 4, 3), (510, 520, 9 << 24, 1, 1, 4, 3);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
      (-20, -10, 5 << 24 | 5, 1, 4), (20, 30, 5 << 24 | 5, 2, 4), (40, 50, 5 << 24 | 6, 3, 4),
      (20, 30, 9 << 24 | 9, 1, 4);
    CREATE TABLE NVTX_EVENTS(start, end, eventType, text, globalTid, domainId);
    INSERT INTO NVTX_EVENTS VALUES
      (10, 90, 59, 'step', 5 << 24 | 5, 0), (15, 60, 59, 'gradient', 5 << 24 | 6, 1),
      (0, NULL, 75, 'autograd', 5 << 24 | 5, 1), (10, 90, 60, 'step', 9 << 24 | 9, 0);)",
                     nullptr, nullptr, nullptr) == SQLITE_OK);
  sqlite3_close(database);
  const ProcessResult profile = play_trace(sandbox, "run.sqlite", {"--range", "step"});

  CHECK(get_number_at(profile.get_item("forward"), "/launches") == 1);
  CHECK(get_number_at(profile.get_item("node"), "/launches") == 2);
  CHECK(get_number_at(profile.get_item("step"), "/total_ns") == 130);
  CHECK(get_number_at(profile.get_item("gradient@autograd"), "/total_ns") == 30);
  CHECK(get_number_at(profile.parse_output(), "/workloads/0/candidate/processes") == 2);
  CHECK(get_number_at(profile.parse_output(), "/workloads/0/candidate/devices") == 2);
}

TEST_CASE("a recorded dependent launch of 5 us is not reported as 52 us") {
  const ProcessResult profile =
      play_trace(Sandbox(), source_directory + "/tests/recordings/kernels-pdl.calls.tsv.xz");

  CHECK(get_number_at(profile.get_item("run_dependent<1>(float *, int)"), "/mean_ns") ==
        Approx(5700).margin(100));
  CHECK(profile.parse_output().at_pointer("/workloads/0/gpu") == "recorded-gpu");
}

TEST_CASE("the trace player reports the name of an unreadable file") {
  const Sandbox sandbox;
  sandbox.write_file("truncated.calls.tsv.xz",
                     "\xfd"
                     "7zXZ");
  sandbox.write_file("notes.txt", std::string(200, 'x'));

  CHECK(play_trace(sandbox, "missing.sqlite").exit_code == 2);
  CHECK_THAT(play_trace(sandbox, "truncated.calls.tsv.xz").err,
             has_text("truncated.calls.tsv.xz is not a complete xz"));
  CHECK_THAT(play_trace(sandbox, "notes.txt").err, has_text("notes.txt: file is not a database"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
