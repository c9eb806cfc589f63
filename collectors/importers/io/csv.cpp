#include "collectors/importers/io/csv.hpp"

#include <algorithm>

namespace perfcheck {

CsvRow::CsvRow(std::string_view header) {
  const auto count_occurrences = [&](char character) {
    return std::ranges::count(header, character);
  };
  is_single_column_ = header.starts_with('"') && header.find(",\"\"") < header.find("\",");
  if (!is_single_column_) delimiter_ = std::ranges::max({',', ';', '\t'}, {}, count_occurrences);
  parse_line(header);
}

/// Returns false if `line` ends inside a quoted cell.
bool CsvRow::split_line(std::string_view line, char delimiter) {
  text_.clear();
  cells_.clear();
  for (bool has_more_cells = true; has_more_cells;) {
    const std::size_t start = text_.size();
    for (bool is_escaped_quote = false; line.starts_with('"'); is_escaped_quote = true) {
      const std::size_t closing_quote = line.find('"', 1);
      if (closing_quote == std::string_view::npos) return false;
      text_ += is_escaped_quote ? line.substr(0, closing_quote) : line.substr(1, closing_quote - 1);
      line.remove_prefix(closing_quote + 1);
    }
    const std::string_view unquoted =
        line.starts_with(delimiter) ? std::string_view() : line.substr(0, line.find(delimiter));
    text_ += unquoted;
    cells_.emplace_back(start, text_.size());
    has_more_cells = unquoted.size() < line.size();
    line.remove_prefix(unquoted.size() + (has_more_cells ? 1 : 0));
  }
  return true;
}

bool CsvRow::parse_line(std::string_view line) {
  if (!is_single_column_) return split_line(line, delimiter_);
  if (!split_line(line, ';')) return false;
  split_line(std::string(text_), delimiter_);
  return true;
}

bool CsvRow::read_next(Input& input) {
  const std::optional<std::string_view> first_line = input.read_line();
  if (!first_line) return false;
  // Program output can contain an unmatched quote, so a row continues on the next line only if at
  // least 3 cells precede the quote.
  if (parse_line(*first_line) || (cells_.size() < 3 && !input.is_line_unterminated())) return true;
  constexpr int max_continuation_lines = 200;
  std::string lines(*first_line);
  for (int line_count = 0; line_count < max_continuation_lines; ++line_count) {
    const std::optional<std::string_view> next_line = input.read_line();
    if (!next_line) break;
    if (parse_line(lines.append("\n").append(*next_line))) return true;
  }
  throw make_input_error("import.unterminated_csv_cell", {{"location", input.get_line_location()}});
}

std::string_view CsvRow::operator[](CsvColumn column) const {
  if (!column || *column >= cells_.size()) return {};
  auto [start, end] = cells_[*column];
  while (start < end && text_[start] == ' ') ++start;
  while (start < end && text_[end - 1] == ' ') --end;
  return std::string_view(text_).substr(start, end - start);
}

CsvColumn CsvRow::find_column(std::string_view title) const {
  for (std::size_t column = 0; column < size(); ++column) {
    if ((*this)[column] == title) return column;
  }
  return std::nullopt;
}

}  // namespace perfcheck
