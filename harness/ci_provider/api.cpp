#include "harness/ci_provider/api.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "harness/ci_provider/response_fields.hpp"
#include "harness/ci_provider/retry.hpp"
#include "harness/process/interrupt.hpp"
#include "harness/process/tokens.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

constexpr int max_retry_count = 4;
// Bounded because the job may have a GPU allocated.
constexpr std::chrono::seconds max_total_retry_delay{200};
constexpr int max_redirect_count = 3;
constexpr int max_page_count = 200;

bool is_redirect(const HttpResponse& response) {
  return response.status / 100 == 3 && response.headers.contains("location");
}

Diagnostic describe_response(const HttpResponse& response) {
  if (response.status == 0) return {"ci.no_response", {{"reason", redact_tokens(response.body)}}};
  const std::string message = redact_tokens(get_text_at(parse_response_body(response), "/message"));
  return {"ci.http_error",
          {{"status", response.status}, {"reason", truncate_middle(to_utf8(message), 200)}}};
}

/// Returns the next URL in `links`, a header like `<URL>; rel="prev", <URL>; rel="next"`.
std::string parse_next_link(const std::string& links) {
  const std::size_t relation_index = links.find(R"(rel="next")");
  const std::size_t start = links.rfind('<', relation_index);
  if (relation_index == std::string::npos || start == std::string::npos) return {};
  return links.substr(start + 1, links.find('>', start) - start - 1);
}

}  // namespace

std::string get_api_token(CiProvider provider) {
  std::string token = get_environment_variable("PERFCHECK_TOKEN");
  if (token.empty())
    token =
        get_environment_variable(provider == CiProvider::github ? "GITHUB_TOKEN" : "GITLAB_TOKEN");
  if (token.empty() && provider == CiProvider::github) token = get_environment_variable("GH_TOKEN");
  return boost::trim_copy(token);
}

json::value parse_response_body(const HttpResponse& response) {
  std::error_code ignored;
  return json::parse(response.body, ignored, {}, {.allow_invalid_utf16 = true});
}

ApiClient::ApiClient(const CiJob& job, ProgressSink& progress)
    : provider_(job.provider),
      base_url_(boost::trim_right_copy_if(job.api_url, [](char c) { return c == '/'; })),
      progress_(progress) {
  const bool is_github = provider_ == CiProvider::github;
  if (base_url_.empty() || job.project.empty()) {
    throw make_measurement_error(
        "ci.missing_api_variables",
        {{"url_variable", is_github ? "GITHUB_API_URL" : "CI_API_V4_URL"},
         {"project_variable", is_github ? "GITHUB_REPOSITORY" : "CI_PROJECT_ID"}});
  }
  const std::string token = get_api_token(provider_);
  if (std::ranges::any_of(token, [](char c) { return c <= ' ' || c > '~'; }))
    throw make_measurement_error("ci.malformed_token");
  headers_ = {"Content-Type: application/json"};
  if (is_github) headers_.emplace_back("Accept: application/vnd.github+json");
  if (!token.empty())
    headers_.push_back((is_github ? "Authorization: Bearer " : "PRIVATE-TOKEN: ") + token);
}

bool ApiClient::wait_to_retry(const HttpResponse& response) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto delay = compute_retry_delay(response, retry_count_, now);
  if (!delay || retry_count_ == max_retry_count ||
      total_retry_delay_ + *delay > max_total_retry_delay)
    return false;
  ++retry_count_;
  total_retry_delay_ += *delay;
  progress_.report_note(
      {"ci.retrying", {{"cause", describe_response(response)}, {"delay_seconds", delay->count()}}});
  const auto deadline = std::chrono::steady_clock::now() + *delay;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    throw_if_interrupted();
  }
  return true;
}

HttpResponse ApiClient::send_with_retries(HttpRequest request) {
  request.headers = headers_;
  for (int redirect_count = 0;;) {
    HttpResponse response = send_http_request(request);
    if (is_redirect(response)) {  // For example, after a repository is renamed.
      const auto redirect_url =
          resolve_same_origin_url(request.url, response.get_header("location"));
      if (!redirect_url || ++redirect_count > max_redirect_count) return response;
      request.url = *redirect_url;
    } else if ((request.method == "POST" && !is_rate_limited(response)) ||
               !wait_to_retry(response)) {
      return response;
    }
  }
}

HttpResponse ApiClient::send_request(const std::string& method, const std::string& path,
                                     const std::string& body) {
  return send_with_retries({method, base_url_ + path, {}, body});
}

json::value ApiClient::fetch_json(const std::string& path) {
  const HttpResponse response = send_request("GET", path);
  if (!response.is_success()) throw make_request_error(response);
  return parse_response_body(response);
}

std::string ApiClient::get_next_page_url(const std::string& first_url,
                                         const HttpResponse& page) const {
  // GitLab's Link header uses its public host name, which can differ from the one that runners use.
  if (const auto page_number = parse_unsigned_or_zero(page.get_header("x-next-page"));
      page_number > 0)
    return fmt::format("{}&page={}", first_url, page_number);
  const std::string link = parse_next_link(page.get_header("link"));
  if (link.empty()) return {};
  if (const auto next_url = resolve_same_origin_url(base_url_, link)) return *next_url;
  throw make_measurement_error("ci.cross_origin_page");
}

void ApiClient::for_each_element(const std::string& path,
                                 const std::function<void(const json::value&)>& visit) {
  const std::string first_url =
      fmt::format("{}{}{}per_page=100", base_url_, path, path.contains('?') ? '&' : '?');
  std::string url = first_url;
  for (int page_count = 0; !url.empty(); ++page_count) {
    if (page_count == max_page_count) throw make_measurement_error("ci.too_many_pages");
    const HttpResponse response = send_with_retries({"GET", url});
    if (!response.is_success()) throw make_request_error(response);
    const json::value page = parse_response_body(response);
    if (!page.is_array()) throw make_measurement_error("ci.expected_array");
    for (const json::value& element : page.get_array()) visit(element);
    url = get_next_page_url(first_url, response);
  }
}

Error ApiClient::make_request_error(const HttpResponse& response) const {
  const Diagnostic cause = describe_response(response);
  if (is_redirect(response))
    return make_measurement_error("ci.redirect_rejected", {{"cause", cause}});
  if (!response.is_retryable)
    return make_measurement_error("ci.permanent_transport_error", {{"cause", cause}});
  if (response.status / 100 != 4 || is_rate_limited(response))
    return make_measurement_error("ci.transient_error", {{"cause", cause}});
  if (provider_ == CiProvider::github)
    return make_measurement_error("ci.github_request_rejected", {{"cause", cause}});
  return make_measurement_error("ci.gitlab_request_rejected", {{"cause", cause}});
}

}  // namespace perfcheck
