// HTML, JUnit, rendered Markdown, and reports from saved results.

#include <unistd.h>

#include <regex>

#include "harness/report/figures.hpp"
#include "harness/report/html.hpp"
#include "harness/report/json_report.hpp"
#include "harness/report/junit.hpp"
#include "harness/report/markdown.hpp"
#include "harness/report/verdict_report.hpp"
#include "tests/support/example_comparisons.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::string render_html_page(const Comparison& comparison) {
  return to_html(make_verdict_report(comparison), render_figures(comparison));
}

std::string run_python(const std::string& program, const std::string& input) {
  const Sandbox sandbox;
  sandbox.write_file("input", input);
  const ProcessResult result = sandbox.run_program({"python3", "-c", program});
  return result.out + result.err;
}

TEST_CASE("a JUnit report has one test case per item and error, and matching counts") {
  const std::string program = R"(
import xml.etree.ElementTree as tree
root = tree.parse("input").getroot()
print(root.tag, root.get("tests"), root.get("failures"), root.get("errors"))
for case in root.iter("testcase"):
    print(case.get("classname"), case.get("name")[:33], *[(child.tag, child.get("type")) for child in case])
)";
  CHECK(run_python(program, render_junit_report(
                                make_explained_comparison(make_register_pressure_trial()))) ==
        R"(testsuites 3 2 0
example/app total GPU time ('failure', 'occupancy')
example/app gemm<float> [grid 64, block 128] ('failure', 'occupancy')
example/app scale [grid 64, block 128]
)");
  CHECK_THAT(run_python(program, render_junit_report(make_unsafe_text_comparison())),
             has_text("testsuites 3 2 1") &&
                 has_text("broken could not be checked ('error', 'incomplete')"));
}

TEST_CASE("no report format emits CI runner commands or terminal escape sequences") {
  const Sandbox sandbox;
  sandbox.write_file("result", render_json_report(make_unsafe_text_comparison()));
  const std::string format = GENERATE("text", "markdown", "html", "json", "junit", "codequality");
  const ProcessResult report = sandbox.run_perfcheck({"report", "--format", format, "result"});

  CHECK(report.exit_code == 1);
  CHECK_THAT(report.out, has_text("boo") && !has_text("\x1b") && !has_text("\r") &&
                             !has_text("\a") && !has_text("##["));
  CHECK_FALSE(std::regex_search(report.out, std::regex(R"(\n[ \t]*::)")));
}

/// Returns the DOM of `page` after its own script and then `script` have run. `script` can store a
/// result in the title. Skips the test if Chromium is missing, so call it outside assertions.
std::string evaluate_in_browser(std::string page, const std::string& script) {
  const Sandbox sandbox;
  const std::string browser =
      sandbox.run_program({"sh", "-c", "command -v chromium || command -v google-chrome"}).out;
  if (browser.empty()) SKIP("Chromium is not installed");
  sandbox.write_file("page.html",
                     page.insert(page.rfind("</body>"), "<script>" + script + "</script>"));
  Strings command{browser.substr(0, browser.find('\n')),
                  "--headless",
                  "--disable-gpu",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--user-data-dir=" + sandbox.get_path("browser").string(),
                  "--dump-dom",
                  sandbox.get_path("page.html")};
  if (geteuid() == 0) command.emplace_back("--no-sandbox");
  return sandbox.run_program(command).out;
}

TEST_CASE("the HTML report sorts, filters, plots every run and loads no external resources") {
  const std::string page = evaluate_in_browser(
      render_html_page(make_explained_comparison(make_register_pressure_trial())), R"js(
    const getRowInitials = () =>
      [...table.tBodies[0].rows].map((row) => row.cells[0].textContent[0]).join("");
    const clickHeader = (title) =>
      [...table.querySelectorAll("button")].find((b) => b.textContent == title).click();
    const observed = [getRowInitials()];
    for (const title of ["Item", "Now", "Now", "SM %"]) {
      clickHeader(title);
      observed.push(getRowInitials());
    }
    observed.push(table.querySelectorAll(".dots circle").length);
    observed.push(document.querySelectorAll(".chart circle").length);
    document.getElementById("filter").value = "SCALE";
    document.getElementById("filter").dispatchEvent(new Event("input"));
    observed.push(getRowInitials(), performance.getEntriesByType("resource").length);
    document.title = observed.join(" ");)js");

  CHECK_THAT(page, has_text("<title>tgs gst tgs sgt gst 30 2 s 0</title>"));
}

