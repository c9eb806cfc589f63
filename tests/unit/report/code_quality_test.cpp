#include "harness/report/code_quality.hpp"

#include "harness/serialization/json.hpp"
#include "tests/support/example_comparisons.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("Code Quality findings have the workload location and stable fingerprints") {
  const auto render_findings = [](double mean_ns) {
    Trial trial = make_register_pressure_trial();
    for (Run& run : trial.state.candidate.runs) run.items.front().total_ns = 100 * mean_ns;
    return parse_json(
               "{\"all\": " + render_code_quality_report(make_explained_comparison(trial)) + "}",
               "report")
        .at("all")
        .as_array();
  };
  const json::array findings = render_findings(1.5e5);

  REQUIRE(findings.size() == 2);
  CHECK(findings[1].at("check_name") == "perfcheck/occupancy");
  CHECK(findings[1].at("severity") == "critical");
  CHECK(findings[1].at_pointer("/location/path") == "bench/perfcheck.toml");
  CHECK(findings[1].at_pointer("/location/lines/begin") == 7);
  CHECK_THAT(findings[1].at("description").as_string().c_str(),
             has_text("app: gemm<float> is 50.0% slower: 100 us → 150 us"));
  CHECK(findings[1].at("fingerprint") != findings[0].at("fingerprint"));
  CHECK(findings[1].at("fingerprint") == render_findings(1.4e5)[1].at("fingerprint"));
  CHECK(render_code_quality_report(make_explained_comparison(
            make_test_trial({make_kernel("k", 1e5)}, {make_kernel("k", 1e5)}))) == "[]\n");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
