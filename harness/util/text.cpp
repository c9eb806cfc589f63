#include "harness/util/text.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/hash2/sha2.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstring>

namespace perfcheck {

std::size_t find_substring(std::string_view text, std::string_view substring) {
  const void* found = memmem(text.data(), text.size(), substring.data(), substring.size());
  return found != nullptr ? static_cast<std::size_t>(static_cast<const char*>(found) - text.data())
                          : std::string_view::npos;
}

std::string to_utf8(std::string_view bytes) {
  return boost::nowide::utf::convert_string<char>(bytes.begin(), bytes.end());
}

std::size_t count_characters(std::string_view text) {
  return boost::nowide::utf::convert_string<char32_t>(text.begin(), text.end()).size();
}

std::string truncate_middle(std::string_view text, std::size_t max_length) {
  max_length = std::max<std::size_t>(max_length, 1);
  if (text.size() <= max_length || count_characters(text) <= max_length) return std::string(text);
  auto characters = boost::nowide::utf::convert_string<char32_t>(text.begin(), text.end());
  const std::size_t suffix_length = max_length / 3;
  characters.replace(max_length - suffix_length - 1, characters.size() - max_length + 1, U"…");
  return boost::nowide::utf::convert_string<char>(characters.data(),
                                                  characters.data() + characters.size());
}

std::string compute_digest(std::span<const std::string> parts) {
  boost::hash2::sha2_256 hash;
  for (const std::string& part : parts) hash.update(part.c_str(), part.size() + 1);
  return to_string(hash.result()).substr(0, 16);
}

bool matches_glob(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string replace_directory(std::string text, std::string_view directory,
                              std::string_view replacement) {
  directory = directory.substr(0, directory.find_last_not_of('/') + 1);
  const auto is_name_part = [&](std::size_t index) {
    return index < text.size() && (std::isalnum(static_cast<unsigned char>(text[index])) != 0 ||
                                   text[index] == '_' || text[index] == '-');
  };
  for (auto index = text.find(directory); !directory.empty() && index != std::string::npos;
       index = text.find(directory, index + 1)) {
    if (!is_name_part(index - 1) && !is_name_part(index + directory.size())) {
      text.replace(index, directory.size(), replacement);
    }
  }
  return text;
}

std::string quote_for_shell(const std::string& argument) {
  const bool is_literal = std::ranges::all_of(argument, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("._-/=:,", c) != nullptr;
  });
  return is_literal && !argument.empty()
             ? argument
             : "'" + boost::replace_all_copy(argument, "'", "'\\''") + "'";
}

}  // namespace perfcheck
