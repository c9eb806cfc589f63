#include <CLI/CLI.hpp>

#include "harness/cli/common_options.hpp"
#include "harness/cli/printing.hpp"
#include "harness/results/merge.hpp"
#include "harness/results/publish.hpp"

namespace perfcheck {
namespace {

void add_result_operands(CLI::App& app, std::vector<std::string>& operands) {
  add_operands(app, operands, "RESULT", "JSON results; by default that of the last check");
}

class ReportSubcommand : public Subcommand {
 public:
  void add_options(CLI::App& app, GlobalOptions& global) override {
    add_result_operands(app, operands);
    app.add_flag("--sweep", options_.is_whole_sweep,
                 "Expect every workload on every [[gpu]] of the suite");
    add_config_option(app, global);
    add_render_options(app, render_);
    add_strict_option(app, is_strict_);
  }

  ExitCode run(const GlobalOptions& global, Console& console) override {
    options_.config = global.config;
    options_.files = operands;
    return print_comparison(console, merge_results(options_), render_, is_strict_);
  }

 private:
  MergeOptions options_;
  RenderOptions render_;
  bool is_strict_ = false;
};

class PublishSubcommand : public Subcommand {
 public:
  void add_options(CLI::App& app, GlobalOptions& /*global*/) override {
    add_result_operands(app, operands);
    app.add_option("--name", options_.comment_name,
                   "Keep a comment apart from other jobs', by name");
    app.add_option("--request", options_.pull_request,
                   "The pull request to comment on; by default the job's")
        ->check(CLI::PositiveNumber)
        ->option_text("NUMBER");
    app.add_flag("--no-comment", options_.skips_comment,
                 "Write only the summary, annotations and outputs");
    add_strict_option(app, options_.is_strict);
  }

  ExitCode run(const GlobalOptions& global, Console& console) override {
    options_.config = global.config;
    options_.files = operands;
    return publish_results(options_, console, [&](std::string_view text) { console.print(text); });
  }

 private:
  PublishOptions options_;
};

}  // namespace

std::vector<SubcommandEntry> make_result_commands() {
  std::vector<SubcommandEntry> entries;
  entries.emplace_back("report", "Render or merge saved results",
                       std::make_unique<ReportSubcommand>());
  entries.emplace_back("publish", "Post saved results to GitHub or GitLab",
                       std::make_unique<PublishSubcommand>());
  return entries;
}

}  // namespace perfcheck
