#pragma once

#include <string>

#include "harness/report/document.hpp"

namespace perfcheck {

/// GitHub limits a comment to 65,536 characters.
inline constexpr std::size_t default_markdown_bytes = 60'000;

/// Renders `document` for GitHub and GitLab, escaped so that no text becomes markup, a link or a
/// mention. To fit in `max_bytes`, drops the least important rows and states their count.
[[nodiscard]] std::string to_markdown(const Document& document,
                                      std::size_t max_bytes = default_markdown_bytes);

}  // namespace perfcheck
