// Writing baselines to the working tree, and reading them from git revisions.

#include "harness/store/baselines.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("a failed atomic write keeps the destination and leaves no temporary file") {
  const Sandbox sandbox;
  sandbox.declare_app("launch k 5 100");
  sandbox.run_perfcheck({"record"});
  sandbox.run_shell(
      "mv baselines/*/app.toml old; mkdir -p baselines/h100-80gb-hbm3/app.toml/existing");

  CHECK_THAT(catch_error([&] {
               write_file_atomically(sandbox.get_path("baselines/h100-80gb-hbm3/app.toml"), "new");
             }),
             has_diagnostic("file.unwritable"));
  CHECK(sandbox.run_program({"find", "baselines", "-mindepth", "2"}).out ==
        "baselines/h100-80gb-hbm3/app.toml\nbaselines/h100-80gb-hbm3/app.toml/existing\n");
}

TEST_CASE("Revision reads files from git, regardless of the working tree") {
  const Sandbox sandbox;
  sandbox.write_file("suite/a.toml", "first");
  sandbox.commit_all();
  sandbox.write_file("suite/a.toml", "second");
  sandbox.commit_all();
  sandbox.run_shell("git worktree add -q ../linked HEAD~ && rm suite/a.toml");

  CHECK(Revision(sandbox.get_path("suite"), "HEAD~").read_file(sandbox.get_path("suite/a.toml")) ==
        "first");
  CHECK(Revision(sandbox.get_path("../linked"), "main")
            .read_file(sandbox.get_path("../linked/suite/a.toml")) == "second");
  CHECK_FALSE(
      Revision(sandbox.get_path(), "main").read_file(sandbox.get_path("no/such.toml")).has_value());
  const CaughtError error =
      catch_error([&] { std::ignore = Revision(sandbox.get_path(), "mian").format_location("a"); });
  CHECK(error.exit_code == 2);
  CHECK_THAT(error, has_diagnostic("git.unknown_revision", {{"revision", "mian"}}));
  CHECK(get_head_commit(sandbox.get_path()) + "\n" ==
        sandbox.run_program({"git", "rev-parse", "HEAD"}).out);
}

TEST_CASE("an object missing from a partial clone is an error, not a missing baseline") {
  const Sandbox sandbox;
  sandbox.write_file("baselines/gpu/a.toml", "text");
  sandbox.commit_all();
  sandbox.run_shell(
      "git config uploadpack.allowFilter true && git clone -q --no-checkout --filter=" +
      std::string(GENERATE("blob:none", "tree:1")) + " file://$PWD ../clone");

  const Revision revision(sandbox.get_path("../clone"), "main");
  const auto read_baseline_text = [&] {
    return revision.read_file(sandbox.get_path("../clone/baselines/gpu/a.toml"));
  };

  sandbox.run_shell("mv .git ../unreachable");
  const CaughtError error = catch_error(read_baseline_text);
  CHECK(error.exit_code == 3);
  CHECK_THAT(error, has_diagnostic("git.file_unreadable",
                                   {{"revision", "main"}, {"path", "baselines/gpu/a.toml"}}));
  CHECK_THAT(format_message(error.diagnostic).hint,
             has_text("git cat-file -e " + revision.get_commit_id() + ":baselines/gpu/a.toml"));
  sandbox.run_shell("mv ../unreachable .git");
  CHECK(read_baseline_text() == "text");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
