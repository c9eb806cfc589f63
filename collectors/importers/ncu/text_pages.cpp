#include "collectors/importers/ncu/text_pages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "collectors/importers/ncu/launch_assembler.hpp"
#include "harness/util/text.hpp"

namespace perfcheck::ncu {
namespace {

constexpr auto npos = std::string_view::npos;

/// Returns `line` with whitespace collapsed, and without the leading `>` of an email or forum
/// quotation.
std::string normalize_line(std::string_view line) {
  std::string text;
  text.reserve(line.size());
  for (std::size_t index = 0; index < line.size(); ++index) {
    const bool is_no_break_space =
        line[index] == '\xc2' && line.substr(index + 1).starts_with('\xa0');
    index += is_no_break_space ? 1 : 0;
    if (is_no_break_space || line[index] == ' ' || line[index] == '\t' ||
        (text.empty() && line[index] == '>')) {
      if (!text.empty() && text.back() != ' ') text += ' ';
    } else {
      text += line[index];
    }
  }
  if (text.ends_with(' ')) text.pop_back();
  return text;
}

std::optional<std::int64_t> parse_number_after(std::string_view text, std::string_view prefix) {
  const std::size_t index = text.rfind(prefix);
  std::int64_t number = 0;
  if (index == npos ||
      std::from_chars(&text[index] + prefix.size(), text.end(), number).ec != std::errc{})
    return std::nullopt;
  return number;
}

/// Returns the end offset of the kernel name in a launch `line` without `(grid)x(block)`, or
/// `npos`.
std::size_t find_name_end(std::string_view line) {
  if (line.ends_with(" invocations") || line.ends_with(" invocation"))
    return line.rfind(", Block Size ");
  if (!parse_number_after(line, ", Context ") ||
      (!parse_number_after(line, ", Stream ") && !parse_number_after(line, ", CC "))) {
    return npos;
  }
  const std::string_view prefix = line.substr(0, line.rfind(", Context "));
  const std::size_t comma = prefix.rfind(", ");
  // `, 2020-Sep-10 12:00:00`
  const bool has_timestamp = comma != npos && is_digit(prefix.back()) &&
                             prefix.find(':', comma) != npos && is_digit(line[comma + 2]);
  return has_timestamp ? comma : prefix.size();
}

/// Parses `line` from the right, because a kernel name can contain any character.
std::optional<Launch> parse_launch_line(std::string_view line) {
  if (!line.contains(", ") || line.starts_with("==")) return std::nullopt;
  const std::size_t shape_separator = line.rfind(")x(");
  const std::size_t name_size =
      shape_separator != npos ? line.rfind(" (", shape_separator) : find_name_end(line);
  if (name_size == npos) return std::nullopt;
  const std::string_view suffix = line.substr(name_size);
  std::optional<std::int64_t> invocation_count = parse_number_after(suffix, ", Invocations ");
  Shape shape;
  if (shape_separator != npos) {
    if (!invocation_count && !parse_number_after(suffix, ", Context ")) return std::nullopt;
    shape = {parse_launch_dimensions(suffix),
             parse_launch_dimensions(line.substr(shape_separator))};
  } else if (const auto block = parse_number_after(suffix, "Block Size ")) {
    shape = {
        {static_cast<std::uint32_t>(parse_number_after(suffix, "Grid Size ").value_or(0)), 1, 1},
        {static_cast<std::uint32_t>(*block), 1, 1}};
    invocation_count = parse_number_after(suffix, ", ");
  }
  if (invocation_count.value_or(1) < 1) return std::nullopt;
  return Launch{.name = std::string(line.substr(0, name_size)),
                .stated_shape = shape,
                .invocation_count = static_cast<double>(invocation_count.value_or(1)),
                .device = parse_number_after(suffix, ", Device ").value_or(-1)};
}

struct MetricRow {
  std::string_view name;
  std::string_view unit;
  std::string_view value;
};

std::string_view get_last_token(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

std::string_view remove_last_token(std::string_view text) {
  return text.substr(0, text.size() - std::min(text.size(), get_last_token(text).size() + 1));
}

/// Returns the last of `values`: minimum, maximum and average. If spaces separate thousands, the
/// decimals delimit the values.
std::string_view extract_average(std::string_view values) {
  if (std::ranges::count(values, ' ') <= 2) return get_last_token(values);
  const std::size_t decimal_mark = remove_last_token(values).find_last_of(".,");
  return decimal_mark == npos ? get_last_token(values)
                              : values.substr(values.find(' ', decimal_mark) + 1);
}

std::optional<MetricRow> parse_metric_row(std::string_view line, bool is_summary) {
  const auto is_value = [](std::string_view token) {
    return !token.empty() &&
           (is_digit(token.front()) || token == "n/a" || token == "nan" || token == "(!)");
  };
  std::string_view prefix = line;
  while (is_value(get_last_token(prefix))) prefix = remove_last_token(prefix);
  if (prefix.empty() || prefix.size() == line.size()) return std::nullopt;
  const std::string_view values = line.substr(prefix.size() + 1);
  MetricRow row{remove_last_token(prefix), get_last_token(prefix),
                is_summary ? extract_average(values) : values};
  if (row.name.empty() || find_counter_index(prefix, {})) return MetricRow{prefix, {}, row.value};
  if (row.unit.starts_with('[') && row.unit.ends_with(']'))
    row.unit = row.unit.substr(1, row.unit.size() - 2);
  return row;
}

/// Excludes the separator between two rule messages, whose first column has five dashes.
bool is_table_separator(std::string_view line) { return line.starts_with("------"); }

bool is_rule_message(std::string_view line) {
  return std::ranges::any_of(std::array{"OPT ", "INF ", "WRN ", "ERR "},
                             [&](const char* tag) { return line.starts_with(tag); });
}

bool is_process_header(std::string_view line) {
  const std::size_t closing_bracket = line.find("] ");
  return line.starts_with('[') && closing_bracket != npos &&
         parse_number_after(line.substr(0, closing_bracket), "[") &&
         line.find('@', closing_bracket) != npos;
}

class TextReader {
 public:
  TextReader(Input& input, const LaunchSink& sink) : input_(input), assembler_(input, sink) {}

  void read_launches() {
    while (const std::optional<std::string_view> line = input_.read_line())
      parse_line(normalize_line(*line));
    // An excerpt may end anywhere except inside a number.
    const bool is_full_output = process_ != 0;
    if ((is_in_table_ && (is_full_output || input_.is_line_unterminated())) ||
        (is_full_output && assembler_.is_launch_truncated())) {
      throw make_input_error("import.truncated_ncu_text",
                             {{"location", input_.get_line_location()}});
    }
    assembler_.flush_launches();
  }

 private:
  void parse_line(const std::string& line) {
    if (line.empty()) return;
    if (is_table_separator(line)) {
      is_in_table_ = !sections_.empty() && !is_in_table_;
    } else if (is_rule_message(line)) {
      is_in_table_ = false;
    } else if (line.starts_with("Metric Name")) {
      is_in_table_ = false;  // The separator below the header starts the table again.
      is_summary_ = line.ends_with("Average");
    } else if (line.starts_with("Section: ")) {
      is_in_table_ = false;
      if (!sections_.insert(line).second && unnamed_count_ > 0) begin_unnamed_launch(line);
    } else if (is_process_header(line)) {
      process_ = parse_number_after(line.substr(0, line.find(']')), "[").value_or(0);
    } else if (line.starts_with("Device ") && line.contains(", CC ")) {
      device_ = parse_number_after(line, "Device ").value_or(0);
    } else if (std::optional<Launch> launch = parse_launch_line(line)) {
      launch->process = process_;
      if (launch->device < 0) launch->device = device_;
      is_summary_ = line.find("nvocation", launch->name.size()) != npos;
      is_in_table_ = false;
      sections_.clear();
      unnamed_count_ = 0;
      assembler_.begin_launch(*std::move(launch));
    } else if (const std::optional<MetricRow> row = parse_metric_row(line, is_summary_)) {
      if (!assembler_.has_launch()) begin_unnamed_launch({});
      if (row->name.starts_with(gpu_name_attribute)) return;  // Its value can span two lines.
      // A rule message can also end in a number.
      if (is_in_table_ || row->name.contains("__") || find_counter_index(row->name, row->unit))
        assembler_.add_row(row->name, row->unit, row->value);
    }
  }

  void begin_unnamed_launch(const std::string& first_section) {
    if (!first_section.empty()) sections_ = {first_section};
    assembler_.begin_launch(
        {.name = ++unnamed_count_ == 1 ? "unnamed" : fmt::format("unnamed_{}", unnamed_count_)});
  }

  Input& input_;
  LaunchAssembler assembler_;
  std::set<std::string> sections_;  // Section titles of the current launch.
  std::int64_t process_ = 0;
  std::int64_t device_ = 0;
  int unnamed_count_ = 0;
  bool is_in_table_ = false;
  bool is_summary_ = false;
};

}  // namespace

bool is_process_line(std::string_view line) {
  return line.contains('@') && is_process_header(normalize_line(line));
}

bool is_launch_line(std::string_view line) {
  return (line.contains("Context") || line.contains("nvocation")) &&
         parse_launch_line(normalize_line(line));
}

bool is_excerpt_line(std::string_view line) {
  const std::string text = normalize_line(line);
  const std::optional<MetricRow> row = parse_metric_row(text, false);
  return text.starts_with("Section: GPU Speed Of Light") ||
         (row && !row->unit.empty() && find_counter_index(row->name, row->unit));
}

void read_text(Input& input, const LaunchSink& sink) { TextReader(input, sink).read_launches(); }

}  // namespace perfcheck::ncu
