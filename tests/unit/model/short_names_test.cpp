#include "harness/model/short_names.hpp"

#include <set>

#include "harness/util/text.hpp"
#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using Names = std::vector<std::string>;

Names shorten_names(const Names& names) {
  Comparison comparison{.workloads = {{}}};
  for (const std::string& name : names)
    comparison.workloads[0].items.push_back({.candidate = Item{.name = name}});
  const ShortNames short_names(comparison);
  Names results;
  for (const ItemComparison& entry : comparison.workloads[0].items)
    results.emplace_back(short_names[entry.get_item()]);
  return results;
}

std::string make_long_name(const std::string& width, const std::string& functor) {
  std::string filler;
  for (int i = 0; i < 40; ++i) filler += "at::Tile<float, 128>, ";
  return "at::native::each<" + filler + width + ", " + filler + functor + "<float>, " + filler +
         "int>(T1)";
}

TEST_CASE("a shortened template name keeps the arguments that distinguish it") {
  CHECK(shorten_names({make_long_name("4", "Add"), make_long_name("4", "Mul"),
                       make_long_name("2", "Add"), "fill<int>(T1)"}) ==
        Names{"each<…4…Add…>", "each<…4…Mul…>", "each<…2…>", "fill<int>"});
}

TEST_CASE("shortened overloads are distinguished by their parameters") {
  CHECK(shorten_names({"k(int, float *)", "k(int, double *)"}) ==
        Names{"k(…float…)", "k(…double…)"});
}

TEST_CASE("shortened names are unique and at most 81 characters long") {
  const std::string stem(300, 'x');
  const Names results = shorten_names(
      {stem + "1" + stem, stem + "2" + stem, "k(int *)", "k(int **)", make_long_name("4", "Add")});

  CHECK(std::set(results.begin(), results.end()).size() == results.size());
  for (const std::string& name : results) CHECK(count_characters(name) <= 81);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
