// `perfcheck publish` against a local server.

#include <fmt/ranges.h>

#include "harness/ci_provider/retry.hpp"
#include "harness/judge/judge.hpp"
#include "harness/report/json_report.hpp"
#include "tests/support/ci_platform.hpp"
#include "tests/support/runs.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using namespace std::chrono_literals;

std::string make_result_json(const Strings& kernels, double candidate_ns) {
  std::vector<Item> base;
  std::vector<Item> candidate;
  for (const std::string& name : kernels) {
    base.push_back(make_kernel(name, 1e5));
    candidate.push_back(make_kernel(name, candidate_ns));
  }
  Trial trial = make_test_trial(base, candidate);
  trial.plan.workload.origin = {"perf/perfcheck.toml", 3};
  return render_json_report(compare_trials({trial}, {.min_impact = 0}));
}

struct Job : Sandbox {
  explicit Job(const std::string& provider, const std::string& server_state = "{}") {
    provider == "github" ? set_github_environment(*this) : set_gitlab_environment(*this);
    write_file("../server.json", server_state);
    write_file("slow.json", make_result_json({"gemm"}, 2e5));
    write_file("same.json", make_result_json({"gemm"}, 1e5));
  }

  ProcessResult publish(Strings arguments = {"slow.json"}) const {
    arguments.insert(arguments.begin(), {"perfcheck", "publish"});
    ProcessResult finished = run_with_api_server(*this, arguments);
    CHECK_THAT(finished.out + finished.err, !test::has_text(test_api_token));
    CHECK(read_server_state(*this, "cross_origin_log").empty());
    return finished;
  }

  [[nodiscard]] std::ptrdiff_t count_requests(const std::string& prefix) const {
    return std::ranges::count_if(read_server_state(*this, "log"), [&](const json::value& line) {
      return line.as_string().starts_with(prefix);
    });
  }

