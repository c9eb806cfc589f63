#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfcheck {

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers;
  std::string body;
};

struct HttpResponse {
  long status = 0;                             ///< Zero if no complete response arrived.
  std::map<std::string, std::string> headers;  ///< Keyed by lowercase name.
  std::string body;                            ///< The transport error if `status` is zero.
  bool is_retryable =
      true;  ///< False for a permanent transport error, such as an invalid certificate.

  [[nodiscard]] bool is_success() const { return status / 100 == 2; }
  /// Returns the header with the lowercase `name`, or an empty string.
  [[nodiscard]] std::string get_header(const std::string& name) const;
};

/// Sends `request` over HTTP or HTTPS with a timeout of one minute. Does not follow redirects.
[[nodiscard]] HttpResponse send_http_request(const HttpRequest& request);

/// Resolves `link` against `url`. Returns `std::nullopt` if the scheme, host or port differs.
[[nodiscard]] std::optional<std::string> resolve_same_origin_url(const std::string& url,
                                                                 const std::string& link);

/// Percent-encodes `text` for use as a path segment or query value.
[[nodiscard]] std::string encode_url_component(std::string_view text);

}  // namespace perfcheck
