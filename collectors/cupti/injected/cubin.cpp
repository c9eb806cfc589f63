#include "collectors/cupti/injected/cubin.hpp"

#include <elf.h>

#include <algorithm>

namespace perfcheck::trace {
namespace {

std::string_view get_bytes(std::string_view image, std::size_t offset, std::size_t size) {
  return image.substr(std::min(offset, image.size()), size);
}

/// Bytes beyond the end of `image` read as zero.
template <typename Struct>
Struct read_struct(std::string_view image, std::size_t offset) {
  Struct value{};
  get_bytes(image, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

// A cubin can be 100 MB, so only its string tables are searched.
bool uses_dynamic_parallelism(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) return false;
  const auto header = read_struct<Elf64_Ehdr>(cubin, 0);
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read_struct<Elf64_Shdr>(cubin, header.e_shoff + (i * header.e_shentsize));
    if (section.sh_type != SHT_STRTAB) continue;
    const std::string_view names = get_bytes(cubin, section.sh_offset, section.sh_size);
    if (names.contains("cnpv2LaunchDevice") || names.contains("cnpLaunchDevice")) return true;
  }
  return false;
}

}  // namespace perfcheck::trace
