#include "harness/util/units.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

namespace perfcheck {
namespace {

struct Scale {
  Unit unit;
  std::string_view suffix;
  double factor;
  bool is_used_for_output = false;
};

// Within a unit, the scales used for output are in ascending order.
constexpr auto scales = std::to_array<Scale>({
    {Unit::nanoseconds, "ns", 1, true},
    {Unit::nanoseconds, "us", 1e3, true},
    {Unit::nanoseconds, "µs", 1e3},
    {Unit::nanoseconds, "ms", 1e6, true},
    {Unit::nanoseconds, "s", 1e9, true},
    {Unit::nanoseconds, "m", 60e9},
    {Unit::nanoseconds, "min", 60e9},
    {Unit::nanoseconds, "h", 3600e9},
    {Unit::bytes, "", 1},
    {Unit::bytes, "B", 1, true},
    {Unit::bytes, "KiB", 0x1p10, true},
    {Unit::bytes, "MiB", 0x1p20, true},
    {Unit::bytes, "GiB", 0x1p30, true},
    {Unit::bytes, "kB", 1e3},
    {Unit::bytes, "MB", 1e6},
    {Unit::bytes, "GB", 1e9},
    {Unit::percent, "%", 1},
    {Unit::count, "", 1},
    {Unit::hertz, "MHz", 1e6, true},
    {Unit::hertz, "GHz", 1e9, true},
});

std::string format_three_digits(double value) {
  const double magnitude = std::abs(value);
  if (magnitude >= 99.95) return fmt::format("{:.0f}", value);
  return fmt::format("{:.{}f}", value, magnitude >= 9.995 ? 1 : 2);
}

std::string format_without_trailing_zeros(double value) {
  return std::abs(value) >= 99.95 ? format_three_digits(value) : fmt::format("{:.3g}", value);
}

}  // namespace

std::optional<double> parse_quantity(std::string_view text, Unit unit) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || number < 0) return std::nullopt;
  std::string_view suffix(end, text.end());
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  for (const Scale& scale : scales) {
    if (scale.unit == unit && scale.suffix == suffix && std::isfinite(number * scale.factor)) {
      return number * scale.factor;
    }
  }
  return std::nullopt;
}

std::string_view get_example_quantity(Unit unit) {
  switch (unit) {
    case Unit::nanoseconds: return R"("250us", "90s" or "10m")";
    case Unit::bytes: return R"("48KiB")";
    case Unit::percent: return R"("5%")";
    case Unit::hertz: return R"("1.4GHz")";
    case Unit::count: break;
  }
  return "64";
}

std::string format_quantity(double value, Unit unit) {
  if (unit == Unit::count && value >= 1e6)
    return value >= 0.9995e9 ? format_three_digits(value / 1e9) + " G"
                             : format_three_digits(value / 1e6) + " M";
  if (unit == Unit::count) return format_without_trailing_zeros(value);
  if (unit == Unit::percent) return format_without_trailing_zeros(value) + "%";
  Scale best{unit, {}, 1};
  for (const Scale& scale : scales) {
    if (scale.unit != unit || !scale.is_used_for_output) continue;
    if (!best.is_used_for_output || std::abs(value) >= 0.9995 * scale.factor) best = scale;
  }
  const double scaled = value / best.factor;
  return fmt::format(
      "{} {}",
      unit == Unit::bytes ? format_without_trailing_zeros(scaled) : format_three_digits(scaled),
      best.suffix);
}

std::string format_change(double ratio) {
  return ratio >= 3 ? format_three_digits(ratio) + "x" : fmt::format("{:+.1f}%", (ratio - 1) * 100);
}

}  // namespace perfcheck
