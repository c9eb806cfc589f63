#include "collectors/importers/io/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

/// Digit groups have 3 digits. In the Indian system, groups before the last have 2.
bool has_valid_digit_groups(std::string_view integer_part, char separator) {
  std::size_t index = integer_part.find(separator);
  if (index == std::string_view::npos) return true;
  if (index == 0 || index > 3 || integer_part.front() == '0') return false;
  for (std::size_t next_index = 0;
       (next_index = integer_part.find(separator, index + 1)) != std::string_view::npos;
       index = next_index) {
    if (next_index - index != 4 && next_index - index != 3) return false;
  }
  return integer_part.size() - index == 4;
}

double parse_with_marks(std::string text, char decimal_mark, char separator) {
  const std::size_t integer_size =
      std::min({text.find(decimal_mark), text.find_first_of("eE"), text.size()});
  if (text.find(separator, integer_size) != std::string::npos ||
      !has_valid_digit_groups(std::string_view(text).substr(0, integer_size), separator)) {
    return NAN;
  }
  std::erase(text, separator);
  std::ranges::replace(text, decimal_mark, '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? value : NAN;
}

template <std::size_t size>
std::optional<double> find_unit_scale(
    const std::array<std::pair<std::string_view, double>, size>& table, std::string_view key) {
  const auto found = std::ranges::find(table, key, [](const auto& entry) { return entry.first; });
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

double get_prefix_scale(std::string_view unit) {
  constexpr auto prefixes = std::to_array<std::pair<std::string_view, double>>({{"K", 1e3},
                                                                                {"k", 1e3},
                                                                                {"M", 1e6},
                                                                                {"G", 1e9},
                                                                                {"T", 1e12},
                                                                                {"Ki", 0x1p10},
                                                                                {"Mi", 0x1p20},
                                                                                {"Gi", 0x1p30}});
  for (const std::string_view base :
       {"byte", "bytes", "B", "hz", "Hz", "cycle", "inst", "sector"}) {
    if (unit.ends_with(base))
      return find_unit_scale(prefixes, unit.substr(0, unit.size() - base.size())).value_or(1);
  }
  return 1;
}

}  // namespace

LocalizedNumber parse_localized_number(std::string_view text) {
  if (text.empty() || !is_digit(text.front())) return {};
  std::string stripped;
  for (const char c : text) {
    // The only expected non-ASCII characters are no-break spaces and the Swiss apostrophe.
    if (c != ' ' && c != '\'' && static_cast<unsigned char>(c) < 0x80) stripped += c;
  }
  LocalizedNumber number{parse_with_marks(stripped, '.', ','),
                         parse_with_marks(stripped, ',', '.')};
  if (stripped.size() < text.size() && number.is_ambiguous())
    (number.decimal_point_value > number.decimal_comma_value ? number.decimal_point_value
                                                             : number.decimal_comma_value) = NAN;
  return number;
}

void DecimalMarkDetector::observe_number(const LocalizedNumber& number) {
  if (!number.is_number()) return;
  has_decimal_point_ = has_decimal_point_ || std::isnan(number.decimal_comma_value);
  has_decimal_comma_ = has_decimal_comma_ || std::isnan(number.decimal_point_value);
}

std::optional<double> DecimalMarkDetector::resolve_value(const LocalizedNumber& number) const {
  if (!number.is_ambiguous()) return number.get_grouped_value();
  if (has_decimal_point_ == has_decimal_comma_) return std::nullopt;
  return has_decimal_point_ ? number.decimal_point_value : number.decimal_comma_value;
}

std::optional<double> find_nanoseconds_per_unit(std::string_view unit) {
  constexpr auto prefixes = std::to_array<std::pair<std::string_view, double>>(
      {{"n", 1}, {"u", 1e3}, {"µ", 1e3}, {"μ", 1e3}, {"m", 1e6}, {"", 1e9}});
  for (const std::string_view base : {"second", "sec", "s"}) {
    if (unit.ends_with(base))
      return find_unit_scale(prefixes, unit.substr(0, unit.size() - base.size()));
  }
  return std::nullopt;
}

double get_unit_scale(std::string_view unit) {
  const std::size_t slash = unit.find('/');
  if (slash == std::string_view::npos)
    return find_nanoseconds_per_unit(unit).value_or(get_prefix_scale(unit));
  return get_prefix_scale(unit.substr(0, slash)) * 1e9 /
         find_nanoseconds_per_unit(unit.substr(slash + 1)).value_or(1e9);
}

std::array<std::uint32_t, 3> parse_launch_dimensions(std::string_view text) {
  std::array<std::uint32_t, 3> sizes{};
  const char* cursor = text.begin();
  for (std::uint32_t& size : sizes) {
    const auto [end, error] =
        std::from_chars(std::find_if(cursor, text.end(), is_digit), text.end(), size);
    if (error != std::errc{}) return {};
    cursor = end;
  }
  return sizes;
}

}  // namespace perfcheck
