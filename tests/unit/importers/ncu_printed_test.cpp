// Importing the CSV and text output of Nsight Compute.

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <regex>

#include "tests/support/profile_files.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using boost::replace_all_copy;

const std::string csv_header =
    R"("ID","Process ID","Kernel Name","Block Size","Grid Size","Section Name","Metric Name",)"
    R"("Metric Unit","Metric Value","Rule Name","Rule Description")"
    "\n";

std::string make_csv_row(int launch_id, std::string_view metric_name, std::string_view unit,
                         std::string_view value) {
  return fmt::format(
      R"csv("{}","77","void k<(int)2>(float *, int)","(128, 1, 1)","(8, 2, 1)","S","{}","{}","{}",)csv"
      "\n",
      launch_id, metric_name, unit, value);
}

std::string make_details_rows(std::string_view duration, std::string_view percent,
                              int launch_id = 0) {
  return make_csv_row(launch_id, "Duration", "nsecond", duration) +
         make_csv_row(launch_id, "Memory Throughput", "%", percent) +
         make_csv_row(launch_id, "Memory Throughput", "Gbyte/second", "2") +
         make_csv_row(launch_id, "Achieved Occupancy", "%", "(!) n/a");
}

const std::string valid_csv = csv_header + make_details_rows("336,704", "53.42");
const std::string kernel_name = "k<2>(float *, int)";

TEST_CASE("the ncu details page yields duration, launch shape and metrics in base units") {
  const Item kernel = get_item_by_name(import_run(valid_csv), kernel_name);

  CHECK(kernel.total_ns == 336'704);
  CHECK(kernel.shape == Shape{{8, 2, 1}, {128, 1, 1}});
  CHECK(kernel.metrics[Metric::sol_memory] == 53.42);
  CHECK(kernel.metrics[Metric::dram_bytes] == 2 * 336'704);
  CHECK_FALSE(kernel.metrics[Metric::occupancy]);
}

TEST_CASE("an ncu CSV imports identically in any locale, encoding and delimiter") {
  const std::string rule_row = R"("0","77","k","","","S","","","","Rule","two)"
                               "\n"
                               R"(""lines""")"
                               "\n";
  const std::string spreadsheet =
      "ID;Process ID;Kernel Name;Block Size;Grid Size;Metric Name;Metric Unit;Metric Value;;\n" +
      std::regex_replace(
          "#Duration;ns;336704;;\n#SOL Memory;%;53,42;;\n#Memory Throughput;byte/s;2,00E+09;;\n",
          std::regex("#"), "0;77;k<2>(float *, int);(128, 1, 1);(8, 2, 1);");
  const std::string single_column_csv = std::regex_replace(
      replace_all_copy(valid_csv, "\"", "\"\""), std::regex("\"\"(.*?)\"\"(.*)\n"), "\"$1$2\"\n");
  const std::string text = GENERATE_COPY(
      csv_header + make_details_rows("336.704", "53,42"),
      csv_header + make_details_rows("336\u202f704", "53,42"),
      csv_header + make_details_rows("3,36,704", "53.42"),
      csv_header + make_details_rows("336'704", "53.42"),
      "==PROF== Connected\n{\"loss\": 1}\nsay \"hi\n50%\r100%" + valid_csv + "\"done\n3 errors\n",
      std::string(3'000'000, '\n') + valid_csv, "\xef\xbb\xbf" + valid_csv, valid_csv + rule_row,
      valid_csv + "\"GPU ID\",\"GPU Name\",\"NUMA\"\n\"0\",\"A40\",\"0\"\n",
      replace_all_copy(valid_csv, "\n", "\r\n"), replace_all_copy(valid_csv, "\n", "\r"),
      encode_utf16(valid_csv), replace_all_copy(valid_csv, "\",", "\"\t"),
      valid_csv.substr(0, valid_csv.size() - 1), spreadsheet, single_column_csv);
  CAPTURE(text.substr(0, 600));

  CHECK(import_run(text) == import_run(valid_csv));
}

TEST_CASE("an ambiguous number in an ncu CSV uses the decimal mark of later rows") {
  const std::string ambiguous_csv = csv_header + make_csv_row(0, "Duration", "us", "1,234");
  const auto import_total_ns = [&](std::string_view second_duration) {
    return get_item_by_name(
               import_run(ambiguous_csv + make_csv_row(1, "Duration", "us", second_duration)),
               kernel_name)
        .total_ns;
  };
  CHECK(import_total_ns("2,5") == 3734);
  CHECK(import_total_ns("2.5") == 1'236'500);
  CHECK_THAT(catch_import_error(ambiguous_csv),
             has_exit_code(2) && has_diagnostic_at_line("import.ambiguous_metric_value", 2) &&
                 has_diagnostic("import.ambiguous_metric_value", {{"metric", "Duration"},
                                                                  {"value", "1,234"},
                                                                  {"unit", "us"},
                                                                  {"decimal_point_value", 1234},
                                                                  {"decimal_comma_value", 1.234}}));
}

