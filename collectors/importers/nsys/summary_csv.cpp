#include "collectors/importers/nsys/summary_csv.hpp"

#include "collectors/aggregation/aggregator.hpp"
#include "collectors/importers/io/numbers.hpp"

namespace perfcheck::nsys {
namespace {

struct SummaryLayout {
  explicit SummaryLayout(const CsvRow& header)
      : instances(header.find_column("Instances")),
        name(header.find_column("Name")),
        grid(header.find_column("GridXYZ")),
        block(header.find_column("BlockXYZ")) {
    for (std::size_t i = 0; i < header.size(); ++i) {
      const std::string_view title = header[i];
      if (title == "Time (%)" || title == "Time(%)") time_percent = i;
      if (!title.starts_with("Total Time")) continue;
      const std::size_t parenthesis = title.find('(');
      total = i;
      unit_ns = parenthesis == std::string_view::npos
                    ? 1
                    : find_nanoseconds_per_unit(
                          title.substr(parenthesis + 1, title.size() - parenthesis - 2));
    }
  }

  CsvColumn instances, name, grid, block, time_percent, total;
  std::optional<double> unit_ns;
};

double parse_total_ns(const CsvRow& row, const SummaryLayout& layout,
                      DecimalMarkDetector& decimal_mark, const Input& input) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (i != layout.name && i != layout.grid && i != layout.block)
      decimal_mark.observe_number(parse_localized_number(row[i]));
  }
  const LocalizedNumber number = parse_localized_number(row[layout.total]);
  const std::optional<double> total =
      layout.unit_ns == 1 ? number.get_grouped_value() : decimal_mark.resolve_value(number);
  if (!number.is_number()) {
    throw make_input_error("import.invalid_total_time",
                           {{"location", input.get_line_location()}, {"value", row[layout.total]}});
  }
  if (!total) {
    throw make_input_error("import.ambiguous_total_time",
                           {{"location", input.get_line_location()}, {"value", row[layout.total]}});
  }
  return *total * layout.unit_ns.value_or(1);
}

}  // namespace

bool is_summary_header(const CsvRow& row) {
  const SummaryLayout layout(row);
  return layout.instances && layout.name && layout.total && layout.unit_ns;
}

Profile read_summary(Input& input) {
  CsvRow row(input.read_line().value_or(""));
  const SummaryLayout layout(row);
  Aggregator aggregator;
  NameTable names;
  DecimalMarkDetector decimal_mark;
  double percent_sum = 0;
  double row_count = 0;
  while (row.read_next(input)) {
    const double launch_count = parse_localized_number(row[layout.instances]).get_grouped_value();
    if (std::isnan(launch_count) && !parse_localized_number(row[layout.total]).is_number()) {
      // Another report can follow.
      if (row[0].empty()) continue;
      break;
    }
    if (row[layout.name].empty() || !(launch_count >= 1))
      throw make_input_error("import.incomplete_nsys_row",
                             {{"location", input.get_line_location()}});
    const double total_ns = parse_total_ns(row, layout, decimal_mark, input);
    aggregator.add_launches(
        names.intern_name(row[layout.name]), {},
        {parse_launch_dimensions(row[layout.grid]), parse_launch_dimensions(row[layout.block])},
        launch_count, total_ns, {});
    percent_sum +=
        decimal_mark.resolve_value(parse_localized_number(row[layout.time_percent])).value_or(NAN);
    ++row_count;
  }
  constexpr double max_rounding_error = 0.051;
  if (row_count == 0 || percent_sum + (max_rounding_error * row_count) < 100) {
    throw make_input_error("import.truncated_nsys_summary",
                           {{"location", input.get_line_location()}, {"percent", percent_sum}});
  }
  do {
    if (is_summary_header(row)) {
      throw make_input_error("import.multiple_nsys_summaries",
                             {{"location", input.get_line_location()}});
    }
  } while (row.read_next(input));

  Profile profile;
  profile.runs.push_back(std::move(aggregator)
                             .to_run(
                                 input.get_origin(), [&](std::int64_t id) { return names[id]; },
                                 [](DeviceLocation) { return GpuDescription{}; }));
  return profile;
}

}  // namespace perfcheck::nsys
