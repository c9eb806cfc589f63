#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/rules/expression.hpp"

// The parsed form of rule files. docs/rules.md describes the file format.

namespace perfcheck::rules {

enum class Subject : std::uint8_t { kernel, copy, range, benchmark, gpu_time, span };

inline constexpr auto subject_names =
    std::to_array<std::string_view>({"kernel", "copy", "range", "benchmark", "gpu_time", "span"});

/// A placeholder for the name of the item, or of the kernel that the item replaces.
enum class NamePlaceholder : std::uint8_t { item, base };

using MessageTemplate = std::vector<std::variant<std::string, Variable, NamePlaceholder>>;

/// One condition under which a rule matches, and its messages.
struct RuleCase {
  std::vector<Subject> subjects;
  Expression when;
  Expression unless;
  /// From 0 to 100: the likelihood of the cause, or the percentage of time saved.
  Expression score;
  MessageTemplate finding;
  MessageTemplate next_step;
};

struct Rule {
  std::string name;
  std::vector<std::string> explains;  ///< Names of the rules that detect symptoms of this cause.
  std::vector<std::string> ncu_sections;     ///< Nsight Compute sections for the suggested command.
  std::vector<std::string> ignore_patterns;  ///< Glob patterns of the items to skip.
  std::vector<RuleCase> change_cases;
  std::vector<RuleCase> profile_cases;
  std::vector<RuleCase> answer_cases;
};

struct RuleSet {
  std::vector<Rule> rules;
  std::vector<std::string> quiet_kernels;  ///< Glob patterns of kernels that get no profile advice.
  double min_saving_percent = 0;           ///< In percent of the workload's GPU time.
};

}  // namespace perfcheck::rules
