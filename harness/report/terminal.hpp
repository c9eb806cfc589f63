#pragma once

#include <cstddef>
#include <string>

#include "harness/report/document.hpp"

namespace perfcheck {

struct TerminalOptions {
  std::size_t width = 160;   ///< In columns. Names in tables are truncated to fit.
  bool wraps_lines = false;  ///< Off for logs, so that each sentence is one searchable line.
  bool uses_color = false;
};

[[nodiscard]] std::string to_terminal(const Document& document, const TerminalOptions& screen);

}  // namespace perfcheck
