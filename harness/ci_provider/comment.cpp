#include "harness/ci_provider/comment.hpp"

#include <fmt/format.h>

#include <optional>

#include "harness/ci_provider/response_fields.hpp"
#include "harness/process/tokens.hpp"
#include "harness/report/markdown.hpp"
#include "harness/report/messages.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

/// The provider-specific parts of the comment API of one pull request.
struct CommentEndpoints {
  std::string list_path;
  std::string comment_path_prefix;  // The comment ID is appended to it.
  std::string edit_method;
  std::string author_pointer;  // JSON pointer to a comment's author ID.
};

CommentEndpoints get_comment_endpoints(const CiJob& job, std::uint64_t pull_request_number) {
  if (job.provider == CiProvider::github) {
    const std::string issues_path = fmt::format("/repos/{}/issues", job.project);
    return {fmt::format("{}/{}/comments", issues_path, pull_request_number),
            issues_path + "/comments/", "PATCH", "/user/id"};
  }
  const std::string notes_path =
      fmt::format("/projects/{}/merge_requests/{}/notes", encode_url_component(job.project),
                  pull_request_number);
  return {notes_path, notes_path + "/", "PUT", "/author/id"};
}

/// Returns the number of the open pull request for `head`, or 0. The event omits the number for a
/// fork, and the fork's artifact is untrusted.
std::uint64_t find_pull_request_number(ApiClient& api, const CiJob& job, const ForkHead& head) {
  const std::string owner = head.repository.substr(0, head.repository.find('/'));
  std::uint64_t found = 0;
  api.for_each_element(fmt::format("/repos/{}/pulls?state=open&head={}", job.project,
                                   encode_url_component(owner + ":" + head.branch)),
                       [&](const json::value& pull_request) {
                         if (get_text_at(pull_request, "/head/sha") == job.head_commit &&
                             get_text_at(pull_request, "/head/repo/full_name") == head.repository) {
                           found = parse_unsigned_or_zero(get_text_at(pull_request, "/number"));
                         }
                       });
  return found;
}

/// Returns the ID of the token's user, or an empty string for a workflow or app token.
std::string fetch_user_id(ApiClient& api) {
  const HttpResponse response = api.send_request("GET", "/user");
  if (response.is_success()) return get_text_at(parse_response_body(response), "/id");
  if (response.status == 403 || response.status == 404) return {};
  throw api.make_request_error(response);
}

struct Comment {
  std::uint64_t id = 0;
  std::uint64_t run_id = 0;
  std::string body;
};

/// Returns the newest comment by `author` that starts with `marker`. The author is checked because
/// any user can post the marker.
std::optional<Comment> find_comment(ApiClient& api, const CommentEndpoints& endpoints,
                                    const std::string& marker, const std::string& author) {
  std::optional<Comment> found;
  api.for_each_element(endpoints.list_path, [&](const json::value& entry) {
    const std::string body = get_text_at(entry, "/body");
    const bool is_by_author = author.empty()
                                  ? get_text_at(entry, "/user/type") != "User"
                                  : get_text_at(entry, endpoints.author_pointer) == author;
    const std::uint64_t id = parse_unsigned_or_zero(get_text_at(entry, "/id"));
    if (!is_by_author || !body.starts_with(marker) || (found && found->id > id)) return;
    const std::string run_id =
        body.substr(marker.size(), body.find(' ', marker.size()) - marker.size());
    found = Comment{id, parse_unsigned_or_zero(run_id), body};
  });
  return found;
}

std::string format_comment_footer(const CiJob& job) {
  const std::string& commit = job.head_commit.empty() ? job.commit : job.head_commit;
  return format_text({"ci.comment_footer",
                      {{"commit", encode_url_component(commit.substr(0, 10))},
                       {"is_from_fork", job.fork_head.has_value()},
                       {"run_url", job.run_url}}});
}

}  // namespace

Diagnostic upsert_comment(ApiClient& api, const CiJob& job, const std::string& name,
                          const Document& report) {
  const std::uint64_t pull_request_number = job.pull_request_number == 0 && job.fork_head
                                                ? find_pull_request_number(api, job, *job.fork_head)
                                                : job.pull_request_number;
  if (pull_request_number == 0) return {"ci.pull_request_not_found"};

  const std::string marker = fmt::format("<!-- perfcheck {} run ", compute_digest({&name, 1}));
  const std::string body = redact_tokens(fmt::format(
      "{}{} -->\n{}\n{}", marker, job.run_id, to_markdown(report), format_comment_footer(job)));
  json::value message;
  message.emplace_object()["body"] = to_utf8(body);
  const std::string payload = to_json(message);

  const CommentEndpoints endpoints = get_comment_endpoints(job, pull_request_number);
  const std::string author = fetch_user_id(api);
  // A POST that appeared to fail may have been processed, so each attempt searches first.
  for (;;) {
    if (const std::optional<Comment> existing = find_comment(api, endpoints, marker, author)) {
      if (job.run_id > 0 && existing->run_id > job.run_id)
        return {"ci.comment_is_newer", {{"pull_request", pull_request_number}}};
      if (existing->body == body)
        return {"ci.comment_unchanged", {{"pull_request", pull_request_number}}};
      const HttpResponse edit_response =
          api.send_request(endpoints.edit_method,
                           endpoints.comment_path_prefix + std::to_string(existing->id), payload);
      if (edit_response.is_success())
        return {"ci.comment_updated", {{"pull_request", pull_request_number}}};
      // 404 means that the comment was deleted after the search.
      if (edit_response.status != 404) throw api.make_request_error(edit_response);
    }
    const HttpResponse post_response = api.send_request("POST", endpoints.list_path, payload);
    if (post_response.is_success())
      return {"ci.comment_created", {{"pull_request", pull_request_number}}};
    if (!api.wait_to_retry(post_response)) throw api.make_request_error(post_response);
  }
}

std::string fetch_target_branch(ApiClient& api, const CiJob& job) {
  std::string branch = get_text_at(
      api.fetch_json(fmt::format("/repos/{}/pulls/{}", job.project, job.pull_request_number)),
      "/base/ref");
  if (branch.empty()) throw make_measurement_error("ci.missing_target_branch");
  return branch;
}

}  // namespace perfcheck
