# One library for each directory, in dependency order.

perfcheck_add_library(util HOT)
perfcheck_add_library(model HOT DEPENDS perfcheck_util LINKS Cuda::demangler)
perfcheck_add_library(serialization HOT DEPENDS perfcheck_model
  LINKS Boost::json tomlplusplus::tomlplusplus)
perfcheck_add_library(process EXCLUDE supervisor/main.cpp DEPENDS perfcheck_util LINKS Threads::Threads)
add_executable(perfcheck-supervisor process/supervisor/main.cpp)
target_link_libraries(perfcheck-supervisor PRIVATE $<COMPILE_ONLY:perfcheck_process>)
perfcheck_configure_helper(perfcheck-supervisor)

add_subdirectory(../collectors ../collectors)

perfcheck_add_library(git DEPENDS perfcheck_model perfcheck_process LINKS libgit2::libgit2package)
perfcheck_add_library(store HOT DEPENDS perfcheck_git perfcheck_serialization)
perfcheck_add_library(judge HOT DEPENDS perfcheck_model)
perfcheck_add_library(measurement DEPENDS perfcheck_judge)
perfcheck_add_library(rules HOT DEPENDS perfcheck_model)
perfcheck_add_library(config DEPENDS perfcheck_rules perfcheck_serialization LINKS tomlplusplus::tomlplusplus)
perfcheck_embed(configs/rules.toml)
perfcheck_add_library(report DEPENDS perfcheck_serialization)
perfcheck_embed(harness/report/page.css)
perfcheck_embed(harness/report/page.js)
perfcheck_add_library(ci_provider DEPENDS perfcheck_process perfcheck_report LINKS CURL::libcurl)
perfcheck_add_library(base DEPENDS
  perfcheck_ci_provider perfcheck_config perfcheck_measurement perfcheck_runner perfcheck_store)
perfcheck_add_library(history HOT DEPENDS perfcheck_base)
perfcheck_add_library(sweep DEPENDS perfcheck_history)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(perfcheck ${cli_sources})
target_include_directories(perfcheck PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(perfcheck PRIVATE perfcheck_sweep fmt::fmt CLI11::CLI11)
target_compile_definitions(perfcheck PRIVATE PERFCHECK_VERSION="${PROJECT_VERSION}")
perfcheck_use_precompiled_header(perfcheck precompiled_default)
set_target_properties(perfcheck PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PERFCHECK_BIN} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
get_property(helpers GLOBAL PROPERTY PERFCHECK_HELPERS)
add_dependencies(perfcheck ${helpers})
