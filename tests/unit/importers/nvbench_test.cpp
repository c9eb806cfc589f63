#include "tests/support/profile_files.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::string make_nvbench_json(const std::string& states) {
  return R"({"devices": [{"id": 0, "name": "Other"}, {"id": 1, "name": "Quadro GV100"}],
             "benchmarks": [{"name": "sort", "states": )" +
         states + "}]}";
}

TEST_CASE("the cold GPU mean is imported from every nvbench format version") {
  const std::string states = GENERATE(
      R"json({"N=2^20": {"device": 1, "summaries": {
        "Average CPU Time (Cold)": {"value": {"type": "float64", "value": 9}},
        "Average GPU Time (Cold)": {"value": {"type": "float64", "value": 0.25}}}}})json",
      R"json({"N=2^20": {"device": 1, "summaries": {
        "Average GPU Time (Cold)": {"value": {"type": "float64", "value": "2.5e-01"}}}}})json",
      R"([{"name": "N=2^20", "device": 1, "axis_values": null, "summaries": [
        {"tag": "nv/batch/time/gpu/mean", "data": [{"name": "value", "value": "9"}]},
        {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "0.25"}]}]}])");
  const Run run = import_run(make_nvbench_json(states));

  CHECK(run.items.size() == 1);
  CHECK(get_item_by_name(run, "sort/N=2^20").total_ns == 2.5e8);
  CHECK(run.machine.key == "quadro-gv100");
}

TEST_CASE("an nvbench state that was skipped or has no time is a failed case") {
  const Run run = import_run(make_nvbench_json(R"([
    {"name": "a", "is_skipped": true, "skip_reason": "Too large.", "summaries": null},
    {"name": "b", "summaries": [{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "nan"}]}]},
    {"name": "b", "summaries": [{"tag": "nv/cpu_only/time/cpu/mean", "data": [{"name": "value", "value": "1"}]}]}])"));

  CHECK(run.failed_cases == std::vector<FailedCase>{{"sort/a", "Too large.", true},
                                                    {"sort/b", "it has no mean time", false}});
  CHECK(get_item_by_name(run, "sort/b (2)").total_ns == 1e9);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
