// Importing Nsight Systems exports and PyTorch profiler traces.

#include <fmt/format.h>
#include <sqlite3.h>

#include "tests/support/profile_files.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::string create_database(const std::string& sql) {
  const TemporaryDirectory directory;
  sqlite3* database = nullptr;
  sqlite3_open((directory.get_path() / "file").c_str(), &database);
  CHECK(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK);
  sqlite3_close(database);
  return read_file(directory.get_path() / "file");
}

const std::string schema_sql = R"(
  CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
  INSERT INTO StringIds VALUES (1, 'void k<(int)2>(float *)'), (2, 'TOKEN=hunter2');
  CREATE TABLE TARGET_INFO_SYSTEM_ENV AS SELECT 'TOKEN=hunter2' AS value;
  CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, globalPid, demangledName,
    gridX, gridY DEFAULT 1, gridZ DEFAULT 1, blockX DEFAULT 256, blockY DEFAULT 1, blockZ DEFAULT 1,
    registersPerThread DEFAULT 128);)";
const std::string insert_kernels_sql =
    "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, globalPid, demangledName, "
    "gridX) ";
const std::string single_process_sql = schema_sql + insert_kernels_sql + R"(
  VALUES (1000, 3000, 0, 5 << 24, 1, 80), (9000, 13000, 0, 5 << 24, 1, 80);
  CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS
    SELECT 0 AS start, 500 AS end, 0 AS deviceId, 5 << 24 AS globalPid, 64 AS bytes, 1 AS copyKind;)";
const std::string kernel_name = "k<2>(float *)";

