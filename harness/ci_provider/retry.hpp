#pragma once

#include <chrono>
#include <optional>

#include "harness/ci_provider/http.hpp"

namespace perfcheck {

/// Returns true if the server rejected the request, unprocessed, because of a rate limit.
[[nodiscard]] bool is_rate_limited(const HttpResponse& response);

/// Returns the delay that the providers require after `response`, given `retry_count` earlier
/// retries, or `std::nullopt` if `response` is not retryable.
[[nodiscard]] std::optional<std::chrono::seconds> compute_retry_delay(const HttpResponse& response,
                                                                      int retry_count,
                                                                      std::chrono::sys_seconds now);

}  // namespace perfcheck
