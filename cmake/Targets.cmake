# The functions that declare perfcheck's targets.

# perfcheck_add_library(DIRECTORY [HOT] [BATCH_SIZE count] [EXCLUDE file...]
#                       [DEPENDS target...] [LINKS target...])
#
# Adds the static library of all sources under DIRECTORY, named after it: cupti/host gives
# perfcheck_cupti_host. HOT marks code whose time grows with the number of launches or items.
# The sources are compiled as one unit, or BATCH_SIZE at a time where that would take over 20 s.
#
# The source root is on no include path. A library exports a directory that holds only a link to
# its own sources, so it can include from itself and from DEPENDS and nothing else. DEPENDS must be
# declared first, which rules out cycles. LINKS are third-party libraries.
function(perfcheck_add_library directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "BATCH_SIZE" "EXCLUDE;DEPENDS;LINKS")
  if(NOT arg_BATCH_SIZE)
    set(arg_BATCH_SIZE 0)
  endif()
  cmake_path(ABSOLUTE_PATH directory NORMALIZE)
  string(REGEX REPLACE "/$" "" directory ${directory})
  cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE prefix)
  string(REGEX MATCH "/.*" name ${prefix})
  string(MAKE_C_IDENTIFIER perfcheck${name} target)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  list(TRANSFORM arg_EXCLUDE PREPEND ${directory}/)
  list(REMOVE_ITEM sources ${arg_EXCLUDE})
  set(header_target precompiled_default)
  if(arg_HOT)
    set(header_target precompiled_hot)
  endif()
  if(sources)
    set(scope PUBLIC)
    add_library(${target} STATIC ${sources})
    target_link_libraries(${target} PRIVATE ${arg_LINKS})
    perfcheck_use_precompiled_header(${target} ${header_target})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${arg_BATCH_SIZE})
  else()
    set(scope INTERFACE)
    add_library(${target} INTERFACE)
  endif()

  set(include_directory ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET prefix PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_directory}/${parent})
  file(CREATE_LINK ${directory} ${include_directory}/${prefix} SYMBOLIC)
  target_include_directories(${target} ${scope} ${include_directory})

  foreach(dependency IN LISTS arg_DEPENDS)
    if(NOT TARGET ${dependency})
      message(FATAL_ERROR "${target} depends on ${dependency}, which is not declared before it.")
    endif()
    target_link_libraries(${target} ${scope} ${dependency})
  endforeach()
endfunction()

# perfcheck_add_precompiled_header(TARGET HEADER OPTIMIZATION) precompiles HEADER. It is valid for
# one optimization level only, so the targets that use it get that level in a release build.
function(perfcheck_add_precompiled_header target header optimization)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_compile_options(${target} PUBLIC $<$<CONFIG:Release>:${optimization}>)
  target_link_libraries(${target} PUBLIC Boost::json fmt::fmt)
  target_precompile_headers(${target} PRIVATE ${header})
endfunction()

function(perfcheck_use_precompiled_header target header_target)
  target_link_libraries(${target} PRIVATE $<COMPILE_ONLY:${header_target}>)
  target_precompile_headers(${target} REUSE_FROM ${header_target})
endfunction()

# Makes TARGET a helper executable or library: it runs in a workload's environment, so it may need
# only the C library, and must not add this build's directories to the library search path.
find_program(PATCHELF patchelf REQUIRED)
function(perfcheck_configure_helper target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PERFCHECK_LIB} RUNTIME_OUTPUT_DIRECTORY ${PERFCHECK_LIB})
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND ${PATCHELF} --remove-rpath $<TARGET_FILE:${target}>)
  set_property(GLOBAL APPEND PROPERTY PERFCHECK_HELPERS ${target})
endfunction()
