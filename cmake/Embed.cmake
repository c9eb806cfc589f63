# perfcheck_embed(FILE) makes the header "FILE.hpp", with the text of FILE as a constant in the
# namespace perfcheck::embedded. FILE is relative to the project's root.
function(perfcheck_embed file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  cmake_path(GET file FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${file}.hpp @ONLY CONTENT [[
#pragma once

namespace perfcheck::embedded {

inline constexpr const char* @name@ = R"embedded(@text@)embedded";

}  // namespace perfcheck::embedded
]])
endfunction()

# perfcheck_embed_directory(DIRECTORY EXTENSION) makes the header "DIRECTORY.EXTENSION.hpp", with an
# array of the directory's files that have that extension.
function(perfcheck_embed_directory directory extension)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${directory}/*.${extension})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    file(READ ${file} text)
    cmake_path(GET file STEM stem)
    string(APPEND entries "    {\"${stem}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  cmake_path(GET directory FILENAME name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${directory}.${extension}.hpp @ONLY CONTENT [[
#pragma once

#include <array>
#include <string_view>

namespace perfcheck::embedded {

struct File {
  std::string_view stem;
  std::string_view text;
};

inline constexpr auto @name@ = std::to_array<File>({
@entries@});

}  // namespace perfcheck::embedded
]])
endfunction()
