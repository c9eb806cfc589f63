#pragma once

#include <string_view>

namespace perfcheck::trace {

/// Returns true if the ELF image `cubin` links the device runtime's kernel launch function, which
/// the device linker retains only if a kernel calls it. Returns false if `cubin` is not an ELF
/// image.
[[nodiscard]] bool uses_dynamic_parallelism(std::string_view cubin);

}  // namespace perfcheck::trace
