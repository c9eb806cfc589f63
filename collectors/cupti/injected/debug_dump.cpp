#include "collectors/cupti/injected/debug_dump.hpp"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>

#include "collectors/cupti/injected/settings.hpp"

namespace perfcheck::trace {
namespace {

constexpr std::size_t max_dump_bytes = std::size_t{4} << 20U;

const std::string& get_dump_directory() {
  static const auto* const directory = new std::string(get_environment_variable("PERFCHECK_KEEP"));
  return *directory;
}

}  // namespace

void write_debug_dump(std::string_view label, std::span<const std::uint8_t> bytes) {
  static std::atomic<std::size_t> written_bytes = 0;
  static std::atomic<int> dump_count = 0;
  if (get_dump_directory().empty() || bytes.empty()) return;
  if (written_bytes.fetch_add(bytes.size()) + bytes.size() > max_dump_bytes) return;
  const std::string prefix = std::to_string(getpid()) + "-" + std::to_string(++dump_count) + "-";
  std::ofstream(get_dump_directory() + "/" + prefix + std::string(label), std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes.data()),
             static_cast<std::streamsize>(bytes.size()));
}

}  // namespace perfcheck::trace
