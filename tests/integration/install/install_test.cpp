#include "tests/support/ci_platform.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("the `cmake --install` tree is relocatable and works as the action's bundle") {
  HostedProject project;
  project.move_to_origin();
  project.fetch_and_check_out(project.test_merge_id);
  project.run_shell("cmake --install '" + build_directory + "' --prefix ../perfcheck");
  project.run_shell("tar cf ../bundle.tar -C .. perfcheck && mv ../perfcheck '../moved here'");
  CHECK(
      project
          .run_program({source_directory + "/tests/install/try", "../moved here", build_directory})
          .exit_code == 0);

  // If the job ran the perfcheck on PATH instead of the bundle, it would exit with 9.
  project.write_file("../home/perfcheck", "#!/bin/sh\nexit 9\n");
  project.run_shell("chmod +x ../home/perfcheck");
  project.env["PATH"].insert(0, project.get_path("../home").native() + ":");
  set_github_environment(project);
  CHECK(
      run_with_api_server(project, {"python3", source_directory + "/tests/fakes/ci/job_runner.py",
                                    "github", "container.yml", "perfcheck", "bundle=../bundle.tar"})
          .exit_code == 1);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
