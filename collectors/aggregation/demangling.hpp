#pragma once

#include <string>
#include <utility>
#include <vector>

#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// Returns the kernel name of each of `symbols`. A mangled symbol can repeat and nest its own
/// components, so 300 bytes can expand to a terabyte. Throws an input error that names `origin` if
/// demangling exceeds a CPU timeout proportional to the total length of `symbols`.
[[nodiscard]] std::vector<std::string> demangle_symbols(std::vector<std::string> symbols,
                                                        const ArgumentValue& origin);

/// Demangles the mapped values of `names` in place, as `demangle_symbols` does.
template <typename Map>
void demangle_map_values(Map& names, const ArgumentValue& origin) {
  std::vector<std::string> symbols;
  symbols.reserve(names.size());
  for (auto& entry : names) symbols.push_back(std::move(entry.second));
  std::vector<std::string> demangled = demangle_symbols(std::move(symbols), origin);
  for (auto name = demangled.begin(); auto& entry : names) entry.second = std::move(*name++);
}

}  // namespace perfcheck
