cmake_minimum_required(VERSION 4.4)
project(perfcheck VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "GCC 16 is required; found ${CMAKE_CXX_COMPILER_VERSION}. Use `ci/pixi run build`.")
endif()

# GCC 16 still marks C++26 as experimental, and clang-tidy 22 rejects its contracts and reflection.
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

option(BUILD_TESTING "Build the tests and benchmarks" ON)
set(PERFCHECK_CUPTI_12 "" CACHE FILEPATH "A libcupti.so.12 to fall back on, and to test with")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Embed)
include(Targets)
find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS json)
find_package(CLI11 REQUIRED)
find_package(CudaParts REQUIRED)
find_package(CURL 7.83 REQUIRED)
find_package(fmt REQUIRED)
find_package(Iconv REQUIRED)
find_package(libgit2 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(zlib-ng REQUIRED)
find_package(zstd REQUIRED)

# The injected library links static libraries, and a precompiled header needs one PIC mode for all.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    -Wno-subobject-linkage  # Unity builds make every source look like a header.
                    -fPIC -fno-semantic-interposition -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
include_directories(${PROJECT_BINARY_DIR}/generated)

# The program finds its helper executables at ../lib/perfcheck.
set(PERFCHECK_BIN ${PROJECT_BINARY_DIR}/bin)
set(PERFCHECK_LIB ${PROJECT_BINARY_DIR}/lib/perfcheck)

# -O3 doubles the build time of a library, so only those marked HOT get it.
perfcheck_add_precompiled_header(precompiled_default cmake/precompiled.hpp -Og)
perfcheck_add_precompiled_header(precompiled_hot cmake/precompiled.hpp -O3)
add_subdirectory(harness)
include(Install)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
