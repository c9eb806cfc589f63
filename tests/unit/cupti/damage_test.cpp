// Missing and corrupt trace files.

#include <sys/resource.h>

#include "collectors/cupti/host/trace_run.hpp"
#include "collectors/cupti/injected/trace_file.hpp"
#include "harness/util/files.hpp"
#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("a process that cannot create its trace file fails the run") {
  const TemporaryDirectory directory;
  rlimit original_limit{};
  getrlimit(RLIMIT_NOFILE, &original_limit);
  const rlimit zero_limit{0, original_limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &zero_limit);
  CHECK_THROWS(trace::TraceFile(directory.get_path()));
  setrlimit(RLIMIT_NOFILE, &original_limit);

  const CaughtError error = catch_error([&] { return trace::read_traces(directory.get_path()); });
  CHECK(error.exit_code == 3);
  CHECK_THAT(error, has_diagnostic("trace.not_written"));
}

TEST_CASE("a row whose launch durations contradict its total is reported as corrupt") {
  std::vector<trace::ProcessTrace> traces(1);
  trace::Row row{.shape = {{1, 1, 1}, {32, 1, 1}}, .launch_count = 20, .total_ns = 100};
  for (int i = 0; i < 20; ++i) row.durations.add(i == 0 ? 1'000'000 : 5);
  traces.front().rows.push_back({row, "k"});

  const CaughtError error = catch_error([&] { return trace::merge_traces_into_run(traces); });
  CHECK(error.exit_code == 3);
  CHECK_THAT(error, has_diagnostic("trace.damaged"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
