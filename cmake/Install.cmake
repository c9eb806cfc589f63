# What `cmake --install` writes. docs/install.md has the layout.
include(CMakePackageConfigHelpers)

option(PERFCHECK_SELF_CONTAINED
  "Install copies of CUPTI and of the libraries that are not the system's" ON)

set(helper_directory lib/perfcheck)
install(TARGETS perfcheck DESTINATION bin)
get_property(helpers GLOBAL PROPERTY PERFCHECK_HELPERS)
install(TARGETS ${helpers} DESTINATION ${helper_directory})
install(FILES README.md DESTINATION share/doc/perfcheck)
install(DIRECTORY docs configs DESTINATION share/doc/perfcheck
  PATTERN .perfcheck EXCLUDE PATTERN build EXCLUDE)
install(DIRECTORY ci/github ci/gitlab ci/hooks DESTINATION share/doc/perfcheck/ci)  # The manual links to them.
install(PROGRAMS ci/hooks/pre-commit DESTINATION share/perfcheck/hooks)

install(DIRECTORY include/ DESTINATION include)
write_basic_package_version_file(perfcheckConfigVersion.cmake
  COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/perfcheckConfig.cmake ${PROJECT_BINARY_DIR}/perfcheckConfigVersion.cmake
  DESTINATION share/cmake/perfcheck)

if(NOT PERFCHECK_SELF_CONTAINED)
  return()
endif()

# Each CUPTI keeps the libraries of its own release beside it.
function(install_cupti major library)
  file(REAL_PATH ${library} real)
  cmake_path(GET real PARENT_PATH directory)
  set(name libcupti.so.${major})
  install(PROGRAMS ${real} DESTINATION ${helper_directory}/cupti${major} RENAME ${name})
  install(PROGRAMS ${directory}/libnvperf_host.so ${directory}/libnvperf_target.so
    DESTINATION ${helper_directory}/cupti${major} OPTIONAL)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
  file(CREATE_LINK cupti${major}/${name} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/links/${name} DESTINATION ${helper_directory})
endfunction()

install_cupti(13 ${CudaParts_CUPTI})
if(PERFCHECK_CUPTI_12)
  install_cupti(12 ${PERFCHECK_CUPTI_12})
endif()

install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND [[${CMAKE_COMMAND}]] -E env [[PATCHELF=${PATCHELF}]] [[STRIP=${CMAKE_STRIP}]]
          [[${PROJECT_SOURCE_DIR}/ci/add-libraries]] [[$<TARGET_FILE:perfcheck>]]
          \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/perfcheck\")")
