#include "harness/ci_provider/retry.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace perfcheck {
namespace {

using std::chrono::seconds;

std::optional<seconds> parse_delay_seconds(const std::string& text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && *end == '\0' ? std::optional(seconds(number)) : std::nullopt;
}

/// Returns the HTTP date `text` in seconds since the Unix epoch.
std::optional<seconds> parse_http_date(const std::string& text) {
  const auto time = curl_getdate(text.c_str(), nullptr);
  return time >= 0 ? std::optional(seconds(time)) : std::nullopt;
}

/// GitHub's headers start with `x-`, and GitLab's do not.
std::string get_rate_limit_header(const HttpResponse& response, const std::string& name) {
  const std::string value = response.get_header("x-ratelimit-" + name);
  return value.empty() ? response.get_header("ratelimit-" + name) : value;
}

}  // namespace

bool is_rate_limited(const HttpResponse& response) {
  return response.status == 429 ||
         (response.status == 403 && (response.headers.contains("retry-after") ||
                                     get_rate_limit_header(response, "remaining") == "0" ||
                                     boost::icontains(response.body, "rate limit")));
}

std::optional<seconds> compute_retry_delay(const HttpResponse& response, int retry_count,
                                           std::chrono::sys_seconds now) {
  const bool is_limited = is_rate_limited(response);
  const bool is_server_or_transport_error =
      response.status == 0 || response.status == 408 || response.status >= 500;
  if (!is_limited && !(is_server_or_transport_error && response.is_retryable)) return std::nullopt;

  // Prefer the server's clock, because the runner's may be skewed.
  const seconds current_time =
      parse_http_date(response.get_header("date")).value_or(now.time_since_epoch());
  const auto get_delay_until = [&](seconds time) {
    return std::max(time - current_time, seconds(1));
  };
  if (const auto delay = parse_delay_seconds(response.get_header("retry-after"))) return delay;
  if (const auto date = parse_http_date(response.get_header("retry-after")))
    return get_delay_until(*date);
  if (const auto reset = parse_delay_seconds(get_rate_limit_header(response, "reset"));
      is_limited && reset && get_rate_limit_header(response, "remaining") == "0") {
    return get_delay_until(*reset);
  }
  return seconds(is_limited ? 60 : 1) * (1 << retry_count);
}

}  // namespace perfcheck
