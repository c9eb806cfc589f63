#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perfcheck {

/// Base units. Percentages are on a scale of 100.
enum class Unit : std::uint8_t { nanoseconds, bytes, percent, count, hertz };

/// Parses `text`, such as "1.5 ms", "48KiB" or "40%", into the base unit `unit`. Only a count or a
/// number of bytes may omit its suffix. Returns `std::nullopt` for any other text, including a
/// negative or infinite number.
[[nodiscard]] std::optional<double> parse_quantity(std::string_view text, Unit unit);

/// Returns an example that `parse_quantity` accepts for `unit`, for error messages.
[[nodiscard]] std::string_view get_example_quantity(Unit unit);

/// Formats `value` with three significant digits, in a multiple of `unit` that suits its magnitude.
[[nodiscard]] std::string format_quantity(double value, Unit unit);

/// Returns "+12.3%" for a `ratio` of 1.123, and "4.50x" for a `ratio` of 4.5.
[[nodiscard]] std::string format_change(double ratio);

}  // namespace perfcheck
