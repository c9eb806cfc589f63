#include <zstd.h>

#include "tests/support/profile_files.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

const std::vector<std::string> metric_names{
    "gpu__time_duration.sum",         "sm__warps_active.avg.pct_of_peak_sustained_active",
    "launch__registers_per_thread",   "launch__grid_size",
    "device__attribute_display_name", "dram__bytes_read.sum",
    "dram__bytes_write.sum"};
const std::string gpu_model_field = wire::encode_bytes_field(
    13, wire::encode_integer_field(1, 4) +
            wire::encode_bytes_field(2, wire::encode_bytes_field(1, "NVIDIA A40")));
const std::string two_launch_report = encode_ncu_report(encode_ncu_block(
    metric_names,
    {encode_ncu_result("_Z4gemmILi32EEvPf", 8, 128, {{0, 1000}, {1, 40}, {2, 32}}, gpu_model_field),
     encode_ncu_result("_Z4gemmILi32EEvPf", 8, 128, {{0, 3000}, {1, 60}, {5, 7}, {6, 3}})}));

std::string compress_zstd(std::string_view content) {
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1));
  return frame;
}

TEST_CASE("the durations in an ncu report are summed and its counters are averaged") {
  const Run run = import_run(two_launch_report);
  const Item gemm = get_item_by_name(run, "gemm<32>(float *)");

  CHECK(gemm.launch_count == 2);
  CHECK(gemm.total_ns == 4000);
  CHECK(gemm.shape == Shape{{8, 1, 1}, {128, 1, 1}});
  CHECK(gemm.metrics[Metric::occupancy] == 50);
  CHECK(gemm.metrics[Metric::registers] == 32);
  CHECK(gemm.metrics[Metric::dram_bytes] == 10);
  CHECK_FALSE(gemm.metrics[Metric::sol_sm]);
  CHECK(gemm.counter_source == CounterSource::ncu);
  CHECK(run.machine.key == "a40");
  CHECK(get_item_by_name(run, gpu_time_name).total_ns == 4000);
}

TEST_CASE("a zstd-compressed ncu report is read across frames") {
  CHECK(import_run(compress_zstd(two_launch_report.substr(0, 50)) +
                   compress_zstd(two_launch_report.substr(50))) == import_run(two_launch_report));
  CHECK_THAT(catch_import_error(compress_zstd(two_launch_report).substr(0, 60)),
             has_exit_code(2) && has_diagnostic_at_byte("import.truncated_compressed_data", 60) &&
                 has_diagnostic("import.truncated_compressed_data", {{"encoding", "zstd"}}));
}

TEST_CASE("an ncu result can refer to the string table of a later block") {
  const Run run = import_run(
      encode_ncu_report(encode_ncu_block({"other"}, {encode_ncu_result("k", 1, 32, {{1, 2500}})}) +
                        encode_ncu_block({"gpu__time_duration"}, {})));
  CHECK(get_item_by_name(run, "k").total_ns == 2500);
}

TEST_CASE("the grid size of an old ncu report is converted from threads to blocks") {
  const Run run = import_run(encode_ncu_report(
      encode_ncu_block(metric_names, {encode_ncu_result("k", 1024, 128, {{0, 2000}, {3, 8}})})));
  CHECK(get_item_by_name(run, "k").shape == Shape{{8, 1, 1}, {128, 1, 1}});
}

TEST_CASE("a failed launch in an ncu report is reported and does not affect other launches") {
  const Profile profile = import_profile(encode_ncu_report(
      encode_ncu_block(metric_names, {encode_ncu_result("k", 0, 0, {{1, NAN}}),
                                      encode_ncu_result("k", 4, 32, {{0, 2000}, {1, NAN}})})));
  const Item kernel = get_item_by_name(profile.runs.at(0), "k");

  CHECK(kernel.launch_count == 1);
  CHECK(kernel.shape == Shape{{4, 1, 1}, {32, 1, 1}});
  CHECK_FALSE(kernel.metrics[Metric::occupancy]);
  CHECK_THAT(profile.missing_durations.at(0),
             has_diagnostic(
                 "import.untimed_ncu_launches",
                 {{"origin", "file"}, {"untimed_count", 1}, {"launch_count", 2}, {"kernel", "k"}}));
}

TEST_CASE("an ncu range result is imported as an item without a launch shape") {
  const std::string range = wire::prepend_size(wire::encode_bytes_field(
      4, wire::encode_integer_field(1, 0) +
             wire::encode_bytes_field(2, wire::encode_integer_field(5, 9000))));
  CHECK(get_item_by_name(import_run(encode_ncu_report(encode_ncu_block(metric_names, {range}, 7))),
                         "(range)")
            .total_ns == 9000);
}

TEST_CASE("large unused fields of an ncu report are skipped") {
  const std::string sections = wire::encode_bytes_field(17, std::string(3'000'000, 'x'));
  const std::string result = encode_ncu_result("k", 1, 32, {{0, 2000}}, sections);
  const std::string report = encode_ncu_report(encode_ncu_block(metric_names, {result, result}));

  CHECK(get_item_by_name(import_run(report), "k").launch_count == 2);
  CHECK(import_run(compress_zstd(report)) == import_run(report));
  CHECK_THAT(catch_import_error(report.substr(0, 5'000'000)),
             has_diagnostic_at_byte("import.truncated_ncu_report", 5'000'000));
}

TEST_CASE("an ncu report truncated at any byte is rejected with the offset") {
  for (std::size_t size = 4; size < two_launch_report.size(); ++size) {
    CHECK_THAT(catch_import_error(two_launch_report.substr(0, size)),
               has_exit_code(2) && has_diagnostic_at_byte("import.truncated_ncu_report", size));
  }
}

TEST_CASE("an ncu report without results fails with a hint on likely causes") {
  check_no_activity_error(encode_ncu_report(encode_ncu_block(metric_names, {})),
                          "import.no_ncu_activity", "--target-processes all");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
