#include "harness/report/xml.hpp"

#include "harness/report/document.hpp"

namespace perfcheck {

std::string escape_xml(std::string_view text) {
  std::string xml;
  for (const char c : sanitize_line(text)) {
    switch (c) {
      case '&': xml += "&amp;"; break;
      case '<': xml += "&lt;"; break;
      case '>': xml += "&gt;"; break;
      case '"': xml += "&quot;"; break;
      default: xml += c;
    }
  }
  return xml;
}

std::string escape_xml_lines(std::string_view output) {
  std::string xml;
  for (const std::string& line : sanitize_output_lines(output))
    xml.append(escape_xml(line)).append("\n");
  return xml;
}

}  // namespace perfcheck
