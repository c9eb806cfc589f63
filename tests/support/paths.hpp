#pragma once

#include <filesystem>
#include <string>

namespace perfcheck::test {

inline const std::string source_directory = PERFCHECK_SOURCE;
/// Or the root of an unpacked bundle, which has the same layout.
inline const std::string build_directory =
    std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
inline const std::string fakes_directory = build_directory + "/tests/fakes";
inline const std::string real_cupti_12 = build_directory + "/lib/perfcheck/libcupti.so.12";
inline const std::string real_cupti_13 = build_directory + "/lib/perfcheck/libcupti.so.13";

}  // namespace perfcheck::test
