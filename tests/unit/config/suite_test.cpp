#include "harness/config/suite.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "collectors/runner/registry.hpp"
#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using Strings = std::vector<std::string>;

const std::string gemm_suite = "[[workload]]\nname = \"gemm\"\ncommand = [\"build/gemm\"]\n";

Suite parse_suite_text(const std::string& text) {
  return parse_suite(text, "perfcheck.toml", get_workload_collectors());
}

/// Checks that parsing `text` fails with exit code 2, and returns the diagnostic.
Diagnostic catch_parse_error(const std::string& text) {
  const CaughtError error = catch_error([&] { parse_suite_text(text); });
  CHECK(error.exit_code == 2);
  return error.diagnostic;
}

DiagnosticMatcher has_cause_at_line(int line, const Diagnostic& cause) {
  return has_diagnostic("config.invalid_setting",
                        {{"file", "perfcheck.toml"}, {"line", line}, {"cause", cause}});
}

Argument make_suggestion(std::string_view choice) {
  return {"suggestion", Diagnostic("common.closest_choice", {{"choice", choice}})};
}

Strings get_workload_names(const std::vector<Workload>& workloads) {
  Strings names;
  names.reserve(workloads.size());
  for (const Workload& workload : workloads) names.push_back(workload.name);
  return names;
}

const std::string matrix_suite = R"(
[[workload]]
name = "gemm"
command = ["build/gemm", "--size", "{size}", "{root}", 3, 1.0]
env = { TYPE = "{type}", THREADS = 4 }
matrix = { type = ["half", "a/b c"], size = [1024, 4096] }
[[workload]]
name = "sort-{n}"
command = ["sort", "{n}"]
matrix = { n = [8] }
)";

TEST_CASE("a workload requires only a name and a command") {
  const Suite suite = parse_suite_text(gemm_suite);

  CHECK(suite.workloads.at(0).collector.name == "cupti");
  CHECK(suite.workloads.at(0).timeout == std::chrono::minutes(10));
  CHECK(suite.baseline_directory == suite.root / "baselines");
  CHECK_FALSE(suite.build.has_value());
}

TEST_CASE("former names and quarantines are expanded for each matrix cell") {
  const Workload cell = parse_suite_text(R"([[workload]]
name = "gemm"
former_names = ["matmul", "mm-{n}"]
command = ["gemm", "{n}"]
matrix = { n = [8] }
quarantine = [{ item = "tile{n}", reason = "Two modes", until = "2999-02-01" }]
)")
                            .workloads.at(0);

  CHECK(cell.former_names == Strings{"matmul@n=8", "mm-8"});
  CHECK(cell.quarantines.at(0).item_pattern == "tile8");
  CHECK(cell.quarantines.at(0).until == "2999-02-01");
  CHECK_FALSE(cell.quarantines.at(0).is_expired);
}

TEST_CASE("invalid quarantine, former name, policy and share settings are rejected") {
  const std::string quarantine = gemm_suite + "[[workload.quarantine]]\nitem = 'k'\n";
  CHECK_THAT(catch_parse_error(quarantine + "until = 2999-01-01"),
             has_cause_at_line(4, {"config.missing_key",
                                   {{"table", "[[workload.quarantine]]"}, {"key", "reason"}}}));
  CHECK_THAT(catch_parse_error(quarantine + "reason = 'r'"),
             has_diagnostic("config.missing_key", {{"key", "until"}}));
  CHECK_THAT(catch_parse_error(quarantine + "reason = ' '\nuntil = 2999-01-01"),
             has_cause_at_line(6, {"config.blank_value", {{"key", "reason"}}}));
  for (const char* date : {"'soon'", "'2999-02-30'", "2999", "2999-01-01T00:00:00Z"}) {
    CHECK_THAT(catch_parse_error(quarantine + "reason = 'r'\nuntil = " + date),
               has_cause_at_line(7, {"config.expected_date"}));
  }
  CHECK_THAT(catch_parse_error(gemm_suite + "former_names = ['gemm']"),
             has_cause_at_line(4, {"config.duplicate_former_name", {{"name", "gemm"}}}));
  CHECK_THAT(catch_parse_error(gemm_suite + "former_names = ['../x']"),
             has_diagnostic("config.invalid_workload_name"));
  CHECK_THAT(catch_parse_error("[policy]\nmax_runs = 3\n" + gemm_suite),
             has_cause_at_line(2, {"config.expected_integer", {{"key", "max_runs"}, {"min", 5}}}));
  for (const std::string path : {"/data", ".", ".."}) {
    CHECK_THAT(catch_parse_error(("share = ['" + path + "']\n").append(gemm_suite)),
               has_diagnostic("config.invalid_share_path", {{"path", path}}));
  }
}

