#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/comparison.hpp"
#include "harness/model/history.hpp"
#include "harness/report/bisect_report.hpp"
#include "harness/report/markdown.hpp"
#include "harness/report/terminal.hpp"

// Selects the renderer for a result and a format.

namespace perfcheck {

enum class Format : std::uint8_t { text, markdown, html, json, junit, codequality };

/// In the order of `Format`.
inline constexpr auto format_names =
    std::to_array<std::string_view>({"text", "markdown", "html", "json", "junit", "codequality"});

struct RenderOptions {
  Format format = Format::text;
  std::size_t max_markdown_bytes = default_markdown_bytes;
  bool lists_all_rows = false;
  TerminalOptions screen;  ///< For `Format::text`.
};

/// Renders verdicts or a profile in any format.
[[nodiscard]] std::string render_comparison(const Comparison& comparison,
                                            const RenderOptions& options);

/// `noisiest_items` has an item or null for each workload.
[[nodiscard]] std::string render_selftest(const Comparison& comparison,
                                          std::span<const ItemComparison* const> noisiest_items,
                                          const RenderOptions& options);

// These two take the formats up to `Format::json`.

[[nodiscard]] std::string render_history(const History& history, std::vector<Trend> trends,
                                         const RenderOptions& options);
[[nodiscard]] std::string render_bisection(const BisectionResult& result,
                                           const RenderOptions& options);

}  // namespace perfcheck
