#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/rules/variables.hpp"

namespace perfcheck::rules {

using Constants = std::map<std::string, double, std::less<>>;

/// An arithmetic, comparison or logical expression over variables. An unknown operand makes the
/// result unknown, except that `false and x` is false, `true or x` is true, `min` and `max` ignore
/// unknown operands, and `known` tests for them.
class Expression {
 public:
  Expression() = default;
  /// Parses `text`. Throws an input error without a file or line if `text` is invalid.
  Expression(std::string_view text, const Constants& constants);

  /// Returns NaN if the result is unknown or the expression is empty.
  [[nodiscard]] double evaluate(const ComparedValues& values) const;
  [[nodiscard]] bool is_satisfied(const ComparedValues& values) const;
  [[nodiscard]] bool has_base_reference() const;

  /// A stack machine instruction: pushes `constant` or `variable`, or replaces the top
  /// `operand_count` values with the result of `apply`.
  struct Instruction {
    double (*apply)(const double* operands) = nullptr;
    std::uint8_t operand_count = 0;
    double constant = 0;
    std::optional<Variable> variable;
  };

 private:
  std::vector<Instruction> instructions_;
};

/// Returns the error for a `name` that is neither a variable nor one of `constants`.
[[nodiscard]] Error make_unknown_name_error(std::string_view name, const Constants& constants);

}  // namespace perfcheck::rules
