#pragma once

#include <string>
#include <string_view>

namespace perfcheck {

/// Returns `sanitize_line(text)`, escaped for the content or quoted attributes of XML and HTML.
[[nodiscard]] std::string escape_xml(std::string_view text);

/// Returns the lines of `sanitize_output_lines(output)`, each escaped and ended with a newline.
[[nodiscard]] std::string escape_xml_lines(std::string_view output);

}  // namespace perfcheck
