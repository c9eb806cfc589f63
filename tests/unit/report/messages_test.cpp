#include "harness/report/messages.hpp"

#include "harness/judge/judge.hpp"
#include "harness/report/json_report.hpp"
#include "harness/serialization/result_reader.hpp"
#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::string save_result(const Diagnostic& error, const Diagnostic& note) {
  Comparison comparison;
  add_unmeasured_workload(comparison, {.name = "app"}, error);
  comparison.diagnostics.add_note(note);
  return render_json_report(comparison);
}

Comparison load_result(const std::string& text) {
  return read_comparison(parse_json(text, "result.json"), "result.json");
}

TEST_CASE("a template formats counts, lists and commits") {
  CHECK(format_text({"record.baseline_written", {{"file", "a.toml"}, {"items", 1}, {"runs", 5}}}) ==
        "Wrote a.toml (1 item, 5 runs)");
  CHECK(format_text({"common.disturbance",
                     {{"throttle_reasons", std::array{"a", "b"}}, {"other_processes", 2}}}) ==
        "a, b, 2 other processes");
  CHECK(format_text({"progress.commit_run", {{"commit", "0123456789abcdef"}, {"run", 0}}}) ==
        "0123456789, run 0");
}

TEST_CASE("a fragment is omitted if one of its arguments is empty") {
  CHECK(format_text({"accept.measured_at", {{"time", "noon"}, {"commit", ""}}}) ==
        "Measured at noon.");
  CHECK(format_text({"common.disturbance", {{"other_processes", 1}}}) == "1 other process");
}

TEST_CASE("braces in an argument are not expanded") {
  CHECK(format_text({"common.exception", {{"reason", "{reason} {{ }"}}}) == "{reason} {{ }");
}

TEST_CASE("a diagnostic can show the hint of its cause, or its own if the cause has none") {
  const auto get_hint = [](const Diagnostic& cause) {
    return format_message({"check.base_run_failed", {{"cause", cause}}}).hint;
  };
  const Diagnostic cause_with_hint("accept.no_result");
  CHECK(get_hint(cause_with_hint) == format_message(cause_with_hint).hint);
  CHECK_THAT(get_hint({"common.exception", {{"reason", "x"}}}), has_text("`share`"));
}

TEST_CASE("a saved result keeps each diagnostic's code, arguments and output") {
  const Diagnostic cause("accept.not_measured", {{"workloads", std::array{"a", "b"}}});
  const Diagnostic note("check.several_base_revisions", {{"commits", 2}});
  const std::string text = save_result(
      Diagnostic("check.base_run_failed", {{"cause", cause}}).attach_output("log"), note);

  const json::value tree = parse_json(text, "result.json");
  CHECK(tree.at_pointer("/workloads/0/problems/0/code") == "check.base_run_failed");
  CHECK(tree.at_pointer("/workloads/0/problems/0/arguments/cause/arguments/workloads/1") == "b");
  CHECK(tree.at_pointer("/note_details/0/code") == "check.several_base_revisions");

  const Comparison loaded = load_result(text);
  const Diagnostic error = loaded.workloads.at(0).diagnostics.get_errors().at(0);
  CHECK_THAT(error, has_diagnostic("check.base_run_failed", {{"cause", cause}}));
  CHECK(error.output == "log");
  CHECK_THAT(loaded.diagnostics.get_notes(),
             has_diagnostic("check.several_base_revisions", {{"commits", 2}}));
  CHECK(render_json_report(loaded) == text);
}

TEST_CASE("a saved message is shown as stored, whether its code is absent or unknown") {
  const std::string code = GENERATE("", R"(, "code": "future.thing", "arguments": {"n": [1]})");
  const Comparison loaded = load_result(
      R"({"format": 1, "verdict": "incomplete", "notes": ["A note."], "workloads": [{"name": "app",)"
      R"( "problems": [{"what": "it failed", "advice": "Try again.")" +
      code + "}]}]}");
  CHECK(format_message(loaded.workloads.at(0).diagnostics.get_errors().at(0)) ==
        Message{"it failed", "Try again."});
  CHECK(format_text(loaded.diagnostics.get_notes().at(0)) == "A note.");
}

TEST_CASE("a diagnostic matcher rejects output with another code or another value") {
  const std::string output = format_text({"compare.no_durations", {{"file", "a.csv"}}});
  CHECK_THAT(output, has_diagnostic("compare.no_durations"));
  CHECK_THAT(output, has_diagnostic("compare.no_durations", {{"file", "a.csv"}}));
  CHECK_THAT(output, !has_diagnostic("compare.no_durations", {{"file", "b.csv"}}));
  CHECK_THAT(output, !has_diagnostic("compare.repeated_file"));
  CHECK_THAT(output, !has_diagnostic_with_hint("compare.no_durations"));
  CHECK_THROWS(has_diagnostic("compare.mistyped"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
