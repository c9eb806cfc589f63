#include "harness/model/kernel_name.hpp"

#include <nv_decode.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <utility>

#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

// NVIDIA's demangler, unlike the C++ runtime's, handles the tags that nvcc adds to static kernels,
// and names longer than 1,024 characters, which are common in CUTLASS.
std::string demangle_symbol(const std::string& symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("__nv_")) return symbol;
  int status = 0;
  const std::unique_ptr<char, decltype(&std::free)> text(
      __cu_demangle(symbol.c_str(), nullptr, nullptr, &status), &std::free);
  return text && status == 0 ? text.get() : symbol;
}

constexpr auto cast_replacements = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"(int)", ""},
    {"(bool)0", "false"},
    {"(bool)1", "true"},
    {"(unsigned int)", ""},
    {"(long)", ""},
    {"(unsigned long)", ""},
    {"(long long)", ""},
    {"(unsigned long long)", ""},
});

std::string strip_casts(std::string_view name) {
  std::string result;
  result.reserve(name.size());
  while (!name.empty()) {
    if (name.front() == '(' && (result.ends_with('<') || result.ends_with(", "))) {
      const auto* const cast = std::ranges::find_if(
          cast_replacements, [&](const auto& entry) { return name.starts_with(entry.first); });
      if (cast != cast_replacements.end()) {
        result += cast->second;
        name.remove_prefix(cast->first.size());
        continue;
      }
    }
    const std::string_view segment = name.substr(0, name.find('(', 1));
    result += segment;
    name.remove_prefix(segment.size());
  }
  return result;
}

}  // namespace

std::string normalize_kernel_name(const std::string& symbol) {
  const std::string demangled = demangle_symbol(symbol);
  std::string_view name = demangled;
  if (constexpr std::string_view type = "void "; name.starts_with(type)) {
    name.remove_prefix(type.size());
  }
  return to_utf8(strip_casts(name));
}

bool matches_kernel(const std::string& pattern, const std::string& name) {
  return matches_glob(pattern, name) || matches_glob(pattern, std::string(strip_parameters(name)));
}

std::string_view get_function_name(std::string_view name) {
  name = strip_parameters(name);
  int depth = 0;
  for (std::size_t index = name.size(); name.ends_with('>') && index-- > 1;) {
    if (name[index] == '>') ++depth;
    if (name[index] == '<' && --depth == 0) name = name.substr(0, index);
  }
  return name.substr(name.find_last_of(": ") + 1);
}

std::string_view strip_parameters(std::string_view name) {
  if (!name.ends_with(')')) return name;
  int depth = 0;
  for (std::size_t index = name.size() - 1; index > 0; --index) {
    if (name[index] == ')') ++depth;
    if (name[index] == '(' && --depth == 0) return name.substr(0, index);
  }
  return name;
}

}  // namespace perfcheck