TEST_CASE("a truncated, sorted or corrupt ncu CSV is rejected with the line number") {
  const std::string two_launches = valid_csv + make_details_rows("2,000", "1.00", 1);
  CHECK_THAT(catch_import_error(two_launches.substr(0, two_launches.size() - 5)),
             has_exit_code(2) && has_diagnostic_at_line("import.unterminated_csv_cell", 9));
  CHECK_THAT(
      catch_import_error(valid_csv + R"("1","77","k")"),
      has_exit_code(2) && has_diagnostic_at_line("import.too_few_cells", 6) &&
          has_diagnostic("import.too_few_cells", {{"cell_count", 3}, {"expected_count", 9}}));
  CHECK_THAT(catch_import_error(valid_csv + make_csv_row(1, "Duration", "ns", "5000")),
             has_exit_code(2) && has_diagnostic_at_line("import.truncated_ncu_csv", 6));
  CHECK_THAT(catch_import_error(csv_header),
             has_exit_code(2) && has_diagnostic_at_line("import.truncated_ncu_csv", 1));
  CHECK_THAT(catch_import_error(two_launches + make_csv_row(0, "SOL SM", "%", "1")),
             has_diagnostic_at_line("import.noncontiguous_launch_rows", 10));
  CHECK_THAT(catch_import_error(csv_header + make_details_rows("336.7", "53,42")),
             has_diagnostic_at_line("import.fractional_duration", 2));
  CHECK_THAT(catch_import_error(csv_header + make_details_rows("2000", "01. Mai")),
             has_diagnostic_at_line("import.invalid_metric_value", 3));
  CHECK_THAT(catch_import_error(csv_header + make_csv_row(0, "Duration", "", "5")),
             has_diagnostic("import.invalid_duration_unit"));
}

TEST_CASE("an ncu CSV may contain one table per rank") {
  CHECK(
      get_item_by_name(import_run(valid_csv + "rank 1\n" + valid_csv), kernel_name).launch_count ==
      2);
}

