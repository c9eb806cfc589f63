// The cached checkouts of the base.

#include "tests/support/project.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// A project whose source.txt is in a nested submodule. HEAD makes `gemm` 2.5% slower.
struct SubmoduleProject : BuiltProject {
  SubmoduleProject() {
    run_shell(R"(git config --global protocol.file.allow always
      git init -q ../kernels; cp source.txt ../kernels
      git -C ../kernels add .; git -C ../kernels commit -qm first
      git init -q ../library; cd ../library
      git submodule -q add file://$PWD/../kernels kernels; git commit -qm first
      cd ../project; git submodule -q add file://$PWD/../library library
      git submodule -q update --init --recursive)");
    edit_file("perfcheck.toml", "cp source.txt", "cp library/kernels/source.txt");
    run_shell("echo >> " + std::string(baseline_path));
    commit_all();
    write_file("../kernels/source.txt", make_gemm_script(410));
    run_shell(R"(git -C ../kernels commit -qam slower
      git -C ../library submodule -q update --remote; git -C ../library commit -qam bump
      git submodule -q update --remote; git -C library submodule -q update; git commit -qam bump)");
  }
};

TEST_CASE("the base checkout has its submodules at the commits that the base records") {
  const SubmoduleProject project;
  check_item_regressed(project.run_perfcheck({"-f", "json"}), "gemm", 1.025);
  CHECK(project.run_program({"git", "status", "--porcelain"}).out.empty());
}

TEST_CASE("a commit that a shallow submodule lacks is fetched into the base's checkout") {
  const SubmoduleProject project;
  project.run_shell("git clone -q --recurse-submodules --shallow-submodules file://$PWD ../clone");
  project.run_shell("mv ../kernels ../kernels-moved");
  const ProcessResult failed_fetch = project.run_perfcheck({"-c", "../clone"});
  CHECK(failed_fetch.exit_code == 3);
  CHECK_THAT(failed_fetch.out,
             has_diagnostic("base.submodule_fetch_failed", {{"submodule", "kernels"}}));

  project.run_shell("mv ../kernels-moved ../kernels");
  CHECK(project.run_perfcheck({"-c", "../clone"}).exit_code == 1);
  CHECK(
      project.run_program({"git", "-C", "../clone/library", "rev-list", "--all", "--count"}).out ==
      "1\n");
}

TEST_CASE(
    "the base checkout supports a suite in a subdirectory of a linked worktree, tags and LFS "
    "files") {
  const BuiltProject project;
  const std::string object_id(64, 'a');
  project.write_file("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:" +
                                      object_id + "\nsize 7\n");
  project.write_file(".git/lfs/objects/aa/aa/" + object_id, "weights");
  project.edit_file("perfcheck.toml", "pwd >>",
                    "git describe --tags > ~/version; cp ../model.bin ~; pwd >>");
  project.run_shell("mkdir perf; git mv perfcheck.toml source.txt baselines perf");
  project.commit_all();
  project.run_shell(
      "git tag -a v1 -m v1; git worktree add -q ../linked -b work; cd ../linked; git commit -q "
      "--allow-empty -m more");
  project.write_file("../linked/perf/source.txt", make_gemm_script(410));

  CHECK(project.run_perfcheck({"-c", "../linked/perf"}).exit_code == 1);
  CHECK(project.read_text("../home/version") == "v1\n");
  CHECK(project.read_text("../home/model.bin") == "weights");
}

TEST_CASE("evicting old base checkouts preserves the shared data that they link to") {
  const BuiltProject project({}, "share = ['data']");
  project.run_shell("mkdir data; echo kept > data/file; echo data >> .gitignore");
  for (int i = 0; i < 6; ++i) {
    project.commit_all();
    REQUIRE(project.run_perfcheck({"--base", "HEAD"}).exit_code == 0);
  }
  CHECK(project.run_program({"sh", "-c", "cat .perfcheck/base/*/data/file"}).out ==
        "kept\nkept\nkept\nkept\n");
}

TEST_CASE("an interrupted base build is not cached as complete") {
  BuiltProject project;
  project.edit_file(
      "perfcheck.toml", "app.txt'",
      "app.txt; case $PWD$STOP in *base*now) : > app.txt; kill $PERFCHECK_TEST_PID; sleep "
      "60;; esac'");
  project.commit_all();
  project.env["STOP"] = "now";
  CHECK(project.run_perfcheck({"--base", "HEAD"}).exit_code == -15);

  project.env["STOP"] = "";
  CHECK_THAT(project.run_perfcheck({"--base", "HEAD"}).out,
             has_diagnostic("judge.base_build_used"));
  CHECK(project.read_saved_verdict() == "passed");
}

TEST_CASE("two concurrent checks share one base build") {
  const BuiltProject project;
  project.set_gemm_duration(410);
  project.run_shell(R"(cp source.txt app.txt
    perfcheck --no-build > ../first & first=$!
    perfcheck --no-build > ../second || true
    wait $first || true)");

  CHECK_THAT(project.read_text("../first"), has_text("Regressed: gemm"));
  CHECK_THAT(project.read_text("../second"), has_text("Regressed: gemm"));
  CHECK(project.count_base_builds() == 1);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
