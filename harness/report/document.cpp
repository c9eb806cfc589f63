#include "harness/report/document.hpp"

#include <boost/nowide/utf/convert.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace perfcheck {
namespace {

using boost::nowide::utf::convert_string;

std::u32string decode_utf8(std::string_view text) {
  return convert_string<char32_t>(text.begin(), text.end());
}

std::string encode_utf8(std::u32string_view text) {
  return convert_string<char>(text.begin(), text.end());
}

/// Includes the Unicode line separators and bidirectional controls, and the two noncharacters that
/// XML forbids.
bool is_control_character(char32_t c) {
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
         (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

std::string strip_color_codes(std::string_view line) {
  std::string plain;
  for (auto start = line.find("\x1b["); start != std::string_view::npos;
       start = line.find("\x1b[")) {
    plain += line.substr(0, start);
    const std::size_t final_byte = line.find_first_not_of("0123456789;?", start + 2);
    line.remove_prefix(final_byte == std::string_view::npos ? line.size() : final_byte + 1);
  }
  return plain.append(line);
}

}  // namespace

Text parse_code_spans(std::string_view markup) {
  Text text;
  bool is_code = false;
  for (const auto segment : std::views::split(markup, '`')) {
    if (!segment.empty())
      text.push_back({{segment.begin(), segment.end()}, is_code ? Style::code : Style::plain});
    is_code = !is_code;
  }
  return text;
}

Text concatenate_text(Text text, const Text& suffix) {
  text.append_range(suffix);
  return text;
}

Text format_omission_notice(const Block& block) {
  const auto* table = std::get_if<Table>(&block);
  const auto* list = std::get_if<List>(&block);
  const std::size_t count = table != nullptr  ? table->omitted_count
                            : list != nullptr ? list->omitted_count
                                              : 0;
  return count > 0 ? parse_code_spans(
                         fmt::format("And {} more, which `--all --format text` lists.", count))
                   : Text();
}

Document drop_least_important_rows(Document document, std::size_t count) {
  const auto drop_rows = [&](auto& elements, std::size_t& omitted_count, std::size_t min_count) {
    const std::size_t dropped_count =
        std::min(count, elements.size() - std::min(min_count, elements.size()));
    elements.resize(elements.size() - dropped_count);
    omitted_count += dropped_count;
    count -= dropped_count;
  };
  for (const auto& [is_collapsed, min_count] : {std::pair(true, 0U), {false, 1U}, {false, 0U}}) {
    for (DocumentSection& section : std::views::reverse(document.sections)) {
      for (Block& block : std::views::reverse(section.blocks)) {
        if (section.is_collapsed != is_collapsed) break;
        if (auto* table = std::get_if<Table>(&block))
          drop_rows(table->rows, table->omitted_count, min_count);
        if (auto* list = std::get_if<List>(&block))
          drop_rows(list->entries, list->omitted_count, min_count);
      }
    }
  }
  return document;
}

std::string sanitize_line(std::string_view text) {
  const auto is_safe_character = [](char c) { return c >= ' ' && c <= '~' && c != '#'; };
  const std::size_t first_nonblank = std::min(text.find_first_not_of(" \t"), text.size());
  const bool is_workflow_command = text.substr(first_nonblank).starts_with("::");
  if (!is_workflow_command && std::ranges::all_of(text, is_safe_character))
    return std::string(text);
  std::string line = is_workflow_command ? "\\" : "";
  for (const char32_t c : decode_utf8(text)) {
    if (c == '[' && line.ends_with("##")) line += '\\';
    if (c == '\t') {
      line += ' ';
    } else if (c == '\n') {
      line += "\\n";
    } else {
      line += is_control_character(c) ? fmt::format("\\u{:04x}", std::uint32_t{c})
                                      : encode_utf8({&c, 1});
    }
  }
  return line;
}

std::vector<std::string> sanitize_output_lines(std::string_view output) {
  std::vector<std::string> lines;
  for (const auto segment : std::views::split(output, '\n')) {
    std::string_view line(segment.begin(), segment.end());
    line = line.substr(0, line.find_last_not_of('\r') + 1);
    lines.push_back(sanitize_line(strip_color_codes(line.substr(line.rfind('\r') + 1))));
  }
  return lines;
}

}  // namespace perfcheck
