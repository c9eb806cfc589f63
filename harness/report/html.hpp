#pragma once

#include <string>

#include "harness/report/document.hpp"

namespace perfcheck {

/// Renders `document` as a self-contained page. `figures` is HTML, inserted before the collapsed
/// sections.
[[nodiscard]] std::string to_html(const Document& document, std::string_view figures = {});

[[nodiscard]] std::string render_html_text(const Text& text);

}  // namespace perfcheck
