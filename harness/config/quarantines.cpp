#include "harness/config/quarantines.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <sstream>

namespace perfcheck {
namespace {

constexpr auto quarantine_keys = std::to_array<std::string_view>({"item", "reason", "until"});

std::string read_nonblank_string(const Section& entry, std::string_view key) {
  std::string text = entry.get_string(key).value_or("");
  if (text.find_first_not_of(" \t\r\n") == std::string::npos)
    throw entry.make_error_at(key, {"config.blank_value", {{"key", key}}});
  return text;
}

/// Reads `until`, which is a TOML date or a string in the same format.
std::chrono::year_month_day read_expiry_date(const Section& entry) {
  const toml::node& node = *entry.find_node("until");
  std::stringstream text;
  if (const auto* date = node.as_date()) text << date->get();
  text << node.value_or(std::string());
  std::chrono::year_month_day day{};
  if (text.str().size() != std::string_view("2027-02-01").size() || !(text >> parse("%F", day))) {
    throw entry.make_error_at("until", {"config.expected_date"});
  }
  return day;
}

}  // namespace

std::vector<Quarantine> read_quarantines(const Section& workload) {
  const auto today = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  std::vector<Quarantine> quarantines;
  for (const Section& entry : workload.get_sections("quarantine", "[[workload.quarantine]]")) {
    entry.reject_unknown_keys(quarantine_keys);
    for (const std::string_view key : quarantine_keys) entry.require_key(key);
    const std::chrono::year_month_day day = read_expiry_date(entry);
    Quarantine& quarantine = quarantines.emplace_back();
    quarantine.item_pattern = read_nonblank_string(entry, "item");
    quarantine.reason = read_nonblank_string(entry, "reason");
    quarantine.until = fmt::format("{:04}-{:02}-{:02}", int{day.year()}, unsigned{day.month()},
                                   unsigned{day.day()});
    quarantine.is_expired = std::chrono::sys_days(day) < today;
  }
  return quarantines;
}

}  // namespace perfcheck
