#include "tests/support/sandbox.hpp"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <stdexcept>

#include "harness/process/command.hpp"
#include "tests/support/paths.hpp"

namespace perfcheck::test {
namespace fs = std::filesystem;

json::value ProcessResult::parse_output() const {
  INFO(err);
  REQUIRE(out.starts_with('{'));
  return parse_json(out, "standard output");
}

json::object ProcessResult::get_item(std::string_view name) const {
  const json::value document = parse_output();
  for (const json::value& entry : document.at_pointer("/workloads/0/items").as_array()) {
    if (entry.at("name").as_string() == name) return entry.as_object();
  }
  throw std::runtime_error(fmt::format("no item named {} in {}", name, out));
}

Strings ProcessResult::get_item_names() const {
  const json::value document = parse_output();
  Strings names;
  for (const json::value& entry : document.at_pointer("/workloads/0/items").as_array()) {
    names.emplace_back(entry.at("name").as_string());
  }
  std::ranges::sort(names);
  return names;
}

double get_number_at(const json::value& tree, std::string_view pointer) {
  return tree.at_pointer(pointer).to_number<double>();
}

bool uses_real_gpu() { return std::getenv("PERFCHECK_TEST_REAL_GPU") != nullptr; }

Sandbox::Sandbox() {
  for (const char* name : {"project", "tmp", "locks", "home"})
    fs::create_directory(directory_.get_path() / name);
  const char* inherited_path = std::getenv("PATH");
  env = {{"TMPDIR", directory_.get_path() / "tmp"},
         {"PATH", fmt::format("{0}/bin:{0}/tests:{1}", build_directory,
                              inherited_path != nullptr ? inherited_path : "")},
         {"GIT_CONFIG_NOSYSTEM", "1"}};
  if (!uses_real_gpu()) {
    env.insert(
        {{"HOME", directory_.get_path() / "home"},
         {"PERFCHECK_LOCK_DIR", directory_.get_path() / "locks"},
         {"PERFCHECK_CUPTI", ""},
         {"FAKE_NVML", directory_.get_path() / "nvml"},
         {"FAKE_LOG", directory_.get_path() / "replayed"},
         {"CUDA_VISIBLE_DEVICES", "0,1,2,3"},
         {"LD_LIBRARY_PATH", fmt::format("{0}/driver:{0}/cupti12:{0}/cupti13", fakes_directory)}});
  }
}

fs::path Sandbox::get_path(const fs::path& file) const {
  const fs::path project = fs::canonical(directory_.get_path()) / "project";
  return file.empty() ? project : project / file;
}

void Sandbox::write_file(const fs::path& file, std::string_view content) const {
  write_file_atomically(get_path(file), content);
}

std::string Sandbox::read_text(const fs::path& file) const { return read_file(get_path(file)); }

void Sandbox::edit_file(const fs::path& file, const std::string& from,
                        const std::string& to) const {
  std::string content = read_text(file);
  REQUIRE(content.contains(from));
  write_file(file, content.replace(content.find(from), from.size(), to));
}

bool Sandbox::has_file(const fs::path& file) const { return fs::exists(get_path(file)); }

std::string Sandbox::take_replay_log() const {
  std::string log = read_file_if_present(get_path("../replayed")).value_or("");
  write_file("../replayed", "");
  return log;
}

bool Sandbox::has_temporary_files() const { return !fs::is_empty(get_path("../tmp")); }

ProcessResult Sandbox::run_program(const Strings& command) const {
  Strings words{"sh", "-c",
                R"(export PERFCHECK_TEST_PID=$$; ulimit -c 0; exec "$@" >../out 2>../err)", "sh"};
  words.insert(words.end(), command.begin(), command.end());
  const CommandResult outcome = run_command(
      {.arguments = words, .directory = get_path(), .env = env, .timeout = std::chrono::minutes(8)},
      {});
  REQUIRE_FALSE(outcome.is_timed_out);
  REQUIRE_FALSE(outcome.had_orphans);
  ProcessResult finished{outcome.signal != 0 ? -outcome.signal : outcome.exit_status,
                         read_text("../out"), read_text("../err")};
  UNSCOPED_INFO(finished.out.substr(0, 3000) << finished.err);
  return finished;
}

ProcessResult Sandbox::run_perfcheck(Strings arguments) const {
  arguments.insert(arguments.begin(), "perfcheck");
  return run_program(arguments);
}

void Sandbox::run_shell(const std::string& line) const {
  REQUIRE(run_program({"bash", "-ec", line}).exit_code == 0);
}

void Sandbox::commit_all() const {
  run_shell(
      "git init -q -b main && git add -A && "
      "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m change");
}

ProcessResult Sandbox::profile_script(std::string_view script, Strings options) const {
  write_file("app.txt", script);
  if (std::ranges::count(options, "--counters") == 0)
    options.insert(options.end(), {"--counters", "none"});
  options.insert(options.begin(), {"profile", "--format", "json"});
  options.insert(options.end(), {"--", "scripted", "app.txt"});
  return run_perfcheck(options);
}

void Sandbox::declare_app(std::string_view script, std::string_view more) const {
  write_file("app.txt", script);
  write_file(
      "perfcheck.toml",
      fmt::format("[[workload]]\nname = \"app\"\ncommand = [\"scripted\", \"app.txt\"]\n{}\n",
                  more));
}

}  // namespace perfcheck::test
