#include <boost/algorithm/string/replace.hpp>

#include "tests/support/profile_files.hpp"
#include "tests/support/runs.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using Items = std::vector<Item>;

std::string make_benchmark_json(const std::string& rows) {
  return "{\n\"context\": {},\n\"benchmarks\": [\n" + rows + "\n]\n}\n";
}

Item make_benchmark_item(std::string name, double duration_ns) {
  return make_timed_item(ItemKind::benchmark, std::move(name), duration_ns);
}

const std::string single_case_json =
    make_benchmark_json(R"({"name": "a", "real_time": 5, "time_unit": "ns"})");

TEST_CASE("Google Benchmark repetitions are averaged in nanoseconds, ignoring aggregates") {
  CHECK(import_run(make_benchmark_json(R"(
    {"name": "a/manual_time", "run_type": "iteration", "real_time": 1.0, "cpu_time": 900, "time_unit": "us"},
    {"name": "a/manual_time", "run_type": "iteration", "real_time": 0.003, "cpu_time": 900, "time_unit": "ms"},
    {"name": "a/manual_time_mean", "run_name": "a/manual_time", "run_type": "aggregate", "aggregate_name": "mean", "real_time": 77, "time_unit": "us"},
    {"name": "a/manual_time_cv", "run_name": "a/manual_time", "run_type": "aggregate", "aggregate_name": "cv", "real_time": NaN, "time_unit": "us"},
    {"name": "a_BigO", "run_name": "a", "run_type": "aggregate", "aggregate_name": "BigO", "big_o": "N", "time_unit": "ns"})"))
            .items == Items{make_benchmark_item("a/manual_time", 2000)});
}

TEST_CASE("a Google Benchmark file with only aggregates uses the mean of each case") {
  CHECK(import_run(make_benchmark_json(R"(
    {"name": "a_mean", "run_name": "a", "run_type": "aggregate", "aggregate_name": "mean", "real_time": 2, "time_unit": "s"},
    {"name": "a_stddev", "run_name": "a", "run_type": "aggregate", "aggregate_name": "stddev", "real_time": 0, "time_unit": "s"})"))
            .items == Items{make_benchmark_item("a", 2e9)});
}

TEST_CASE("aggregates of old Google Benchmark releases are identified by their name suffix") {
  CHECK(import_run(make_benchmark_json(R"(
    {"name": "a", "real_time": 10, "rate": -nan, "speed": inf},
    {"name": "a", "real_time": 20},
    {"name": "a_mean", "real_time": 15}, {"name": "a_median", "real_time": 15}, {"name": "a_stddev", "real_time": 7},
    {"name": "a_BigO", "big_o": "N", "real_coefficient": 1}, {"name": "a_RMS", "rms": 0.1},
    {"name": "reduce", "real_time": 3}, {"name": "reduce_mean", "real_time": 4})"))
            .items == Items{make_benchmark_item("a", 15), make_benchmark_item("reduce", 3),
                            make_benchmark_item("reduce_mean", 4)});
}

TEST_CASE("Google Benchmark errors, skips and invalid times are imported as failed cases") {
  const Run run = import_run(make_benchmark_json(R"(
    {"name": "a", "real_time": 5},
    {"name": "a", "error_occurred": true, "error_message": "out of memory", "real_time": 0},
    {"name": "b", "skipped": true, "skip_message": "no GPU", "real_time": 0},
    {"name": "c", "real_time": NaN}, {"name": "d", "real_time": 0}, {"name": "e", "real_time": -Infinity})"));

  CHECK(run.items.empty());
  REQUIRE(run.failed_cases.size() == 5);
  CHECK(run.failed_cases[0] == FailedCase{"a", "out of memory", false});
  CHECK(run.failed_cases[1] == FailedCase{"b", "no GPU", true});
}

TEST_CASE("text around Google Benchmark JSON, a byte order mark and CRLF are ignored") {
  CHECK(import_run("\xEF\xBB\xBF" + boost::replace_all_copy(single_case_json, "\n", "\r\n")) ==
        import_run(single_case_json));
  CHECK(import_run("Using device {0}\n{ok}\n" + single_case_json + "Done {1}\n") ==
        import_run(single_case_json));
}

TEST_CASE("invalid Google Benchmark JSON is rejected with its location and cause") {
  CHECK_THAT(catch_import_error(single_case_json.substr(0, 50)),
             has_exit_code(2) && has_diagnostic("json.truncated", {{"file", "file"}, {"line", 4}}));
  CHECK_THAT(
      catch_import_error(make_benchmark_json("{\"name\": \"a\", \"real_time\": 1,5}")),
      has_exit_code(2) && has_diagnostic("json.syntax_error", {{"file", "file"}, {"line", 4}}));
  CHECK_THAT(catch_import_error(single_case_json + single_case_json),
             has_diagnostic("json.multiple_objects", {{"file", "file"}, {"line", 7}}));
  CHECK_THAT(
      catch_import_error(
          make_benchmark_json(R"({"name": "a", "real_time": 5, "time_unit": "weeks"})")),
      has_diagnostic("schema.invalid_document", {{"location", "file: entry 1 of `benchmarks`"}}) &&
          has_diagnostic("import.unknown_time_unit", {{"unit", "weeks"}}));
  CHECK_THAT(catch_import_error(R"({"devices": []})"),
             has_diagnostic("import.unknown_json_format"));
  CHECK_THAT(catch_import_error(""), has_diagnostic("import.empty_file", {{"origin", "file"}}));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
