#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace perfcheck {

/// The parts of a kernel name that do not depend on the demangler or on the build.
///
/// It omits return types, whitespace, casts, anonymous and versioned namespaces, and the function
/// parameters of a template, which demanglers print differently and its template arguments imply.
struct NormalizedName {
  /// Each token is followed by a space. Equal for kernels that differ only in `ordinals`.
  std::string tokens;
  std::vector<std::uint64_t> ordinals;  ///< Line numbers, lambda numbers and generated suffixes.
  /// `tokens` without namespaces and parameters, which ncu may omit.
  std::string unqualified;
  std::string function;  ///< The unqualified function name.
};

/// Returns the normalized form of `kernel_name`. Results are cached until the thread
/// exits, because every round of a check needs them again.
[[nodiscard]] const NormalizedName& get_normalized_name(const std::string& kernel_name);

}  // namespace perfcheck
