#include "harness/model/machine.hpp"

#include <boost/algorithm/string.hpp>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

namespace perfcheck {
namespace {

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

std::string make_slug(std::string_view model) {
  constexpr auto ignored_words =
      std::to_array<std::string_view>({"", "nvidia", "tesla", "r", "tm", "cpu", "processor"});
  std::vector<std::string> words;
  boost::split(words, boost::to_lower_copy(std::string(model)),
               [](char c) { return !is_alphanumeric(c) && c != '.' && c != '+'; });
  std::erase_if(
      words, [&](const std::string& word) { return std::ranges::contains(ignored_words, word); });
  return words.empty() ? "unknown" : fmt::to_string(fmt::join(words, "-"));
}

}  // namespace

std::string make_gpu_key(std::string_view model) { return make_slug(model); }

std::string make_cpu_key(std::string_view model) { return "cpu-" + make_slug(model); }

bool is_safe_file_name(std::string_view name) {
  constexpr std::size_t max_length = 200;
  constexpr std::string_view punctuation = "._-+=,@%";
  return !name.empty() && name.size() <= max_length && is_alphanumeric(name.front()) &&
         std::ranges::all_of(name,
                             [&](char c) { return is_alphanumeric(c) || punctuation.contains(c); });
}

}  // namespace perfcheck
