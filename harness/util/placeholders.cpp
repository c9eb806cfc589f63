#include "harness/util/placeholders.hpp"

namespace perfcheck {

std::string expand_placeholders(std::string_view text,
                                const std::map<std::string, std::string>& values) {
  std::string result;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] == '{' && (index == 0 || text[index - 1] != '$')) {
      const std::size_t end = text.find_first_of("{}", index + 1);
      if (end != std::string_view::npos && text[end] == '}') {
        if (const auto value = values.find(std::string(text.substr(index + 1, end - index - 1)));
            value != values.end()) {
          result += value->second;
          index = end;
          continue;
        }
      }
    }
    result += text[index];
  }
  return result;
}

bool contains_placeholder(std::string_view text, const std::string& name) {
  return expand_placeholders(text, {{name, ""}}).size() != text.size();
}

}  // namespace perfcheck
