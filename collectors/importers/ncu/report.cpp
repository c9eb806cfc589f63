#include "collectors/importers/ncu/report.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <limits>

#include "collectors/importers/io/protobuf.hpp"

// A report is a sequence of blocks, each a header followed by code modules and results. The field
// numbers are from the protobuf definitions that ship with Nsight Compute.

namespace perfcheck::ncu {
namespace {

using protobuf::Field;
using protobuf::for_each_field;

struct MetricValue {
  std::uint64_t name_index = 0;
  double number = NAN;
  std::string text;
};

struct PendingResult {
  Launch launch;
  std::vector<MetricValue> metric_values;
  std::uint64_t max_name_index = 0;
};

/// Maps each index of the blocks' string tables, concatenated in file order, to its role: a
/// `CounterIndex`, `gpu_name_role` or `unused_role`.
class StringTable {
 public:
  void add_name(std::string_view name) {
    const std::optional<CounterIndex> counter_index = find_counter_index(name, {});
    roles_.push_back(counter_index                ? static_cast<std::int16_t>(*counter_index)
                     : name == gpu_name_attribute ? gpu_name_role
                                                  : unused_role);
  }

  [[nodiscard]] bool has_index(std::uint64_t name_index) const {
    return name_index < roles_.size();
  }
  [[nodiscard]] bool is_unused(std::uint64_t name_index) const {
    return has_index(name_index) && roles_[name_index] == unused_role;
  }

  void store_value(MetricValue& metric_value, Launch& launch) const {
    if (!has_index(metric_value.name_index) || is_unused(metric_value.name_index)) return;
    if (roles_[metric_value.name_index] == gpu_name_role) {
      launch.gpu_name = std::move(metric_value.text);
    } else if (!std::isnan(metric_value.number)) {
      launch.values[static_cast<CounterIndex>(roles_[metric_value.name_index])] =
          metric_value.number;
    }
  }

 private:
  static constexpr std::int16_t unused_role = -1;
  static constexpr std::int16_t gpu_name_role = -2;