TEST_CASE("an nsys export yields kernels, copies, totals and theoretical occupancy") {
  const Run run = import_run(create_database(single_process_sql + R"(
    CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 3 AS gpuId, 0 AS cudaId, 5 AS pid;
    CREATE TABLE TARGET_INFO_GPU AS SELECT 3 AS id, 'Tesla V100' AS name, 80 AS smCount,
      7 AS computeMajor, 0 AS computeMinor, 1024 AS maxThreadsPerBlock, 64 AS maxWarpsPerSm,
      65536 AS maxRegistersPerBlock, 65536 AS maxRegistersPerSm, 49152 AS maxShmemPerBlock,
      98304 AS maxShmemPerBlockOptin, 98304 AS maxShmemPerSm;)"));
  const Item kernel = get_item_by_name(run, kernel_name);

  CHECK(kernel.launch_count == 2);
  CHECK(kernel.total_ns == 6000);
  CHECK(kernel.metrics[Metric::theoretical_occupancy] == 25);
  CHECK(kernel.metrics[Metric::waves] == 0.5);
  CHECK(get_item_by_name(run, "host to device").metrics[Metric::bytes] == 64);
  CHECK(get_item_by_name(run, gpu_time_name).total_ns == 6500);
  CHECK(get_item_by_name(run, span_name).total_ns == 12'000);
  CHECK(run.machine.key == "v100");
}

TEST_CASE("an export that is read on several threads counts each launch once") {
  const Run run = import_run(create_database(
      schema_sql +
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250001) " +
      insert_kernels_sql + "SELECT i * 10, i * 10 + 7, i % 2, i % 2, 1, 1 + i % 1000 FROM n"));
  const Item kernel = get_item_by_name(run, kernel_name);

  CHECK(kernel.launch_count == 250'001);
  CHECK(kernel.total_ns == 7 * 250'001);
  CHECK_FALSE(kernel.shape);
  CHECK(get_item_by_name(run, gpu_time_name).total_ns == 7 * 125'001);
  CHECK(run.process_count == 2);
}

/// Returns an export with `pair_count` kernel pairs on each of two streams, inserted by `order`. A
/// pair is a 50 ns kernel with grid 1, and an overlapping one with grid 2 that ends 5 ns after it.
std::string create_dependent_launch_export(int pair_count, std::string_view order) {
  return create_database(fmt::format(
      R"({}ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD streamId;
         WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {} * 4 - 1)
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL(start, end, demangledName, gridX, streamId)
         SELECT i / 4 * 100 + i / 2 % 2, i / 4 * 100 + 50 + i / 2 % 2 * 5, 1, 1 + i / 2 % 2, i % 2
         FROM n ORDER BY {})",
      schema_sql, pair_count, order));
}

TEST_CASE("in an nsys export a kernel's duration starts when its stream predecessor ends") {
  // The larger count is read on several threads, whose boundary separates a pair.
  const int pair_count = GENERATE(3, 60'002);
  const std::string order = GENERATE("i", "i DESC", "i / 2 % 2, i");
  const Run run = import_run(create_dependent_launch_export(pair_count, order));

  CHECK(run.items.at(0).total_ns == 2 * 50 * pair_count);
  CHECK(run.items.at(1).total_ns == 2 * 5 * pair_count);
  CHECK(get_item_by_name(run, gpu_time_name).total_ns == 2 * 55 * pair_count);
}

TEST_CASE("unfinished launches and graph-level traces in an nsys export are reported") {
  const Profile profile =
      import_profile(create_database(single_process_sql + insert_kernels_sql + R"(
    VALUES (20000, 0, 0, 5 << 24, 1, 80);
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 10 AS start, 910 AS end;)"));

  CHECK_THAT(profile.missing_durations.at(0),
             has_diagnostic("import.untimed_nsys_launches", {{"launch_count", 1}}));
  CHECK_THAT(profile.warnings.at(0), has_diagnostic("import.graph_level_trace"));
  CHECK_THAT(format_message(profile.warnings.at(0)).hint, has_text("--cuda-graph-trace node"));
  CHECK(get_item_by_name(profile.runs.at(0), "CUDA graphs").total_ns == 900);
}

TEST_CASE("empty, non-nsys and truncated databases have distinct diagnostics") {
  check_no_activity_error(create_database(schema_sql), "import.no_nsys_activity", "--trace");
  CHECK_THAT(catch_import_error(create_database("CREATE TABLE t(x)")),
             has_exit_code(2) && has_diagnostic("import.not_nsys_database", {{"origin", "file"}}));
  CHECK_THAT(catch_import_error(create_database(single_process_sql).substr(0, 5000)),
             has_exit_code(2) && has_diagnostic("import.truncated_database",
                                                {{"origin", "file"}, {"actual_size", 5000}}));
}

const std::string summary_csv =
    "Processing [r.sqlite] with [cuda_gpu_kern_sum.py]...\n"
    "Time (%),Total Time (ns),Instances,Avg (ns),Name\n"
    "100.0,6000,2,3000.0,void k<(int)2>(float *)\n";

TEST_CASE("an nsys kernel summary is imported in any unit and locale") {
  const std::string text = GENERATE_COPY(
      summary_csv + "\nTime (%),Total Time (ns),Count,Operation\n100.0,500,1,[CUDA memcpy]\n",
      std::string("Time(%);Total Time (us);Instances;Name\n100,0;6,000;2;k<2>(float *)\n"),
      std::string("Time(%),Total Time,Instances,Name\r\n100,\"6,000\",2,k<2>(float *)\r\n"));
  const Item kernel = get_item_by_name(import_run(text), kernel_name);

  CHECK(kernel.launch_count == 2);
  CHECK(kernel.total_ns == 6000);
}

TEST_CASE("a truncated, repeated, empty or non-CSV nsys kernel summary is rejected") {
  CHECK_THAT(catch_import_error("Time (%),Total Time (ns),Instances,Name\n60.0,6000,2,k\n"),
             has_exit_code(2) && has_diagnostic_at_line("import.truncated_nsys_summary", 2) &&
                 has_diagnostic("import.truncated_nsys_summary", {{"percent", 60}}));
  CHECK_THAT(catch_import_error(summary_csv + summary_csv),
             has_exit_code(2) && has_diagnostic_at_line("import.multiple_nsys_summaries", 5));
  check_no_activity_error("SKIPPED: r.sqlite does not contain CUDA kernel data.\n",
                          "import.no_nsys_activity");

  const CaughtError error = catch_import_error(" Total Time (ns)  Instances  Name\n");
  CHECK_THAT(error,
             has_exit_code(2) && has_diagnostic("import.nsys_column_format", {{"origin", "file"}}));
  CHECK_THAT(format_message(error.diagnostic).hint, has_text("--format csv"));
}

TEST_CASE("a piped and compressed nsys export compares equal to its kernel summary") {
  const Sandbox sandbox;
  sandbox.write_file("export", create_database(single_process_sql));
  sandbox.write_file("summary", summary_csv);
  sandbox.run_shell(
      "gzip <export | perfcheck compare --strict --format json /dev/stdin summary >result");
  const ProcessResult result{.out = sandbox.read_text("result")};

  CHECK(result.get_item_names() == Strings{std::string(gpu_time_name), kernel_name});
  CHECK(result.get_item(kernel_name).at("ratio") == 1);
  CHECK(result.get_item(gpu_time_name).at("ratio") == 1);
  CHECK_THAT(result.out, !has_text("hunter2"));
  CHECK_FALSE(sandbox.has_temporary_files());
}

TEST_CASE("an nsys report is exported with nsys, or the error gives the export command") {
  Sandbox sandbox;
  sandbox.write_file("my run.nsys-rep", "NVIDIA Tegra Profiler Report 2026");
  sandbox.write_file("export", create_database(single_process_sql));
  sandbox.run_shell(
      R"sh(mkdir tools; ln -s "$(command -v cp)" "$(command -v sh)" "$(command -v perfcheck)" tools)sh");
  sandbox.env["PATH"] = sandbox.get_path("tools");
  const ProcessResult without_nsys = sandbox.run_perfcheck({"show", "my run.nsys-rep"});
  CHECK(without_nsys.exit_code == 2);
  CHECK_THAT(without_nsys.err,
             has_text("nsys export --type sqlite --output 'my run.sqlite' 'my run.nsys-rep'"));

  sandbox.write_file("tools/nsys",
                     "#!/bin/sh\ntest \"$1 $2 $3 $4\" = 'export --type sqlite --output' && "
                     "test -s \"$6\" && cp export \"$5\"\n");
  std::filesystem::permissions(sandbox.get_path("tools/nsys"), std::filesystem::perms::owner_all);
  CHECK_THAT(sandbox.run_perfcheck({"show", "my run.nsys-rep"}).out,
             has_text("k<2>") && has_text("6.00 us"));
}

std::string make_pytorch_trace(const std::string& events) {
  return R"({"schemaVersion": 1, "traceEvents": [)" + events + R"(], "deviceProperties": [
    {"id": 0, "name": "Other"},
    {"id": 1, "name": "NVIDIA A100", "computeMajor": 8, "computeMinor": 0, "numSms": 108,
     "maxThreadsPerBlock": 1024, "maxThreadsPerMultiprocessor": 2048, "regsPerBlock": 65536,
     "regsPerMultiprocessor": 65536, "sharedMemPerBlock": 49152, "sharedMemPerBlockOptin": 166912,
     "sharedMemPerMultiprocessor": 167936}]})";
}

const std::string sample_events = R"json(
  {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 1, "dur": 900, "args": {"token": "hunter2"}},
  {"ph": "M", "name": "process_name", "args": {"name": "python"}},
  {"ph": "X", "cat": "gpu_user_annotation", "name": "step", "ts": 1, "dur": 900},
  {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy DtoH (Device -> Pinned)", "ts": 5, "dur": 2,
   "args": {"device": 1, "bytes": 64}},
  {"ph": "X", "cat": "kernel", "name": "void k<2>(float *)", "tid": "stream 7", "ts": 1695835572943613, "dur": 1.76,
   "args": {"device": 1, "registers per thread": 64, "grid": [54, 2, 1], "block": [128, 1, 1]}},
  {"args": {"block": [128, 1, 1], "device": 1, "grid": [54, 2, 1]}, "cat": "Kernel", "dur": 3,
   "name": "void k<2>(float *)", "ph": "X", "ts": 1695835572943623})json";

