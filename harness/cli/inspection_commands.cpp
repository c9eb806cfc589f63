#include <CLI/CLI.hpp>

#include <algorithm>

#include "harness/check/base_revision.hpp"
#include "harness/check/doctor.hpp"
#include "harness/check/selftest.hpp"
#include "harness/cli/common_options.hpp"
#include "harness/judge/judge.hpp"
#include "harness/report/doctor_report.hpp"

namespace perfcheck {
namespace {

class SelftestSubcommand : public Subcommand {
 public:
  void add_options(CLI::App& app, GlobalOptions& global) override {
    add_workload_operands(app, operands);
    add_render_options(app, render_);
    add_build_options(app, global, options_.skips_build);
  }

  ExitCode run(const GlobalOptions& global, Console& console) override {
    options_.config = global.config;
    options_.patterns = operands;
    const SelftestResult result = run_selftest(options_, console);
    render_.screen = console.get_screen();
    console.print(render_selftest(result.comparison, result.noisiest_items, render_));
    return get_exit_code(result.comparison, false);
  }

 private:
  SelftestOptions options_;
  RenderOptions render_;
};

class BaseSubcommand : public Subcommand {
 public:
  void add_options(CLI::App& app, GlobalOptions& global) override {
    add_workload_operands(app, operands);
    add_revision_options(app, options_.base);
    app.add_option("--gpu", options_.machine_key, "Use only this directory of baselines")
        ->type_name("KEY");
    add_config_option(app, global);
  }

  ExitCode run(const GlobalOptions& global, Console& console) override {
    options_.config = global.config;
    options_.patterns = operands;
    console.print(find_base_revision(options_, console) + "\n");
    return ExitCode::pass;
  }

 private:
  BaseRevisionOptions options_;
};

class DoctorSubcommand : public Subcommand {
 public:
  void add_options(CLI::App& app, GlobalOptions& global) override {
    add_operands(app, operands, "PROGRAM", "A command to try as well, after --");
    add_config_option(app, global);
  }

  ExitCode run(const GlobalOptions& global, Console& console) override {
    const std::vector<MachineFinding> findings =
        diagnose_machine({global.config, operands}, console);
    console.print(to_terminal(make_doctor_report(findings), console.get_screen()));
    return std::ranges::any_of(findings, &MachineFinding::is_blocking) ? ExitCode::unmeasured
                                                                       : ExitCode::pass;
  }
};

}  // namespace

std::vector<SubcommandEntry> make_inspection_commands() {
  std::vector<SubcommandEntry> entries;
  entries.emplace_back("selftest", "Check the suite against itself, and say how noisy it is",
                       std::make_unique<SelftestSubcommand>());
  entries.emplace_back("base", "Print the base revision", std::make_unique<BaseSubcommand>());
  entries.emplace_back("doctor", "Say what this machine can measure, and how to fix the rest",
                       std::make_unique<DoctorSubcommand>());
  return entries;
}

}  // namespace perfcheck