  /// Inserts `count` comments by another user both before and after the existing comments.
  void add_other_user_comments(int count, const std::string& body) const {
    json::value state = parse_json(read_text("../server.json"), "server.json");
    json::array& comments = state.at("comments").as_array();
    for (int i = 0; i < count; ++i) {
      comments.insert(comments.begin(),
                      json::object{{"id", count - i}, {"body", body}, {"author", 2}});
      comments.push_back(json::object{{"id", 4'000'000'000 + i}, {"body", body}, {"author", 2}});
    }
    write_file("../server.json", to_json(state));
  }
};

std::size_t count_occurrences(const std::string& text, const std::string& substring) {
  std::size_t count = 0;
  for (auto offset = text.find(substring); offset != std::string::npos;
       offset = text.find(substring, offset + 1))
    ++count;
  return count;
}

/// Returns the first line of `text` that starts with `prefix`, or an empty string.
std::string find_line(const std::string& text, const std::string& prefix) {
  const std::size_t offset = ("\n" + text).find("\n" + prefix);
  return offset == std::string::npos ? "" : text.substr(offset, text.find('\n', offset) - offset);
}

TEST_CASE("publish updates its comment across pagination, and ignores other users' copies") {
  const auto [provider, server_state] = GENERATE(table<std::string, std::string>(
      {{"github", "{}"}, {"github", R"({"token": "user"})"}, {"gitlab", "{}"}}));
  const Job job(provider, server_state);
  CHECK(job.publish().exit_code == 1);
  CHECK_THAT(get_single_comment(job), has_text("Regressed") && has_text("gemm"));

  job.add_other_user_comments(130, get_single_comment(job));
  CHECK(job.publish({"same.json"}).exit_code == 0);
  const json::array comments = read_server_state(job, "comments");
  REQUIRE(comments.size() == 261);
  CHECK_THAT(std::string(comments[130].at("body").as_string()), has_text("Passed"));
  CHECK(job.count_requests("GET") == 4);

  CHECK_THAT(job.publish({"same.json"}).out, has_diagnostic("ci.comment_unchanged"));
  CHECK(job.count_requests("P") == 0);
}

TEST_CASE("each --name has its own comment, and an older run does not overwrite a newer one") {
  Job job("github");
  job.publish({"slow.json", "--name", "a100 -->"});
  job.env["GITHUB_RUN_ID"] = "99";
  CHECK_THAT(job.publish({"same.json", "--name", "a100 -->"}).out,
             has_diagnostic("ci.comment_is_newer"));
  CHECK_THAT(get_single_comment(job), has_text("Regressed") && !has_text("a100"));
  job.publish({"same.json", "--name", "h100"});
  CHECK(read_server_state(job, "comments").size() == 2);
}

TEST_CASE("transient errors and rate limits are retried without duplicating the comment") {
  const auto [provider, fault] = GENERATE(table<std::string, std::string>({
      {"github", R"("method": "POST", "status": 502, "applied": true)"},
      {"gitlab", R"("method": "POST", "status": 0, "applied": true)"},
      {"github", R"("method": "GET", "status": 0)"},
      {"github", R"("method": "POST", "status": 403, "headers": {"Retry-After": "0"}, "times": 2)"},
      {"gitlab", R"("method": "POST", "status": 429, "headers": {"Retry-After": "0"})"},
      {"github", R"("method": "GET", "status": 403,
                    "headers": {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"})"},
  }));
  const Job job(provider, R"({"faults": [{)" + fault + "}]}");
  const ProcessResult published = job.publish();
  CHECK(published.exit_code == 1);
  CHECK_THAT(published.err, has_diagnostic("ci.retrying") && !has_text("warning"));
  CHECK_THAT(get_single_comment(job), has_text("Regressed"));
}

TEST_CASE("a failure to post is a warning, and does not change the exit code") {
  const auto [server_state, expected, expected_post_count] =
      GENERATE(table<std::string, DiagnosticMatcher, int>({
          {R"("token": "read-only")", has_diagnostic_with_hint("ci.github_request_rejected"), 1},
          {R"("faults": [{"method": "POST", "status": 503,
                      "headers": {"Retry-After": "0"}, "times": 99}])",
           has_diagnostic("ci.http_error", {{"status", 503}}), 5},
          {R"("faults": [{"method": "POST", "status": 429,
                      "headers": {"Retry-After": "3600"}, "times": 99}])",
           has_diagnostic_with_hint("ci.transient_error"), 1},
          {R"("faults": [{"method": "GET", "status": 200, "times": 99}])",
           has_diagnostic("ci.expected_array"), 0},
          {R"("faults": [{"method": "POST", "status": 307,
                      "headers": {"Location": "{other}/api/v3/x"}, "times": 99}])",
           has_diagnostic_with_hint("ci.redirect_rejected"), 1},
          {R"("faults": [{"method": "GET", "status": 200, "document": [], "times": 99,
                      "headers": {"Link": "<{other}/api/v3/x>; rel=\"next\""}}])",
           has_diagnostic("ci.cross_origin_page"), 0},
          {R"("faults": [{"method": "POST", "status": 400,
                      "message": "secret-token-0123456789\n::error::x", "times": 99}])",
           has_diagnostic("ci.http_error", {{"status", 400}, {"reason", "***"}}), 1},
      }));
  const Job job("github", "{" + server_state + "}");
  const ProcessResult passed = job.publish({"same.json"});
  CHECK(passed.exit_code == 0);
  CHECK_THAT(find_line(passed.err, "warning: "), has_diagnostic("publish.comment_failed"));
  CHECK_THAT(passed.err, expected && !has_text("\n::error"));
  CHECK_THAT(find_line(passed.out, "::warning title=perfcheck::"),
             has_diagnostic("publish.comment_failed"));
  CHECK_THAT(passed.out, !has_text("\n::error"));
  CHECK(job.count_requests("POST") == expected_post_count);
  CHECK(job.publish().exit_code == 1);
}

TEST_CASE("a same-origin redirect is followed, and a concurrently deleted comment is recreated") {
  const Job job("github", R"({"faults": [{"method": "PATCH", "status": 404}, {"method": "POST",
    "status": 307, "headers": {"Location": "/api/v3/repositories/9/issues/7/comments"}}]})");
  job.publish();
  CHECK_THAT(get_single_comment(job), has_text("Regressed"));
  CHECK_THAT(job.publish({"same.json"}).out,
             has_diagnostic("ci.comment_created", {{"pull_request", 7}}));
}

