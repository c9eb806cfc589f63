#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collectors/importers/io/input.hpp"

namespace perfcheck {

/// A column index, or `std::nullopt` if the table lacks the column.
using CsvColumn = std::optional<std::size_t>;

/// The current row of a CSV table. Other program output may surround or separate the rows.
class CsvRow {
 public:
  /// Parses `header` and detects its delimiter: a comma, or a spreadsheet's semicolon or tab.
  explicit CsvRow(std::string_view header);

  /// Replaces this row with the next row of `input`. Returns false at the end of `input`.
  bool read_next(Input& input);

  [[nodiscard]] std::size_t size() const { return cells_.size(); }
  /// Returns the trimmed cell at `column`, or empty text if there is no such cell.
  [[nodiscard]] std::string_view operator[](CsvColumn column) const;
  /// Returns the column of the first cell that equals `title`.
  [[nodiscard]] CsvColumn find_column(std::string_view title) const;

 private:
  bool split_line(std::string_view line, char delimiter);
  bool parse_line(std::string_view line);

  char delimiter_ = ',';
  // A spreadsheet that expects semicolons saved each row as one quoted cell.
  bool is_single_column_ = false;
  std::string text_;
  std::vector<std::pair<std::size_t, std::size_t>> cells_;  // Start and end offsets in `text_`.
};

}  // namespace perfcheck
