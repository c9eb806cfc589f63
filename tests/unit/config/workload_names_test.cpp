#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "collectors/runner/registry.hpp"
#include "harness/config/suite.hpp"
#include "harness/serialization/json.hpp"
#include "harness/store/baselines.hpp"
#include "harness/sweep/task.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/random_source.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

bool is_two_levels_below(const std::filesystem::path& file,
                         const std::filesystem::path& directory) {
  return file == file.lexically_normal() && file.parent_path().parent_path() == directory &&
         !file.native().contains('\0');
}

TEST_CASE("a random workload name is rejected or maps to paths inside the output directories") {
  const std::vector<std::string> fragments{
      "..", ".", "/", "a", "7", "{v}", "\\", "~", "%2F", "\n", std::string(1, '\0')};
  RandomSource random(1);
  const auto generate_name = [&] {
    std::string name = random.draw_one_in(2) ? "w" : "";
    for (unsigned count = random.draw_index(4); count > 0; --count)
      name += random.draw_element(fragments);
    return json::serialize(json::value(name));
  };
  int accepted_count = 0;
  int rejected_count = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::string text = fmt::format(
        "[[workload]]\nname = {}\nformer_names = [{}]\ncommand = ['{{v}}']\nmatrix.v = [{}]\n",
        generate_name(), generate_name(), generate_name());
    CAPTURE(text);
    Suite suite;
    const CaughtError error = catch_error(
        [&] { suite = parse_suite(text, "/p/perfcheck.toml", get_workload_collectors()); });
    if (error.exit_code != 0) {
      CHECK(error.exit_code == 2);
      ++rejected_count;
      continue;
    }
    ++accepted_count;
    for (const std::string& name : get_baseline_names(suite.workloads.front())) {
      CHECK(is_two_levels_below(get_baseline_path(suite.baseline_directory, "h100", name),
                                "/p/baselines"));
      CHECK(is_two_levels_below(get_result_file("/p/.perfcheck", name, "h100"), "/p/.perfcheck"));
    }
  }
  CHECK(accepted_count > 100);
  CHECK(rejected_count > 100);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