  std::vector<std::int16_t> roles_;
};

struct BlockHeader {
  std::uint64_t module_count = 0;
  std::uint64_t kernel_count = 0;
  std::array<std::uint64_t, 3> non_kernel_counts{};
  std::uint64_t payload_size = 0;
  std::optional<std::int64_t> process;
};

constexpr auto non_kernel_names = std::to_array({"(range)", "(command list)", "(graph)"});

std::uint64_t read_message_end(Input& input) {
  const std::uint64_t size = protobuf::read_fixed(input, 4);
  return input.get_offset() + size;
}

BlockHeader read_block_header(Input& input, StringTable& strings) {
  BlockHeader header;
  for_each_field(input, read_message_end(input), [&](const Field& field) {
    if (field.number == 1) header.module_count = field.value;
    if (field.number == 2) header.kernel_count = field.value;
    if (field.number == 5) header.payload_size = static_cast<std::uint32_t>(field.value);
    if (field.number >= 7 && field.number <= 9)
      header.non_kernel_counts[field.number - 7] = field.value;
    if (field.number != 4 && field.number != 6) return;
    for_each_field(input, field.end_offset, [&](const Field& subfield) {
      if (subfield.number != 1) return;
      if (field.number == 4) strings.add_name(protobuf::read_string(input, subfield));
      if (field.number == 6) header.process = static_cast<std::int64_t>(subfield.value);
    });
  });
  return header;
}

void read_metric_value(Input& input, const Field& value, MetricValue& metric_value) {
  for_each_field(input, value.end_offset, [&](const Field& field) {
    switch (field.number) {
      case 1: metric_value.text = protobuf::read_string(input, field); break;
      case 2:
        metric_value.number = std::bit_cast<float>(static_cast<std::uint32_t>(field.value));
        break;
      case 3: metric_value.number = std::bit_cast<double>(field.value); break;
      case 4:
      case 5: metric_value.number = static_cast<double>(field.value); break;
      default: break;
    }
  });
}

void read_metric(Input& input, const Field& metric, const StringTable& strings,
                 PendingResult& result) {
  MetricValue metric_value;
  // The name and value precede the per-instance entries, which are most of the bytes.
  for (int parsed_field_count = 0;
       parsed_field_count < 2 && input.get_offset() < metric.end_offset;) {
    const Field field = protobuf::read_field(input, metric.end_offset);
    if (field.number == 1 && strings.is_unused(field.value)) return;
    if (field.number == 1) metric_value.name_index = field.value;
    if (field.number == 2) read_metric_value(input, field, metric_value);
    parsed_field_count += field.number <= 2 ? 1 : 0;
    protobuf::skip_to_offset(input, field.end_offset);
  }
  result.max_name_index = std::max(result.max_name_index, metric_value.name_index);
  result.metric_values.push_back(std::move(metric_value));
}

std::array<std::uint32_t, 3> read_dimensions(Input& input, const Field& sizes) {
  std::array<std::uint32_t, 3> values{};
  for_each_field(input, sizes.end_offset, [&](const Field& field) {
    if (field.number <= 3) values[field.number - 1] = static_cast<std::uint32_t>(field.value);
  });
  return values;
}

PendingResult read_kernel(Input& input, const StringTable& strings) {
  PendingResult result;
  std::array<std::string, 3> names;  // Mangled, function and demangled names.
  for_each_field(input, read_message_end(input), [&](const Field& field) {
    if (field.number == 13) read_metric(input, field, strings, result);
    if (field.number == 10) result.launch.stated_shape.grid = read_dimensions(input, field);
    if (field.number == 11) result.launch.stated_shape.block = read_dimensions(input, field);
    if (field.number >= 5 && field.number <= 7)
      names[field.number - 5] = protobuf::read_string(input, field);
  });
  // Prefers the mangled name: perfcheck demangles it as in a live trace, whereas some ncu releases
  // abbreviate the demangled name.
  const auto& [mangled, function_name, demangled] = names;
  const bool is_mangled = mangled.starts_with("_Z");
  result.launch.name = is_mangled               ? mangled
                       : !demangled.empty()     ? demangled
                       : !function_name.empty() ? function_name
                                                : mangled;
  return result;
}

PendingResult read_non_kernel(Input& input, const StringTable& strings, const char* name) {
  PendingResult result{.launch = {.name = name}};
  for_each_field(input, read_message_end(input), [&](const Field& field) {
    if (field.number == 4) read_metric(input, field, strings, result);
  });
  return result;
}

void emit_result(PendingResult& result, const StringTable& strings, const LaunchSink& sink) {
  for (MetricValue& metric_value : result.metric_values)
    strings.store_value(metric_value, result.launch);
  constexpr double max_device_index = 1e6;
  result.launch.device = static_cast<std::int64_t>(
      std::min(find_device_index(result.launch.values).value_or(0), max_device_index));
  sink(result.launch);
}

}  // namespace

void read_report(Input& input, const LaunchSink& sink) {
  input.skip_bytes(report_magic.size());
  protobuf::skip_to_offset(input, read_message_end(input));
  if (input.peek_bytes().empty()) protobuf::throw_truncated(input);

  StringTable strings;
  std::int64_t process = 0;
  std::deque<PendingResult> pending;  // A result can use names that a later block defines.
  const auto add_result = [&](PendingResult result) {
    constexpr std::size_t max_pending_results = 4096;
    result.launch.process = process;
    pending.push_back(std::move(result));
    while (!pending.empty() && (strings.has_index(pending.front().max_name_index) ||
                                pending.size() > max_pending_results)) {
      emit_result(pending.front(), strings, sink);
      pending.pop_front();
    }
  };
  while (!input.peek_bytes().empty()) {
    const BlockHeader header = read_block_header(input, strings);
    const std::uint64_t end_offset = input.get_offset() + header.payload_size;
    process = header.process.value_or(process);
    for (std::uint64_t i = 0; i < header.module_count; ++i)
      protobuf::skip_to_offset(input, read_message_end(input));
    for (std::uint64_t i = 0; i < header.kernel_count; ++i) add_result(read_kernel(input, strings));
    for (std::size_t kind = 0; kind < non_kernel_names.size(); ++kind) {
      for (std::uint64_t i = 0; i < header.non_kernel_counts[kind]; ++i)
        add_result(read_non_kernel(input, strings, non_kernel_names[kind]));
    }
    protobuf::skip_to_offset(input, end_offset);
  }
  for (PendingResult& result : pending) emit_result(result, strings, sink);
}

}  // namespace perfcheck::ncu
