#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "harness/ci_provider/http.hpp"
#include "harness/ci_provider/job.hpp"
#include "harness/serialization/json.hpp"
#include "harness/util/error.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

/// Returns the API token for `provider` from the environment, or an empty string.
[[nodiscard]] std::string get_api_token(CiProvider provider);

/// A client for the REST API of a CI provider. It sends the token only to the job's API host. All
/// requests share one retry limit and one limit on total delay. Each `path` starts with a slash.
class ApiClient {
 public:
  /// `progress` receives a note before each retry delay.
  ApiClient(const CiJob& job, ProgressSink& progress);

  /// Sends a request and returns the final response, whatever its status. A POST that the server
  /// may have processed is not retried.
  [[nodiscard]] HttpResponse send_request(const std::string& method, const std::string& path,
                                          const std::string& body = {});

  /// Returns the JSON document at `path`. Throws if the request fails.
  [[nodiscard]] json::value fetch_json(const std::string& path);
  /// Calls `visit` for each element of the paginated list at `path`. Throws if a request fails.
  void for_each_element(const std::string& path,
                        const std::function<void(const json::value&)>& visit);

  /// Sleeps for the retry delay of `response` and returns true. Returns false immediately if
  /// `response` is not retryable or a retry limit is reached.
  [[nodiscard]] bool wait_to_retry(const HttpResponse& response);

  /// Returns the error for the unsuccessful `response`.
  [[nodiscard]] Error make_request_error(const HttpResponse& response) const;

 private:
  HttpResponse send_with_retries(HttpRequest request);
  [[nodiscard]] std::string get_next_page_url(const std::string& first_url,
                                              const HttpResponse& page) const;

  CiProvider provider_;
  std::string base_url_;
  std::vector<std::string> headers_;
  ProgressSink& progress_;
  int retry_count_ = 0;
  std::chrono::seconds total_retry_delay_{0};
};

/// Returns the body of `response` as JSON, or null if it is not valid JSON.
[[nodiscard]] json::value parse_response_body(const HttpResponse& response);

}  // namespace perfcheck
