#include "harness/model/kernel_name.hpp"
#include "harness/model/machine.hpp"
#include "harness/model/workload.hpp"
#include "harness/util/placeholders.hpp"
#include "harness/util/text.hpp"
#include "harness/util/units.hpp"
#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("kernel names are demangled, without return type or casts") {
  CHECK(normalize_kernel_name("_Z4tileIfLi32ELb1ELm7EEvPT_") == "tile<float, 32, true, 7>(T1 *)");
  CHECK(normalize_kernel_name("triton_poi_fused_add_0") == "triton_poi_fused_add_0");
  CHECK(normalize_kernel_name("f") == "f");
  CHECK(normalize_kernel_name("_Zbroken") == "_Zbroken");
  CHECK(normalize_kernel_name("caf\xe9") == "caf\uFFFD");
}

TEST_CASE("source file hashes added by nvcc are removed from kernel names") {
  CHECK(normalize_kernel_name("_ZN32_GLOBAL__N__ad63c04f_4_k_cu_main4anonEPf") ==
        "<unnamed>::anon(float *)");
  CHECK(normalize_kernel_name("__nv_static_21__ad63c04f_4_k_cu_main__Z4statPf") == "stat(float *)");
  CHECK(normalize_kernel_name("_Z2apIZN30_INTERNAL_ad63c04f_4_k_cu_main6helperEvEUliE_EvT_") ==
        normalize_kernel_name("_Z2apIZN30_INTERNAL_0badc0de_4_k_cu_main6helperEvEUliE_EvT_"));
}

TEST_CASE("a name of several kilobytes is still demangled") {
  std::string symbol = "_Z1kI";
  for (int i = 0; i < 400; ++i) symbol += "N2ab4cdefE";
  CHECK(normalize_kernel_name(symbol + "Evv").starts_with("k<ab::cdef, ab::cdef, "));
}

TEST_CASE("strip_parameters removes only the last parameter list") {
  CHECK(strip_parameters("run<f(int)::g>(void (*)(int), T1)") == "run<f(int)::g>");
  CHECK(strip_parameters("(unnamed)") == "(unnamed)");
}

TEST_CASE("collectives are recognized by mangled and demangled name") {
  CHECK(is_collective("_Z23ncclDevKernel_AllReducev"));
  CHECK(is_collective("ncclKernel_SendRecv()"));
  CHECK_FALSE(is_collective("_Z13pack_for_ncclv"));
}

TEST_CASE("GPU and CPU models are converted to directory names") {
  CHECK(make_gpu_key("NVIDIA H100 80GB HBM3") == "h100-80gb-hbm3");
  CHECK(make_gpu_key("Tesla V100-SXM2-16GB") == "v100-sxm2-16gb");
  CHECK(make_cpu_key("Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz") ==
        "cpu-intel-xeon-gold-6248-2.50ghz");
}

TEST_CASE("replace_directory replaces only whole path prefixes") {
  CHECK(replace_directory("read//home/al/a,/home/alice/b,x/home/al", "/home/al/", "~") ==
        "read/~/a,/home/alice/b,x/home/al");
  CHECK(replace_directory("a/b", "/", "~") == "a/b");
}

TEST_CASE("braces that are not placeholders are preserved") {
  CHECK(expand_placeholders("{n} ${n} {x} {print $1} {{n}} {", {{"n", "{x}"}}) ==
        "{x} ${n} {x} {print $1} {{x}} {");
}

TEST_CASE("quantities require a unit and are formatted in a scaled unit") {
  CHECK(parse_quantity("1.5 ms", Unit::nanoseconds) == 1.5e6);
  CHECK(parse_quantity("48KiB", Unit::bytes) == 49152);
  for (const char* invalid_text : {"2", "2,5%", "-1%", "inf%", "nan%", "%"})
    CHECK_FALSE(parse_quantity(invalid_text, Unit::percent));
  CHECK(format_quantity(999'700, Unit::nanoseconds) == "1.00 ms");
  CHECK(format_quantity(-12'340, Unit::nanoseconds) == "-12.3 us");
  CHECK(format_quantity(43.75, Unit::percent) == "43.8%");
}

TEST_CASE("a fingerprint is stable across releases and covers only measurement settings") {
  Workload workload{.command = {"build/gemm", "--size", "1024"}};
  // printf 'build/gemm\0--size\0%s\0' 1024 | sha256sum
  const Fingerprint expected{{"command", "d78b3110ec373a90"}};
  workload.timeout = std::chrono::seconds(5);
  workload.gated_metrics = {Metric::registers};
  CHECK(compute_fingerprint(workload) == expected);

  workload.command = {"build/gemm", "--size1024"};
  workload.filter.range = "step";
  CHECK(find_changed_settings(expected, compute_fingerprint(workload)) ==
        std::vector<std::string>{"command", "range"});
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