TEST_CASE("the units of the ncu raw page are read from its second row") {
  const Run run = import_run(
      "ID,Kernel Name,Kernel Time,gpu__time_duration.sum,launch__grid_size,launch__block_size,"
      "launch__shared_mem_per_block_static,launch__shared_mem_per_block_dynamic,"
      "device__attribute_display_name\n"
      ",,,msecond,,,Kbyte/block,byte/block,\n"
      "0,k,2020-Sep-10 12:00:00,0.500000,\"1,024\",64,32.768,0,Tesla T4\n"
      "1,k,2020-Sep-10 12:00:01,1.250000,\"1,024\",64,32.768,0,Tesla T4\n");
  const Item kernel = get_item_by_name(run, "k");

  CHECK(kernel.total_ns == 1'750'000);
  CHECK(kernel.shape == Shape{{1024, 1, 1}, {64, 1, 1}});
  CHECK(kernel.metrics[Metric::shared_memory] == 32'768);
  CHECK(run.machine.key == "t4");
}

TEST_CASE("an ncu summary uses the invocation count as the launch count") {
  const std::string csv =
      "Process ID,Kernel Name,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n"
      "7,k,10,Duration,us,1.00,9.00,2.50\n";
  const std::string rows =
      "Metric Name Metric Unit Minimum Maximum Average\n-------\n"
      "Duration ns 1 000,00 9 000,00 2 500,00\n-------\n";
  const std::string text =
      GENERATE_COPY(csv, "k (1, 1, 1)x(32, 1, 1), Device 0, CC 8.6, Invocations 10\n" + rows,
                    "k, Block Size 32, Grid Size 1, Device 0, 10 invocations\n" + rows);
  const Item kernel = get_item_by_name(import_run(text), "k");

  CHECK(kernel.launch_count == 10);
  CHECK(kernel.total_ns == 25'000);
}

TEST_CASE("an ncu CSV without durations yields its metrics and a diagnostic") {
  const Profile profile = import_profile(csv_header + make_csv_row(0, "SM [%]", "%", "12.5"));

  CHECK(get_item_by_name(profile.runs.at(0), kernel_name).metrics[Metric::sol_sm] == 12.5);
  CHECK_THAT(profile.missing_durations.at(0),
             has_diagnostic("import.no_durations", {{"origin", "file"}}));
}

const std::string text_page = R"(==PROF== Profiling "k" - 0: 0%....50%....100% - 9 passes
Duration ms 99
[77] app@127.0.0.1
  k<2>(float *, int) (8, 2, 1)x(128, 1, 1), Context 1, Stream 7, Device 0, CC 8.6
    Section: GPU Speed Of Light Throughput
    ----------------------- ----------- ------------
    Metric Name             Metric Unit Metric Value
    ----------------------- ----------- ------------
    SM Frequency                    Ghz         1.25
    Duration                         us     1,070.50
    Compute (SM) Throughput           %        17.89
    ----------------------- ----------- ------------

    OPT   Est. Speedup: 50%. The grid for this launch is too small, with a Grid Size of 16

    Section: Occupancy
    ----------------------- ----------- ------------
    Metric Name             Metric Unit Metric Value
    ----------------------- ----------- ------------
    Block Limit Registers         block            6
    Block Limit Shared Mem        block            9
    Block Limit Warps             block           12
    Theoretical Occupancy             %           50
    Waves Per SM                                0.25
    ----------------------- ----------- ------------
)";

TEST_CASE("ncu text output is imported, including the occupancy limits") {
  const Item kernel = get_item_by_name(import_run(text_page), kernel_name);

  CHECK(kernel.total_ns == 1'070'500);
  CHECK(kernel.metrics[Metric::sm_clock] == 1.25e9);
  CHECK(kernel.metrics[Metric::sol_sm] == 17.89);
  CHECK(kernel.metrics[Metric::waves] == 0.25);
  CHECK(kernel.metrics[Metric::register_limit] == 50);
  CHECK(kernel.metrics[Metric::shared_memory_limit] == 75);
}

TEST_CASE("ncu text output imports identically after quoting or whitespace changes") {
  const std::string collapsed_text = std::regex_replace(text_page, std::regex(" +"), " ");
  const std::string text =
      GENERATE_COPY(collapsed_text, replace_all_copy(collapsed_text, "\n ", "\n> "),
                    replace_all_copy(text_page, " ", "\u00a0"),
                    encode_utf16(replace_all_copy(text_page, "\n", "\r\n")),
                    text_page + "WRN one\n----- ---------\nWRN two\n",
                    "```\n" + collapsed_text + "```\nWhy so slow?");
  CAPTURE(text);

  CHECK(import_run(text) == import_run(text_page));
}

TEST_CASE("old ncu text output with timestamps and no column headers is imported") {
  const Item kernel = get_item_by_name(import_run(R"(
  k(float*, int), 2019-Aug-05 15:00:00, Context 1, Stream 7
    Section: GPU Speed Of Light
    ------------ ------------- -----
    SOL FB                   %  8,50
    SM Frequency cycle/nsecond  1,50
    Duration           usecond 12,25
    Grid Size                  2.048
    Block Size                   256
    ------------ ------------- -----
)"),
                                       "k(float*, int)");

  CHECK(kernel.total_ns == 12'250);
  CHECK(kernel.shape == Shape{{2048, 1, 1}, {256, 1, 1}});
  CHECK(kernel.metrics[Metric::sol_dram] == 8.5);
  CHECK(kernel.metrics[Metric::sm_clock] == 1.5e9);
}

TEST_CASE("kernels in an ncu excerpt without names get generated names") {
  const std::string excerpt = "Section: GPU Speed Of Light\nDuration usecond 3.50\n";
  const Run run = import_run("Any ideas?\n" + excerpt + excerpt);

  CHECK(get_item_by_name(run, "unnamed").total_ns == 3500);
  CHECK(get_item_by_name(run, "unnamed_2").total_ns == 3500);
}

TEST_CASE("ncu text output that is truncated inside a table is rejected") {
  CHECK_THAT(catch_import_error(text_page.substr(0, text_page.find("70.50"))),
             has_exit_code(2) && has_diagnostic_at_line("import.truncated_ncu_text", 10));
}

TEST_CASE("ncu warnings and errors without results get specific diagnostics") {
  check_no_activity_error("==WARNING== No kernels were profiled.\n", "import.no_ncu_activity");
  check_no_activity_error("==ERROR== ERR_NVGPUCTRPERM - no\n", "import.ncu_permission_denied",
                          "NVreg_Restrict");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
