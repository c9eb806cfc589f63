// Oversized, deeply nested or implausible input is rejected with bounded memory use.

#include <fmt/format.h>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// Runs `command_line` with the address space limited to 500,000 KiB.
ProcessResult run_with_memory_limit(const Sandbox& sandbox, const std::string& command_line) {
  return sandbox.run_program({"bash", "-c", "ulimit -v 500000; " + command_line});
}

std::string make_trace(const std::string& fields) {
  return R"({"traceEvents": [{"ph": "X", "cat": "kernel", "ts": 1, "dur": 1, )" + fields + "}]}";
}

TEST_CASE("input that exceeds a limit is rejected with the diagnostic of that limit") {
  const auto [command_line, expected] = GENERATE(table<std::string, DiagnosticMatcher>({
      {"truncate -s 5G f; perfcheck report f",
       has_diagnostic("import.document_too_large", {{"origin", "f"}})},
      {"truncate -s 5G f; perfcheck -c f", has_diagnostic("file.too_large", {{"file", "f"}})},
      {"truncate -s 300M f; perfcheck -c f", has_diagnostic("toml.too_large", {{"file", "f"}})},
      {"yes a | head -200000 | paste -sd . > f; perfcheck -c f",
       has_diagnostic("toml.too_many_dots", {{"file", "f"}, {"line", 1}})},
      {R"((echo '{"benchmarks":'; yes [ | head -9999) | perfcheck show -)",
       has_diagnostic("json.syntax_error", {{"reason", "too deep"}})},
      {R"((echo '{"traceEvents":'; yes [ | head -9999) | perfcheck show -)",
       has_diagnostic("import.invalid_json", {{"reason", "too deep"}})},
      {"yes $(seq 300) | perfcheck show -",
       has_diagnostic("import.unknown_format", {{"is_search_incomplete", true}})},
      {"perfcheck show /dev/zero", has_diagnostic("import.unknown_format")},
      {R"((echo '"ID","Kernel Name","a_b"'; cat /dev/zero) | perfcheck show -)",
       has_diagnostic("import.line_too_long")},
  }));
  CAPTURE(command_line);
  const ProcessResult rejected = run_with_memory_limit(Sandbox(), command_line);
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, expected);
}

TEST_CASE("TOML that exceeds the parser's nesting limit is rejected") {
  const ProcessResult rejected =
      run_with_memory_limit(Sandbox(), "(echo a = $(yes [ | head -9999)) > f; perfcheck -c f");
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, has_text("nested value depth of 256"));  // From toml++.
}

TEST_CASE("a decompression bomb is rejected") {
  const Sandbox sandbox;
  // A zstd frame: its header, a raw block of 16 bytes, then blocks that each repeat a space 128 K
  // times.
  std::string frame("\x28\xb5\x2f\xfd\x00\x58\x80\x00\x00{\"traceEvents\":[", 25);
  for (int i = 0; i < 1'000'000; ++i) frame.append("\x02\x00\x10 ", 4);
  sandbox.write_file("bomb", frame);
  const ProcessResult rejected = run_with_memory_limit(sandbox, "perfcheck show bomb");
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, has_diagnostic("import.decompression_limit"));
}

TEST_CASE("running out of memory is exit 3 with a diagnostic") {
  const ProcessResult result = run_with_memory_limit(Sandbox(), "perfcheck report /dev/zero");
  CHECK(result.exit_code == 3);
  CHECK_THAT(result.err, has_diagnostic("common.out_of_memory"));
}

TEST_CASE("an implausible duration or launch count is rejected") {
  const Sandbox sandbox;
  sandbox.write_file("f", GENERATE(R"({"benchmarks": [{"name": "k", "real_time": 1e300}]})",
                                   R"({"benchmarks": [{"name": "k", "real_time": 1e-320}]})",
                                   "Total Time,Instances,Name\n5,1e25,k\n"));
  const ProcessResult rejected = sandbox.run_perfcheck({"compare", "f", "f"});
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, has_diagnostic("import.implausible_item", {{"item", "k"}}));
}

TEST_CASE("a symbol that nests too deeply to demangle is shown mangled") {
  const Sandbox sandbox;
  sandbox.write_file("f", make_trace(R"("name": "_Z1f)" + std::string(300'000, 'P') + "i\""));
  CHECK_THAT(run_with_memory_limit(sandbox, "perfcheck show f").out, has_text("_Z1fPPP"));
}

TEST_CASE("a register count that would overflow the occupancy calculator gives no occupancy") {
  const Sandbox sandbox;
  sandbox.write_file(
      "f",
      R"({"deviceProperties": [{"id": 0, "computeMajor": 8, "numSms": 1, "maxThreadsPerBlock": 1024,
"maxThreadsPerMultiprocessor": 2048, "regsPerBlock": 65536, "regsPerMultiprocessor": 65536,
"sharedMemPerBlock": 49152, "sharedMemPerBlockOptin": 49152,
"sharedMemPerMultiprocessor": 102400}],)" +
          make_trace(
              R"("name": "k", "args": {"grid": [1, 1, 1], "block": [32, 1, 1],
"registers per thread": 32})")
              .substr(1));
  CHECK_THAT(sandbox.run_perfcheck({"show", "f"}).out, has_text("Occupancy limit"));
  sandbox.edit_file("f", R"(thread": 32)", R"(thread": 134217760)");  // x 32 overflows to 1024.
  CHECK_THAT(sandbox.run_perfcheck({"show", "f"}).out,
             has_text("Registers") && !has_text("Occupancy limit"));
}

TEST_CASE("an invalid table name or an unquoted non-ASCII character is a TOML syntax error") {
  const Sandbox sandbox;
  sandbox.write_file("perfcheck.toml", GENERATE("[=]", "timeout = 5µs", "é = 1"));
  CHECK_THAT(
      sandbox.run_perfcheck().err,
      has_diagnostic_with_hint("toml.syntax_error", {{"file", "perfcheck.toml"}, {"line", 1}}));
}

TEST_CASE("a symbol with 40 levels of substitution or nesting hits the demangling timeout") {
  std::string symbol = "_Z1f1AIiiE";
  for (std::size_t step = 0; step < 40; ++step) {
    const std::string substitution =
        fmt::format("S{}{}_", step < 36 ? "" : "1",
                    std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ").at(step % 36));
    symbol += fmt::format("S_I{0}{0}E", substitution);
  }
  if (GENERATE(false, true)) symbol = "_" + std::string(40, 'Z') + "1f";
  const Sandbox sandbox;
  sandbox.write_file("f", make_trace(fmt::format(R"("name": "{}")", symbol)));
  const ProcessResult rejected = run_with_memory_limit(sandbox, "perfcheck show f");
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, has_diagnostic("aggregation.demangling_timeout", {{"origin", "f"}}));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
