#include "collectors/importers/ncu/counters.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include <algorithm>
#include <array>
#include <cmath>

#include "collectors/importers/io/numbers.hpp"

namespace perfcheck::ncu {
namespace {

struct MetricFormula {
  Metric metric;
  Counter counter;
};

/// Tried in this order, after the counter that the metric table names.
constexpr auto fallback_formulas = std::to_array<MetricFormula>({
    // clang-format off
    {Metric::registers, {"launch__registers_per_thread"}},
    {Metric::shared_memory, {"launch__shared_mem_per_block_static", CombineOperation::sum, "launch__shared_mem_per_block_dynamic"}},
    {Metric::theoretical_occupancy, {"sm__maximum_warps_per_active_cycle_pct"}},
    {Metric::waves, {"launch__waves_per_multiprocessor"}},
    {Metric::multiprocessors, {"launch__sm_count"}},
    {Metric::multiprocessors, {"device__attribute_multiprocessor_count"}},
    {Metric::sol_dram, {"dram__throughput.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::tensor_utilization, {"sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::tensor_utilization, {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"}},
    {Metric::tensor_utilization, {"sm__pipe_tensor_cycles_active_v2.avg.pct_of_peak_sustained_active"}},
    {Metric::dram_bytes, {"dram__bytes_read.sum", CombineOperation::sum, "dram__bytes_write.sum"}},
    {Metric::dram_bytes, {"dram__bytes_op_read.sum", CombineOperation::sum, "dram__bytes_op_write.sum"}},
    {Metric::instructions, {"sm__inst_executed.sum"}},
    {Metric::cycles, {"gpc__cycles_elapsed.max"}},
    {Metric::sm_clock, {"gpc__cycles_elapsed.avg.per_second"}},
    {Metric::fp64_utilization, {"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {Metric::fp64_utilization, {"sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active"}},
    {Metric::excess_sectors, {"derived__memory_l2_theoretical_sectors_global_excessive", CombineOperation::percentage, "memory_l2_theoretical_sectors_global"}},
    {Metric::excess_sectors, {"derived__memory_l2_sectors_global_excessive", CombineOperation::percentage, "memory_l2_sectors_global"}},
    // clang-format on
});

/// Counters that are not metrics themselves. They have the first indices in `CounterValues`.
enum AuxiliaryCounter : std::uint8_t {
  duration,
  grid_x,
  grid_y,
  grid_z,
  grid_size,
  block_size,
  blocks_by_registers,
  blocks_by_shared_memory,
  blocks_by_warps,
  blocks_by_hardware,
  blocks_by_barriers,
  dram_rate,
  device_index,
};

constexpr auto auxiliary_counter_names = std::to_array<std::string_view>(
    {"gpu__time_duration.sum", "launch__grid_dim_x", "launch__grid_dim_y", "launch__grid_dim_z",
     "launch__grid_size", "launch__block_size", "launch__occupancy_limit_registers",
     "launch__occupancy_limit_shared_mem", "launch__occupancy_limit_warps",
     "launch__occupancy_limit_blocks", "launch__occupancy_limit_barriers",
     "dram__bytes.sum.per_second", "device__attribute_device_index"});

struct CounterAlias {
  std::string_view spelling;
  std::string_view counter;
  // `Memory Throughput` is a percentage in one section and a rate in another.
  bool is_percentage = false;
};

constexpr CounterAlias make_percentage_alias(std::string_view spelling, Metric metric) {
  return {spelling, get_metric_info(metric).counter.name, true};
}

constexpr CounterAlias make_alias(std::string_view spelling, Metric metric) {
  return {spelling, get_metric_info(metric).counter.name};
}

/// Current labels, labels of earlier releases, and the counter names on Pascal.
constexpr auto counter_aliases = std::to_array<CounterAlias>({
    {"Duration", auxiliary_counter_names[duration]},
    {"gpu__time_duration", auxiliary_counter_names[duration]},
    {"gpu__time_duration.avg", auxiliary_counter_names[duration]},
    {"Grid Size", auxiliary_counter_names[grid_size]},
    {"Block Size", auxiliary_counter_names[block_size]},
    {"Block Limit Registers", auxiliary_counter_names[blocks_by_registers]},
    {"Block Limit Shared Mem", auxiliary_counter_names[blocks_by_shared_memory]},
    {"Block Limit Warps", auxiliary_counter_names[blocks_by_warps]},
    {"Block Limit SM", auxiliary_counter_names[blocks_by_hardware]},
    {"Block Limit Barriers", auxiliary_counter_names[blocks_by_barriers]},
    {"Memory Throughput", auxiliary_counter_names[dram_rate]},
    {"Registers Per Thread", "launch__registers_per_thread"},
    {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static"},
    {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"},
    {"Waves Per SM", "launch__waves_per_multiprocessor"},
    {"# SMs", "launch__sm_count"},
    {"Elapsed Cycles", "gpc__cycles_elapsed.max"},
    {"SM Frequency", "gpc__cycles_elapsed.avg.per_second"},
    {"Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct", true},
    {"Tensor (All)", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active", true},
    {"FP64", "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active", true},
    make_percentage_alias("Achieved Occupancy", Metric::occupancy),
    make_percentage_alias("Compute (SM) Throughput", Metric::sol_sm),
    make_percentage_alias("Compute (SM) [%]", Metric::sol_sm),
    make_percentage_alias("SM [%]", Metric::sol_sm),
    make_percentage_alias("SOL SM", Metric::sol_sm),
    make_percentage_alias("Memory Throughput", Metric::sol_memory),
    make_percentage_alias("Memory [%]", Metric::sol_memory),
    make_percentage_alias("SOL Memory", Metric::sol_memory),
    make_percentage_alias("DRAM Throughput", Metric::sol_dram),
    make_percentage_alias("SOL DRAM", Metric::sol_dram),
    make_percentage_alias("SOL FB", Metric::sol_dram),
    make_percentage_alias("L1/TEX Cache Throughput", Metric::sol_l1),
    make_percentage_alias("SOL L1/TEX Cache", Metric::sol_l1),
    make_percentage_alias("SOL TEX", Metric::sol_l1),
    make_percentage_alias("L2 Cache Throughput", Metric::sol_l2),
    make_percentage_alias("SOL L2 Cache", Metric::sol_l2),
    make_percentage_alias("SOL L2", Metric::sol_l2),
    make_percentage_alias("L1/TEX Hit Rate", Metric::l1_hit_rate),
    make_percentage_alias("L1 Hit Rate", Metric::l1_hit_rate),
    make_percentage_alias("L2 Hit Rate", Metric::l2_hit_rate),
    make_alias("Executed Instructions", Metric::instructions),
    make_alias("Avg. Active Threads Per Warp", Metric::active_threads),
    make_alias("Stall Long Scoreboard", Metric::stall_long_scoreboard),
    make_alias("Stall Short Scoreboard", Metric::stall_short_scoreboard),
    make_alias("Stall Barrier", Metric::stall_barrier),
    make_alias("Stall MIO Throttle", Metric::stall_mio_throttle),
    make_alias("Stall LG Throttle", Metric::stall_lg_throttle),
    make_alias("Stall Math Pipe Throttle", Metric::stall_math_pipe_throttle),
    make_alias("sm__sol_pct", Metric::sol_sm),
    make_alias("gpu__compute_memory_sol_pct", Metric::sol_memory),
    make_alias("fbpa__sol_pct", Metric::sol_dram),
    make_alias("tex__sol_pct", Metric::sol_l1),
    make_alias("ltc__sol_pct", Metric::sol_l2),
    make_alias("sm__active_warps_avg_per_active_cycle_pct", Metric::occupancy),
    make_alias("smsp__inst_executed_sum", Metric::instructions),
});

struct IndexedFormula {
  Metric metric;
  CombineOperation combine;
  CounterIndex first;
  CounterIndex second;
};

struct CounterTable {
  using IndexMap = boost::unordered_flat_map<std::string_view, CounterIndex>;

  IndexMap counters;
  IndexMap labels;
  IndexMap percentage_labels;
  std::vector<IndexedFormula> formulas;
  std::size_t counter_count = 0;
};

CounterTable make_counter_table() {
  CounterTable table;
  const auto register_counter = [&](std::string_view name) {
    return table.counters.emplace(name, table.counters.size()).first->second;
  };
  const auto add_formula = [&](Metric metric, const Counter& counter) {
    const CounterIndex first = register_counter(counter.name);
    table.formulas.push_back(
        {metric, counter.combine, first,
         counter.second_name != nullptr ? register_counter(counter.second_name) : first});
  };
  std::ranges::for_each(auxiliary_counter_names, register_counter);
  for (const MetricInfo& metric : metric_table) {
    if (metric.counter.name != nullptr) add_formula(metric.metric, metric.counter);
  }
  for (const MetricFormula& formula : fallback_formulas)
    add_formula(formula.metric, formula.counter);
  table.counter_count = table.counters.size();
  for (const CounterAlias& alias : counter_aliases) {
    const bool is_counter = alias.spelling.contains("__");
    (is_counter            ? table.counters
     : alias.is_percentage ? table.percentage_labels
                           : table.labels)
        .emplace(alias.spelling, table.counters.at(alias.counter));
  }
  return table;
}

const CounterTable& get_counter_table() {
  static const CounterTable table = make_counter_table();
  return table;
}

/// Returns `value` if it is finite and non-negative.
std::optional<double> validate_value(double value) {
  return std::isfinite(value) && value >= 0 ? std::optional(value) : std::nullopt;
}

/// Returns the occupancy in percent if `resource` were the only limit.
std::optional<double> compute_occupancy_limit(AuxiliaryCounter resource,
                                              const CounterValues& values, const Metrics& metrics) {
  double min_block_count = NAN;
  for (CounterIndex index = blocks_by_registers; index <= blocks_by_barriers; ++index) {
    if (values[index] > 0) min_block_count = std::fmin(min_block_count, values[index]);
  }
  const std::optional<double> limit = validate_value(
      metrics[Metric::theoretical_occupancy].value_or(NAN) * values[resource] / min_block_count);
  return limit && *limit > 0 ? std::optional(std::min(*limit, 100.0)) : std::nullopt;
}

}  // namespace

CounterValues make_empty_values() {
  CounterValues values(get_counter_table().counter_count, NAN);
  return values;
}

std::optional<CounterIndex> find_counter_index(std::string_view name, std::string_view unit) {
  const CounterTable& table = get_counter_table();
  const CounterTable::IndexMap* indices = unit == "%" ? &table.percentage_labels : &table.labels;
  if (const std::size_t separator = name.find("__"); separator != std::string_view::npos) {
    const std::size_t parenthesis = name.rfind('(', separator);
    if (parenthesis != std::string_view::npos)
      name = name.substr(parenthesis + 1, name.size() - parenthesis - 2);
    indices = &table.counters;
  } else if (name.starts_with("memory_")) {
    indices = &table.counters;
  }
  const auto found = indices->find(name);
  return found != indices->end() ? std::optional(found->second) : std::nullopt;
}

bool is_duration(CounterIndex index) { return index == duration; }

std::optional<double> find_duration_ns(const CounterValues& values) {
  return values[duration] > 0 ? validate_value(values[duration]) : std::nullopt;
}

std::optional<double> find_device_index(const CounterValues& values) {
  return validate_value(values[device_index]);
}

Metrics compute_metrics(const CounterValues& values) {
  Metrics metrics;
  for (const IndexedFormula& formula : get_counter_table().formulas) {
    if (validate_value(values[formula.first]) && validate_value(values[formula.second]) &&
        !metrics[formula.metric]) {
      metrics.set(formula.metric,
                  validate_value(combine_counters(formula.combine, values[formula.first],
                                                  values[formula.second])));
    }
  }
  if (!metrics[Metric::dram_bytes])
    metrics.set(Metric::dram_bytes,
                validate_value(std::round(values[dram_rate] * values[duration] / 1e9)));
  metrics.set(Metric::register_limit,
              compute_occupancy_limit(blocks_by_registers, values, metrics));
  metrics.set(Metric::shared_memory_limit,
              compute_occupancy_limit(blocks_by_shared_memory, values, metrics));
  return metrics;
}

Shape compute_shape(const CounterValues& values, Shape stated_shape) {
  if (compute_volume(stated_shape.block) == 0) {
    stated_shape = {{to_uint32_or_zero(values[grid_size]), 1, 1},
                    {to_uint32_or_zero(values[block_size]), 1, 1}};
  }
  if (values[grid_x] * values[grid_y] * values[grid_z] > 0) {
    stated_shape.grid = {to_uint32_or_zero(values[grid_x]), to_uint32_or_zero(values[grid_y]),
                         to_uint32_or_zero(values[grid_z])};
  } else if (compute_volume(stated_shape.block) > 0 &&
             values[grid_size] * compute_volume(stated_shape.block) ==
                 compute_volume(stated_shape.grid)) {
    for (std::size_t i = 0; i < 3; ++i) stated_shape.grid[i] /= stated_shape.block[i];
  }
  return compute_volume(stated_shape.grid) * compute_volume(stated_shape.block) > 0 ? stated_shape
                                                                                    : Shape{};
}

}  // namespace perfcheck::ncu
