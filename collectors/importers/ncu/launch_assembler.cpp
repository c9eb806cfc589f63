#include "collectors/importers/ncu/launch_assembler.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>

namespace perfcheck::ncu {
namespace {

bool is_absent_value(std::string_view value) {
  return value.empty() || value.starts_with("(!)") || value.starts_with('-') ||
         std::ranges::any_of(
             std::array{"n/a", "nan", "inf", "no data"},
             [&](const char* placeholder) { return boost::iends_with(value, placeholder); });
}

}  // namespace

void LaunchAssembler::begin_launch(Launch launch) {
  end_launch();
  current_launch_.emplace(std::move(launch));
}

void LaunchAssembler::add_row(std::string_view name, std::string_view unit,
                              std::string_view value) {
  add_value(find_counter_index(name, unit), name, unit, value);
}

/// No kernel takes less than 1 µs under ncu, so a mark in a nanosecond value is a thousands
/// separator.
double LaunchAssembler::validate_duration(const LocalizedNumber& number, std::string_view unit,
                                          std::string_view value) const {
  if (!find_nanoseconds_per_unit(unit)) {
    throw make_input_error("import.invalid_duration_unit",
                           {{"location", input_.get_line_location()}, {"unit", unit}});
  }
  const double printed_duration = number.get_grouped_value();
  if (get_unit_scale(unit) == 1 && printed_duration < 1000 &&
      printed_duration != std::floor(printed_duration)) {
    throw make_input_error("import.fractional_duration",
                           {{"location", input_.get_line_location()}, {"value", value}});
  }
  return printed_duration;
}

void LaunchAssembler::add_value(std::optional<CounterIndex> counter_index, std::string_view name,
                                std::string_view unit, std::string_view value) {
  if (!current_launch_) return;
  PendingLaunch& entry = *current_launch_;
  ++entry.row_count;
  entry.last_row_name = name;
  if (!counter_index && name == gpu_name_attribute) entry.launch.gpu_name = value;
  if ((!counter_index && unit != "%") || is_absent_value(value)) return;

  value = value.substr(0, value.find(" ("));  // Per-instance values can follow.
  const LocalizedNumber number = parse_localized_number(value);
  decimal_mark_.observe_number(number);
  if (!counter_index || !std::isnan(entry.launch.values[*counter_index])) return;
  if (!number.is_number()) {
    throw make_input_error(
        "import.invalid_metric_value",
        {{"location", input_.get_line_location()}, {"metric", name}, {"value", value}});
  }
  const double scale = get_unit_scale(unit);
  std::optional<double> resolved = decimal_mark_.resolve_value(number);
  if (is_duration(*counter_index)) {
    const double printed_duration = validate_duration(number, unit, value);
    if (scale == 1) resolved = printed_duration;
  }
  // Counts are never printed with three decimals.
  if (!resolved && scale == 1 && unit != "%") resolved = number.get_grouped_value();
  entry.launch.values[*counter_index] = resolved.value_or(0) * scale;
  if (resolved) return;
  entry.ambiguous_values.push_back({*counter_index, number, scale, input_.get_line_number(),
                                    std::string(name), std::string(unit), std::string(value)});
}

bool LaunchAssembler::is_launch_truncated() const {
  return current_launch_ && (current_launch_->row_count == 0 ||
                             (current_launch_->row_count < previous_row_count_ &&
                              current_launch_->last_row_name != previous_last_row_name_));
}

void LaunchAssembler::end_launch() {
  if (current_launch_ && current_launch_->row_count > 0) {
    previous_row_count_ = current_launch_->row_count;
    previous_last_row_name_ = current_launch_->last_row_name;
    pending_launches_.push_back(*std::move(current_launch_));
    constexpr std::size_t max_pending_launches = 1000;
    emit_pending_launches(pending_launches_.size() > max_pending_launches);
  }
  current_launch_.reset();
}

void LaunchAssembler::emit_pending_launches(bool is_forced) {
  for (PendingLaunch& entry : pending_launches_) {
    for (const AmbiguousValue& ambiguous : entry.ambiguous_values) {
      const std::optional<double> value = decimal_mark_.resolve_value(ambiguous.number);
      if (!value && !is_forced) return;
      if (!value) {
        throw make_input_error("import.ambiguous_metric_value",
                               {{"location", input_.get_line_location(ambiguous.line_number)},
                                {"metric", ambiguous.name},
                                {"value", ambiguous.text},
                                {"unit", ambiguous.unit},
                                {"decimal_point_value", ambiguous.number.decimal_point_value},
                                {"decimal_comma_value", ambiguous.number.decimal_comma_value}});
      }
      entry.launch.values[ambiguous.counter_index] = *value * ambiguous.scale;
    }
  }
  for (const PendingLaunch& entry : pending_launches_) sink_(entry.launch);
  pending_launches_.clear();
}

void LaunchAssembler::flush_launches() {
  end_launch();
  emit_pending_launches(true);
}

}  // namespace perfcheck::ncu
