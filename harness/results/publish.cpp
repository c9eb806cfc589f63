#include "harness/results/publish.hpp"

#include <optional>

#include "harness/ci_provider/comment.hpp"
#include "harness/ci_provider/workflow.hpp"
#include "harness/judge/judge.hpp"
#include "harness/report/messages.hpp"
#include "harness/report/verdict_report.hpp"
#include "harness/results/merge.hpp"

namespace perfcheck {
namespace {

/// Returns a diagnostic that says what was done.
Diagnostic post_comment(const CiJob& job, const Document& report, const std::string& comment_name,
                        ProgressSink& progress) {
  if (job.pull_request_number == 0 && !job.fork_head) return {"publish.no_pull_request"};
  if (get_api_token(job.provider).empty()) {
    throw job.provider == CiProvider::github ? make_measurement_error("publish.no_github_token")
                                             : make_measurement_error("publish.no_gitlab_token");
  }
  ApiClient api(job, progress);
  return upsert_comment(api, job, comment_name, report);
}

}  // namespace

ExitCode publish_results(const PublishOptions& options, ProgressSink& progress,
                         const OutputWriter& write_output) {
  const Comparison comparison = merge_results(
      {.config = options.config, .files = options.files, .allows_aborted_check = true});
  if (!comparison.conclusion) throw make_input_error("publish.no_verdict");
  const ExitCode code = get_exit_code(comparison, options.is_strict);

  std::optional<CiJob> job;
  try {
    job = detect_ci_job();
    if (!job) throw make_input_error("publish.not_in_ci");
  } catch (const Error& error) {
    progress.report_warning({"publish.nothing_published", {{"cause", error.get_diagnostic()}}});
    return code;
  }
  if (options.pull_request > 0) job->pull_request_number = options.pull_request;

  const bool is_github = job->provider == CiProvider::github;
  // Runs `step`, and reports any failure as a warning with the code `failure`.
  const auto try_step = [&](DiagnosticCode failure, const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      const Diagnostic cause = describe_exception(error);
      const Diagnostic warning =
          Diagnostic(failure, {{"cause", cause}}).attach_output(cause.output);
      progress.report_warning(warning);
      const Message message = format_message(warning);
      if (is_github)
        write_output(format_annotation("warning", "perfcheck", message.text + "\n" + message.hint));
    }
  };
  const Document report = make_verdict_report(comparison);
  if (is_github) {
    write_output(format_annotations(comparison));
    try_step("publish.outputs_failed", [&] { set_step_outputs(comparison, code); });
    try_step("publish.summary_failed", [&] { add_step_summary(report); });
  }
  if (!options.skips_comment) {
    try_step("publish.comment_failed", [&] {
      write_output(format_text(post_comment(*job, report, options.comment_name, progress)) + "\n");
    });
  }
  return code;
}

}  // namespace perfcheck
