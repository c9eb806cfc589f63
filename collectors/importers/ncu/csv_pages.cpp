#include "collectors/importers/ncu/csv_pages.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include <algorithm>

#include "collectors/importers/ncu/launch_assembler.hpp"

namespace perfcheck::ncu {
namespace {

/// A column of the raw page, which has one column per metric.
struct MetricColumn {
  std::size_t index;
  std::string name;
  std::optional<CounterIndex> counter_index;
  std::string unit;
};

struct ColumnLayout {
  explicit ColumnLayout(const CsvRow& header)
      : column_count(header.size()),
        id(header.find_column("ID")),
        process(header.find_column("Process ID")),
        kernel(header.find_column("Kernel Name")),
        grid(header.find_column("Grid Size")),
        block(header.find_column("Block Size")),
        device(header.find_column("Device")),
        invocations(header.find_column("Invocations")),
        name(header.find_column("Metric Name")),
        unit(header.find_column("Metric Unit")),
        value(header.find_column(invocations ? "Average" : "Metric Value")) {
    for (std::size_t i = 0; !name && i < header.size(); ++i) {
      if (header[i].contains('_'))
        metrics.push_back({i, std::string(header[i]), find_counter_index(header[i], {})});
    }
  }

  /// Returns the column that is numeric in every data row.
  [[nodiscard]] CsvColumn get_key_column() const {
    return id ? id : process ? process : invocations;
  }
  /// Metric rows omit the trailing columns for rule results.
  [[nodiscard]] std::size_t get_min_cell_count() const { return value ? *value + 1 : column_count; }

  std::size_t column_count;
  CsvColumn id, process, kernel, grid, block, device, invocations, name, unit, value;
  std::vector<MetricColumn> metrics;
};

double parse_integer_cell(std::string_view cell) {
  constexpr double max_value = 1e15;
  const double number = parse_localized_number(cell).get_grouped_value();
  return number < max_value ? number : 0;
}

Launch parse_launch_row(const CsvRow& row, const ColumnLayout& layout, const Input& input) {
  Launch launch{
      .name = std::string(row[layout.kernel]),
      .stated_shape = {parse_launch_dimensions(row[layout.grid]),
                       parse_launch_dimensions(row[layout.block])},
      .invocation_count = layout.invocations ? parse_integer_cell(row[layout.invocations]) : 1,
      .process = static_cast<std::int64_t>(parse_integer_cell(row[layout.process])),
      .device = static_cast<std::int64_t>(parse_integer_cell(row[layout.device]))};
  if (launch.name.empty() || launch.invocation_count < 1)
    throw make_input_error("import.incomplete_ncu_row", {{"location", input.get_line_location()}});
  return launch;
}

/// Detects the first row of each launch. Throws if the rows of a launch are not contiguous.
class LaunchBoundaryDetector {
 public:
  bool is_new_launch(const CsvRow& row, const ColumnLayout& layout, const Input& input) {
    key_.clear();
    for (const CsvColumn column : {layout.id, layout.process})
      key_.append(row[column]).append("\n");
    for (const CsvColumn column : {layout.device, layout.grid, layout.block, layout.kernel}) {
      if (!layout.id) key_.append(row[column]).append("\n");
    }
    if (key_ == current_key_) return false;
    current_key_ = key_;
    if (!seen_key_hashes_.insert(std::hash<std::string>{}(key_)).second) {
      throw make_input_error("import.noncontiguous_launch_rows",
                             {{"location", input.get_line_location()}});
    }
    return true;
  }

 private:
  std::string key_;
  std::string current_key_;
  boost::unordered_flat_set<std::size_t> seen_key_hashes_;
};

/// Returns false for program output and for rows of the nested tables that some sections print.
bool is_data_row(const CsvRow& row, const ColumnLayout& layout, const Input& input) {
  const auto is_number = [&](CsvColumn column) {
    return parse_localized_number(row[column]).is_number();
  };
  if (!is_number(layout.get_key_column())) return false;
  return input.is_line_unterminated() || row.size() >= layout.get_min_cell_count() ||
         (row.size() >= 3 && (!layout.process || is_number(layout.process)));
}

void check_cell_count(const CsvRow& row, const ColumnLayout& layout, const Input& input) {
  const std::size_t min_cell_count = layout.get_min_cell_count();
  if (row.size() < min_cell_count) {
    throw make_input_error("import.too_few_cells", {{"location", input.get_line_location()},
                                                    {"cell_count", row.size()},
                                                    {"expected_count", min_cell_count}});
  }
  if (row.size() > layout.column_count && !row[layout.column_count].empty()) {
    throw make_input_error("import.too_many_cells", {{"location", input.get_line_location()}});
  }
}

}  // namespace

bool is_csv_header(const CsvRow& row) {
  if (!row.find_column("Kernel Name")) return false;
  const ColumnLayout layout(row);
  return layout.get_key_column() &&
         ((layout.name && layout.value) || (layout.id && !layout.metrics.empty()));
}

void read_csv(Input& input, const LaunchSink& sink) {
  CsvRow row(input.read_line().value_or(""));
  ColumnLayout layout(row);
  LaunchBoundaryDetector boundary_detector;
  LaunchAssembler assembler(input, sink);
  while (row.read_next(input)) {
    if (!is_data_row(row, layout, input)) {
      // Each rank of a job prints a separate table.
      if (is_csv_header(row)) {
        layout = ColumnLayout(row);
        boundary_detector = {};
      } else if (row[layout.get_key_column()].empty() && row.size() >= layout.column_count) {
        for (MetricColumn& column : layout.metrics) column.unit = row[column.index];
      }
      continue;
    }
    check_cell_count(row, layout, input);
    if (!layout.name || boundary_detector.is_new_launch(row, layout, input))
      assembler.begin_launch(parse_launch_row(row, layout, input));
    if (!row[layout.name].empty())
      assembler.add_row(row[layout.name], row[layout.unit], row[layout.value]);
    for (const MetricColumn& column : layout.metrics)
      assembler.add_value(column.counter_index, column.name, column.unit, row[column.index]);
  }
  if (!assembler.has_launch() || assembler.is_launch_truncated())
    throw make_input_error("import.truncated_ncu_csv", {{"location", input.get_line_location()}});
  assembler.flush_launches();
}

}  // namespace perfcheck::ncu