TEST_CASE("settings are read in base units") {
  const Suite suite = parse_suite_text(
      "[policy]\nmin_slowdown = \"5%\"\ndrift = \"7.5 %\"\n" + gemm_suite +
      "timeout = 90\n[[workload.limit]]\nkernel = \"*gemm*\"\nduration = { max = \"2ms\" }\n");

  CHECK(suite.policy.min_slowdown == 0.05);
  CHECK(suite.policy.drift == 0.075);
  CHECK(suite.workloads.at(0).timeout == std::chrono::seconds(90));
  CHECK(suite.workloads.at(0).limits.at(0).max == 2e6);
}

TEST_CASE("a matrix expands to one workload per cell, with names that are valid file names") {
  const Suite suite = parse_suite_text(matrix_suite);

  CHECK(get_workload_names(suite.workloads) ==
        Strings{"gemm@size=1024,type=half", "gemm@size=1024,type=a%2Fb%20c",
                "gemm@size=4096,type=half", "gemm@size=4096,type=a%2Fb%20c", "sort-8"});
  CHECK(suite.workloads[1].command ==
        Strings{"build/gemm", "--size", "1024", "{root}", "3", "1.0"});
  CHECK(suite.workloads[1].env == Environment{{"THREADS", "4"}, {"TYPE", "a/b c"}});
}

TEST_CASE("workloads are selected by name, matrix name or pattern") {
  const Suite suite = parse_suite_text(matrix_suite);

  CHECK(select_matching_workloads(suite, Strings{"gemm"}).size() == 4);
  CHECK(get_workload_names(
            select_matching_workloads(suite, Strings{"sort-8", "*4096*half", "sort*"})) ==
        Strings{"gemm@size=4096,type=half", "sort-8"});

  const CaughtError error =
      catch_error([&] { std::ignore = select_matching_workloads(suite, Strings{"srot-8"}); });
  CHECK(error.exit_code == 2);
  CHECK_THAT(error, has_diagnostic("config.unknown_workload",
                                   {{"pattern", "srot-8"}, make_suggestion("sort-8")}));
}

TEST_CASE("a misspelled name is reported with the file, line and closest match") {
  CHECK_THAT(catch_parse_error(gemm_suite + "\ntimout = \"5s\""),
             has_cause_at_line(
                 5, {"config.unknown_key",
                     {{"key", "timout"}, {"table", "[[workload]]"}, make_suggestion("timeout")}}));
  CHECK_THAT(catch_parse_error("[[workloads]]"),
             has_cause_at_line(1, {"config.unknown_key",
                                   {{"key", "workloads"},
                                    {"table", Diagnostic("config.top_level_table")},
                                    make_suggestion("workload")}}));
  CHECK_THAT(
      catch_parse_error("[policy]\nmin-slowdown = \"2%\""),
      has_cause_at_line(
          2, {"config.unknown_key",
              {{"key", "min-slowdown"}, {"table", "[policy]"}, make_suggestion("min_slowdown")}}));
  CHECK_THAT(catch_parse_error(gemm_suite + "collector = \"cupit\""),
             has_cause_at_line(
                 4, {"config.unknown_collector", {{"name", "cupit"}, make_suggestion("cupti")}}));
  CHECK_THAT(catch_parse_error(gemm_suite + "gate = [\"ocupancy\"]"),
             has_cause_at_line(4, {"config.unknown_metric",
                                   {{"name", "ocupancy"}, make_suggestion("occupancy")}}));
}

