# One library for each directory, in dependency order.

perfcheck_add_library(device HOT EXCLUDE list_devices.cpp probe.cpp
  DEPENDS perfcheck_model Cuda::headers LINKS ${CMAKE_DL_LIBS})
add_executable(perfcheck-devices device/list_devices.cpp)
add_executable(perfcheck-probe device/probe.cpp)
perfcheck_embed(collectors/device/probe.ptx)
foreach(helper perfcheck-devices perfcheck-probe)
  target_link_libraries(${helper} PRIVATE perfcheck_device)
  perfcheck_use_precompiled_header(${helper} precompiled_default)
  perfcheck_configure_helper(${helper})
endforeach()

perfcheck_add_library(aggregation HOT DEPENDS perfcheck_device LINKS Threads::Threads)
perfcheck_add_library(importers HOT BATCH_SIZE 11
  DEPENDS perfcheck_aggregation perfcheck_process perfcheck_serialization
  LINKS Iconv::Iconv SQLite3::SQLite3 zlib-ng::zlib zstd::libzstd_shared)
perfcheck_add_library(interface DEPENDS perfcheck_device perfcheck_process)

# perfcheck_register_collectors(TARGET NAME...) registers collectors that TARGET defines. For each
# NAME, it must define `const Collector& get_NAME_collector()`.
function(perfcheck_register_collectors target)
  set_property(GLOBAL APPEND PROPERTY PERFCHECK_COLLECTOR_TARGETS ${target})
  set_property(GLOBAL APPEND PROPERTY PERFCHECK_COLLECTORS ${ARGN})
endfunction()

# A directory with a CMakeLists.txt of its own holds collectors. They are added in order of name.
file(GLOB collector_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(collector_list IN LISTS collector_lists)
  cmake_path(GET collector_list PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()

get_property(collector_targets GLOBAL PROPERTY PERFCHECK_COLLECTOR_TARGETS)
get_property(collectors GLOBAL PROPERTY PERFCHECK_COLLECTORS)
list(TRANSFORM collectors REPLACE ".+" "const Collector& get_\\0_collector()" OUTPUT_VARIABLE declarations)
string(APPEND declarations ";")
list(TRANSFORM collectors REPLACE ".+" "&get_\\0_collector()" OUTPUT_VARIABLE calls)
list(JOIN calls ", " calls)
configure_file(runner/registry.cpp.in registry.cpp @ONLY)
perfcheck_add_library(runner DEPENDS ${collector_targets})
target_sources(perfcheck_runner PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp)