TEST_CASE("GitLab's job token is never sent, and an invalid token is redacted and not retried") {
  Job job("gitlab");
  job.env["PERFCHECK_TOKEN"] = "";
  job.env["CI_JOB_TOKEN"] = test_api_token;
  CHECK_THAT(job.publish().err, has_diagnostic_with_hint("publish.no_gitlab_token"));
  CHECK(job.count_requests("") == 0);

  job.env["GITLAB_TOKEN"] = "a-wrong-token\n";
  CHECK_THAT(
      job.publish().err,
      has_diagnostic("ci.http_error", {{"status", 401}, {"reason", "Bad credentials: ***"}}));
  CHECK(job.count_requests("") == 1);
}

TEST_CASE("a server's certificate must be trusted") {
  Job job("github", R"({"pem": "../server.pem"})");
  job.run_shell(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem && "
      "cat key.pem cert.pem > ../server.pem");
  job.env["CURL_CA_BUNDLE"] = job.env["SSL_CERT_FILE"] = "";
  CHECK_THAT(job.publish().err, has_text("SSL_CERT_FILE") && !has_diagnostic("ci.retrying"));
  CHECK(job.count_requests("") == 0);
  job.env["SSL_CERT_FILE"] = job.get_path("cert.pem");
  job.publish();
  CHECK_THAT(get_single_comment(job), has_text("Regressed"));
}

TEST_CASE("compute_retry_delay follows each CI provider's rate limit headers") {
  const std::chrono::sys_seconds now{1000s};
  const auto compute_delay_seconds = [&](const HttpResponse& response, int retry_count = 0) {
    return compute_retry_delay(response, retry_count, now).value_or(-1s).count();
  };
  CHECK(compute_delay_seconds({403, {{"retry-after", "7"}, {"x-ratelimit-remaining", "0"}}}) == 7);
  CHECK(compute_delay_seconds(
            {403, {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "1030"}}}) == 30);
  CHECK(compute_delay_seconds({429,
                               {{"ratelimit-remaining", "0"},
                                {"ratelimit-reset", "65"},
                                {"date", "Thu, 01 Jan 1970 00:01:00 GMT"}}}) == 5);
  CHECK(compute_delay_seconds({503, {{"retry-after", "Thu, 01 Jan 1970 00:17:00 GMT"}}}) == 20);
  CHECK(compute_delay_seconds({403, {{"x-ratelimit-remaining", "9"}}, "a secondary rate limit"}) ==
        60);
  CHECK(compute_delay_seconds({429}, 1) == 120);
  CHECK(compute_delay_seconds({502}, 2) == 4);
  CHECK(compute_delay_seconds({403, {{"x-ratelimit-remaining", "9"}}}) == -1);
  CHECK(compute_delay_seconds({422}) == -1);
}

TEST_CASE("publish writes the step summary, outputs and annotations within GitHub's limits") {
  Job job("github");
  job.env["GITHUB_STEP_SUMMARY"] = job.get_path("summary");
  job.env["GITHUB_OUTPUT"] = job.get_path("outputs");
  job.write_file("summary", std::string(1'047'000, 'x'));
  Strings kernels;
  for (int i = 0; i < 300; ++i) kernels.push_back(fmt::format("k{}_{}", i, std::string(9000, 'a')));
  job.write_file("many.json", make_result_json(kernels, 2e5));
  const ProcessResult published = job.publish({"many.json"});

  CHECK(job.read_text("outputs") == "verdict=regressed\nregressions=300\nexit-code=1\n");
  CHECK(job.read_text("summary").size() <= 1'048'576);
  CHECK_THAT(job.read_text("summary").substr(1'047'000), has_text("Regressed"));
  CHECK(count_occurrences(published.out, "::error ") == 10);
  CHECK_THAT(published.out,
             has_text("::error file=perf/perfcheck.toml,line=3,title=perfcheck%3A app::") &&
                 has_diagnostic("ci.omitted_annotations", {{"count", 291}}));
  CHECK_THAT(get_single_comment(job), has_text("Regressed"));
}