TEST_CASE("a PyTorch trace yields only GPU activity, in any key order") {
  const Run run = import_run(make_pytorch_trace(sample_events));
  const Item kernel = get_item_by_name(run, kernel_name);

  CHECK(run.items.size() == 4);
  CHECK(kernel.launch_count == 2);
  CHECK(kernel.total_ns == 4760);
  CHECK(kernel.shape == Shape{{54, 2, 1}, {128, 1, 1}});
  CHECK(kernel.metrics[Metric::theoretical_occupancy] == 50);
  CHECK(get_item_by_name(run, "device to host").total_ns == 2000);
  CHECK(get_item_by_name(run, span_name).total_ns == 13'000);
  CHECK(run.machine.key == "a100");
}

TEST_CASE("in a PyTorch trace a kernel's duration starts when its stream predecessor ends") {
  const Run run = import_run(make_pytorch_trace(R"json(
    {"ph": "X", "cat": "kernel", "name": "dependent", "ts": 101, "dur": 52, "args": {"stream": 7}},
    {"ph": "X", "cat": "kernel", "name": "producer", "ts": 100, "dur": 48, "args": {"stream": 7}},
    {"ph": "X", "cat": "kernel", "name": "concurrent", "ts": 110, "dur": 20, "args": {"stream": 8}})json"));

  CHECK(get_item_by_name(run, "producer").total_ns == 48'000);
  CHECK(get_item_by_name(run, "dependent").total_ns == 5000);
  CHECK(get_item_by_name(run, "concurrent").total_ns == 20'000);
}

TEST_CASE("a large PyTorch trace is imported from gzip and from a top-level array") {
  std::string repeated_events = sample_events;
  for (int i = 1; i < 3000; ++i) repeated_events += "," + sample_events;
  const Sandbox sandbox;
  sandbox.write_file("trace", make_pytorch_trace(repeated_events));
  sandbox.run_shell("gzip --keep trace");

  CHECK(get_item_by_name(import_run(sandbox.read_text("trace.gz")), kernel_name).total_ns ==
        3000 * 4760);
  CHECK(get_item_by_name(import_run("[" + repeated_events + "]"), kernel_name).launch_count ==
        6000);
  CHECK_THAT(catch_import_error(sandbox.read_text("trace.gz").substr(0, 3000)),
             has_exit_code(2) && has_diagnostic_at_byte("import.truncated_compressed_data", 3000) &&
                 has_diagnostic("import.truncated_compressed_data", {{"encoding", "gzip"}}));
}

TEST_CASE("a PyTorch trace that is truncated or has no GPU activity is rejected") {
  CHECK_THAT(catch_import_error(make_pytorch_trace(sample_events).substr(0, 300)),
             has_exit_code(2) && has_diagnostic_at_byte("import.truncated_json", 300));
  check_no_activity_error(make_pytorch_trace(""), "import.no_pytorch_activity",
                          "ProfilerActivity.CUDA");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