TEST_CASE("an invalid workload setting is rejected with its line number") {
  const auto [setting, cause] = GENERATE(table<std::string, Diagnostic>({
      {"build = \"make\"", {"config.misplaced_top_level_key", {{"key", "build"}}}},
      {"timeout = \"5\"", {"config.invalid_quantity", {{"key", "timeout"}, {"value", "5"}}}},
      {"timeout = 0", {"config.duration_out_of_range", {{"key", "timeout"}}}},
      {"timeout = nan", {"config.duration_out_of_range", {{"key", "timeout"}}}},
      {"warmup_runs = -1", {"config.expected_integer", {{"key", "warmup_runs"}}}},
      {"matrix = { size = [1] }", {"config.unused_axis", {{"axis", "size"}}}},
      {"matrix = { root = [1] }", {"config.reserved_axis_name", {{"axis", "root"}}}},
      {"env = { \"A=B\" = \"1\" }", {"config.invalid_variable_name", {{"name", "A=B"}}}},
      {"env = [\"A=1\"]", {"config.expected_table", {{"table", "`env`"}}}},
      {"gpu = false", {"config.collector_requires_gpu"}},
      {"gate = [\"waves\"]", {"config.ungateable_metric", {{"name", "waves"}}}},
      {"limit = [{ registers = { min = 9, max = 1 } }]", {"config.min_exceeds_max"}},
      {"limit = [{ occupancy = { min = 40 } }]",
       {"config.invalid_quantity", {{"key", "min"}, {"value", "40"}}}},
      {"limit = [{ kernel = \"k\" }]", {"config.limit_without_metric"}},
  }));
  CHECK_THAT(catch_parse_error(gemm_suite + setting), has_cause_at_line(4, cause));
}

TEST_CASE("a merge conflict marker in a suite file is rejected with its line number") {
  CHECK_THAT(catch_parse_error(gemm_suite + "<<<<<<< HEAD"),
             has_diagnostic("toml.merge_conflict", {{"file", "perfcheck.toml"}, {"line", 4}}));
}

TEST_CASE("common configuration errors have specific diagnostics") {
  CHECK_THAT(catch_parse_error("[[workload]]\nname = \"a\"\ncommand = \"./a --fast\""),
             has_cause_at_line(3, {"config.command_is_string"}));
  CHECK_THAT(catch_parse_error("[[workload]]\nname = \"a\""),
             has_cause_at_line(
                 1, {"config.missing_key", {{"table", "[[workload]]"}, {"key", "command"}}}));
  CHECK_THAT(catch_parse_error("[workload]\nname = \"a\""),
             has_diagnostic("config.expected_table_array", {{"table", "[[workload]]"}}));
  CHECK_THAT(catch_parse_error("[policy]\nmin_slowdown = 0.02\n" + gemm_suite),
             has_diagnostic("config.invalid_quantity", {{"example", "\"5%\""}}));
  CHECK_THAT(catch_parse_error(gemm_suite + "collector = \"file\""),
             has_diagnostic("config.missing_output_placeholder"));
  CHECK_THAT(catch_parse_error(gemm_suite + boost::replace_first_copy(gemm_suite, "gemm", "GEMM")),
             has_cause_at_line(5, {"config.duplicate_workload_name", {{"name", "GEMM"}}}));
  CHECK_THAT(catch_parse_error(""), has_diagnostic("config.no_workloads"));
}

TEST_CASE("a workload name cannot escape the baseline directory") {
  const std::string name = GENERATE("../up", "/etc/passwd", "a/b", ".hidden", "-rf", "");
  CHECK_THAT(catch_parse_error(boost::replace_first_copy(gemm_suite, "gemm", name)),
             has_diagnostic("config.invalid_workload_name", {{"name", name}}));
}

TEST_CASE("a suite file with a byte order mark and CRLF parses identically") {
  const Suite suite =
      parse_suite_text("\xEF\xBB\xBF" + boost::replace_all_copy(matrix_suite, "\n", "\r\n"));
  CHECK(compute_fingerprint(suite.workloads.at(0)) ==
        compute_fingerprint(parse_suite_text(matrix_suite).workloads.at(0)));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