TEST_CASE(
    "a fork's result cannot inject workflow commands or mentions, or select the pull request") {
  Job job("github", R"({"pulls": [
    {"number": 8, "head": {"label": "guest:a&b", "sha": "abc",
      "repo": {"full_name": "guest/other"}}},
    {"number": 7, "head": {"label": "guest:a&b", "sha": "abc",
      "repo": {"full_name": "guest/app"}}}]})");
  const std::string event = R"({"workflow_run": {"id": 5, "event": "pull_request", "head_sha": "{}",
    "head_branch": "a&b", "head_repository": {"full_name": "guest/app"}}})";
  set_github_environment(job, event);
  job.env["GITHUB_BASE_REF"] = "";
  job.env["GITHUB_REF"] = "refs/heads/main";
  job.env["GITHUB_OUTPUT"] = job.get_path("outputs");
  job.write_file("fork.json", R"({"format": 1, "verdict": "incomplete", "request": 8,
    "notes": ["\n::add-mask::x\r::stop-commands::y %0A::error::z ##[error]"],
    "workloads": [{"name": "a\nverdict=passed",
      "origin": {"file": "x,title=b::c\n::debug::", "line": 1},
      "problems": [{"what": "@everyone <img src=x> [a](https://example.com).",
                    "advice": "\n/merge"}]}]})");
  CHECK_THAT(job.publish({"fork.json"}).out, has_diagnostic("ci.pull_request_not_found"));

  job.edit_file("../event.json", "{}", "abc");
  job.write_file("outputs", "");
  const ProcessResult published = job.publish({"fork.json"});
  CHECK(published.exit_code == 3);
  CHECK(job.read_text("outputs") == "verdict=incomplete\nregressions=0\nexit-code=3\n");
  CHECK(count_occurrences(published.out, "\n") == 3);
  CHECK_THAT(published.out,
             has_text("%250A") && has_text("file=x%2Ctitle=b%3A%3Ac%0A") && !has_text("##["));
  CHECK_THAT(get_single_comment(job), !has_text("@everyone") && !has_text(" <img") &&
                                          !has_text("[a](") && !has_text("\n/merge") &&
                                          has_text("/actions/runs/5"));
}

TEST_CASE("an empty result file replaces the published verdict, and a corrupt one is rejected") {
  const Job job("gitlab");
  job.publish({"same.json"});
  job.write_file("truncated.json", job.read_text("slow.json").substr(0, 200));
  CHECK(job.publish({"truncated.json"}).exit_code == 2);
  CHECK(job.publish({"misspelt.json"}).exit_code == 2);
  CHECK_THAT(get_single_comment(job), has_text("Passed"));
  job.write_file("empty.json", "");
  CHECK(job.publish({"empty.json"}).exit_code == 3);
  CHECK_THAT(get_single_comment(job),
             has_text("Incomplete") && has_diagnostic("results.check_aborted"));
}

TEST_CASE("outside a pull request nothing is posted unless --request is given") {
  Job job("github");
  job.env["GITHUB_BASE_REF"] = "";
  CHECK_THAT(job.publish().out, has_diagnostic("publish.no_pull_request"));
  job.publish({"slow.json", "--request", "7", "--no-comment"});
  CHECK(job.count_requests("") == 0);
  job.publish({"slow.json", "--request", "7"});
  CHECK_THAT(get_single_comment(job), has_text("Regressed"));

  job.env["GITHUB_ACTIONS"] = "";
  const ProcessResult outside_ci = job.publish();
  CHECK(outside_ci.exit_code == 1);
  CHECK_THAT(outside_ci.err, has_diagnostic("publish.nothing_published"));
}

TEST_CASE("thousands of regressions fit one comment with balanced tags and a link to the run") {
  const Job job("github");
  Strings kernels(3000);
  for (std::size_t i = 0; i < kernels.size(); ++i)
    kernels[i] = fmt::format("k{}<{}>", i, std::string(300, 'T'));
  job.write_file("slow.json", make_result_json(kernels, 2e5));
  CHECK(job.publish().exit_code == 1);

  const std::string comment = get_single_comment(job);
  CHECK(comment.size() < 65'536);
  CHECK(count_occurrences(comment, "<details>") == count_occurrences(comment, "</details>"));
  CHECK_THAT(comment, has_text("And 2980 more") && has_text("/actions/runs/100"));
}

TEST_CASE("the step summary is written even if the token cannot comment") {
  Job job("github", R"({"token": "read-only"})");
  job.env["GITHUB_STEP_SUMMARY"] = job.get_path("summary.md");
  CHECK(job.publish().exit_code == 1);
  CHECK_THAT(job.read_text("summary.md"), has_text("Regressed"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