TEST_CASE("user-supplied text is escaped in the HTML report") {
  const std::string page =
      evaluate_in_browser(render_html_page(make_unsafe_text_comparison()),
                          "document.title += [document.scripts.length, document.links.length, "
                          "document.body.innerText.includes('<script>')];");

  CHECK_THAT(page, has_text("<title>Regressed:") && has_text("2,0,true</title>"));
}

TEST_CASE("user-supplied text is escaped in rendered Markdown") {
  const Sandbox sandbox;
  sandbox.write_file("report.md", to_markdown(make_verdict_report(make_unsafe_text_comparison())));
  const std::string html =
      sandbox.run_program({"cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "report.md"})
          .out;

  CHECK_THAT(html, has_text("<td align=\"left\"><code>\\::error::a|b\\|c `x` ``&lt;script&gt;"));
  CHECK_THAT(html, has_text("<pre><code class=\"language-text\">```\n&lt;/details&gt;"));
  CHECK_THAT(html, has_text("@\u2060me #\u20601 *b* [l](u)"));
  CHECK_THAT(html, !has_text("<script") && !has_text("<a ") && !has_text("<em>"));
}

TEST_CASE("a report from a saved result equals the output of the original command") {
  const Sandbox sandbox;
  sandbox.declare_app("registers 32 launch k 50 100 launch old 50 100 launch gone 5 1 upload 1000",
                      "limit = [{ registers = { max = 64 } }]");
  REQUIRE(sandbox.run_perfcheck({"record"}).exit_code == 0);
  sandbox.write_file("app.txt", "registers 80 launch k 50 200 launch fresh 50 300 upload 1000");
  const std::string format = GENERATE("text", "markdown", "html", "json", "junit", "codequality");
  const ProcessResult check = sandbox.run_perfcheck({"--format", format});
  const ProcessResult report = sandbox.run_perfcheck({"report", "--format", format});

  CHECK(report.exit_code == 1);
  CHECK(report.out == check.out);

  sandbox.write_file("profile",
                     sandbox.profile_script("grid 2 launch k 50 100", {"--counters", "all"}).out);
  CHECK(sandbox.run_perfcheck({"report", "--format", "json", "profile"}).out ==
        sandbox.read_text("profile"));
}

TEST_CASE("merged results have the worst verdict, and duplicates are rejected") {
  const Sandbox sandbox;
  Trial other_gpu_trial = make_test_trial({make_kernel("k", 1e5)}, {make_kernel("k", 1e5)});
  for (Recording* side :
       {&other_gpu_trial.plan.reference.baseline.emplace(other_gpu_trial.state.candidate),
        &other_gpu_trial.state.candidate}) {
    for (Run& run : side->runs) run.machine.key = "other";
  }
  sandbox.write_file("passed", render_json_report(make_explained_comparison(other_gpu_trial)));
  sandbox.write_file("regressed",
                     render_json_report(make_explained_comparison(make_register_pressure_trial())));
  sandbox.write_file("truncated", sandbox.read_text("regressed").substr(0, 500));

  CHECK(sandbox.run_perfcheck({"report", "passed"}).exit_code == 0);
  const ProcessResult merged = sandbox.run_perfcheck({"report", "regressed", "passed"});
  CHECK(merged.exit_code == 1);
  CHECK_THAT(merged.out, has_text("in app on example is 50.0% slower"));
  CHECK_THAT(sandbox.run_perfcheck({"report", "regressed", "regressed"}).err,
             has_diagnostic("results.duplicate_workload", {{"workload", "app"}}));
  CHECK(sandbox.run_perfcheck({"report", "passed", "truncated"}).exit_code == 2);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
