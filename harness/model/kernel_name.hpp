#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace perfcheck {

/// Returns the name by which the kernel `symbol` is stored, matched and shown, such as `gemm<float,
/// 32>(const T1 *)`.
///
/// The name is demangled, without the return type, casts on template arguments, or the hashes that
/// nvcc derives from the source file. An unmangled `symbol` is returned unchanged.
[[nodiscard]] std::string normalize_kernel_name(const std::string& symbol);

/// Returns the kernel name `name` without its parameter list.
[[nodiscard]] std::string_view strip_parameters(std::string_view name);

/// Returns the unqualified function name in `name`: `gemm` for `cutlass::gemm<float>(Params)`.
[[nodiscard]] std::string_view get_function_name(std::string_view name);

/// Returns true if the glob `pattern` matches `name`, with or without its parameter list.
[[nodiscard]] bool matches_kernel(const std::string& pattern, const std::string& name);

/// Returns true for an NCCL collective, whose duration is mostly the wait for the slowest rank.
[[nodiscard]] constexpr bool is_collective(std::string_view symbol_or_name) {
  std::string_view name = symbol_or_name;
  if (name.starts_with("_Z")) {
    name.remove_prefix(std::min(name.size(), name.find_first_not_of("0123456789", 2)));
  }
  return name.starts_with("nccl");
}

}  // namespace perfcheck
