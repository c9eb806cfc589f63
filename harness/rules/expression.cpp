#include "harness/rules/expression.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <functional>
#include <utility>

#include "harness/util/suggestion.hpp"

namespace perfcheck::rules {
namespace {

using Instruction = Expression::Instruction;

constexpr std::size_t max_token_count = 256;

bool is_true(double x) { return x < 0 || x > 0; }

template <typename Operation>
double apply_binary(const double* x) {
  return std::isnan(x[0]) || std::isnan(x[1]) ? NAN : static_cast<double>(Operation{}(x[0], x[1]));
}

struct Operator {
  std::string_view spelling;
  int precedence;
  double (*apply)(const double*);
};

constexpr int not_precedence = 3;
constexpr int comparison_precedence = 4;
constexpr int sign_precedence = 7;

constexpr auto operators = std::to_array<Operator>({
    {"or", 1, [](const double* x) { return is_true(x[0]) || is_true(x[1]) ? 1 : x[0] + x[1]; }},
    {"and", 2,
     [](const double* x) {
       return x[0] == 0 || x[1] == 0 ? 0 : apply_binary<std::logical_and<>>(x);
     }},
    {"<", comparison_precedence, apply_binary<std::less<>>},
    {"<=", comparison_precedence, apply_binary<std::less_equal<>>},
    {">", comparison_precedence, apply_binary<std::greater<>>},
    {">=", comparison_precedence, apply_binary<std::greater_equal<>>},
    {"==", comparison_precedence, apply_binary<std::equal_to<>>},
    {"!=", comparison_precedence, apply_binary<std::not_equal_to<>>},
    {"+", 5, apply_binary<std::plus<>>},
    {"-", 5, apply_binary<std::minus<>>},
    {"*", 6, apply_binary<std::multiplies<>>},
    {"/", 6, apply_binary<std::divides<>>},
});

struct Function {
  std::string_view name;
  std::uint8_t operand_count;
  double (*apply)(const double*);
  bool is_variadic = false;
};

constexpr auto functions = std::to_array<Function>({
    {"min", 2, [](const double* x) { return std::fmin(x[0], x[1]); }, true},
    {"max", 2, [](const double* x) { return std::fmax(x[0], x[1]); }, true},
    {"abs", 1, [](const double* x) { return std::abs(x[0]); }},
    {"ceil", 1, [](const double* x) { return std::ceil(x[0]); }},
    {"known", 1, [](const double* x) { return std::isnan(x[0]) ? 0.0 : 1.0; }},
    {"if", 3, [](const double* x) { return is_true(x[0]) ? x[1] : x[2]; }},
});

bool is_identifier_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c > 127;
}

class Parser {
 public:
  Parser(std::string_view text, const Constants& constants)
      : remaining_text_(text), constants_(constants) {
    consume_token();
  }

  std::vector<Instruction> parse() && {
    parse_expression(0);
    if (!token_.empty()) throw_unexpected_token({"rules.expected_operator"});
    return std::move(instructions_);
  }

 private:
  /// Reads the next token into `token_` and returns the previous one.
  std::string_view consume_token() {
    if (++token_count_ > max_token_count) throw make_input_error("rules.expression_too_long");
    remaining_text_.remove_prefix(
        std::min(remaining_text_.size(), remaining_text_.find_first_not_of(" \t\r\n")));
    auto size = static_cast<std::size_t>(
        std::ranges::find_if_not(remaining_text_, is_identifier_character) -
        remaining_text_.begin());
    if (size == 0 && !remaining_text_.empty())
      size = remaining_text_.size() > 1 && remaining_text_[1] == '=' &&
                     std::string_view("<>=!").contains(remaining_text_[0])
                 ? 2
                 : 1;
    const std::string_view consumed_token = std::exchange(token_, remaining_text_.substr(0, size));
    remaining_text_.remove_prefix(size);
    return consumed_token;
  }

  [[noreturn]] void throw_unexpected_token(const Diagnostic& expected) const {
    throw make_input_error("rules.unexpected_token", {{"expected", expected}, {"token", token_}});
  }

  void expect_token(std::string_view token) {
    if (token_ != token) throw_unexpected_token({"rules.expected_token", {{"token", token}}});
    consume_token();
  }

  void parse_expression(int min_precedence) {
    parse_operand();
    for (int previous_precedence = 0;;) {
      const auto* const found = std::ranges::find(operators, token_, &Operator::spelling);
      if (found == operators.end() || found->precedence < min_precedence) return;
      if (std::exchange(previous_precedence, found->precedence) == comparison_precedence &&
          previous_precedence == comparison_precedence) {
        throw_unexpected_token({"rules.expected_conjunction"});
      }
      consume_token();
      parse_expression(found->precedence + 1);
      instructions_.push_back({found->apply, 2});
    }
  }

  void parse_operand() {
    if (token_ == "(") {
      consume_token();
      parse_expression(0);
      expect_token(")");
    } else if (token_ == "not") {
      consume_token();
      parse_expression(not_precedence);
      instructions_.push_back(
          {[](const double* x) { return std::isnan(x[0]) ? NAN
                                        : x[0] == 0      ? 1.0
                                                         : 0.0; }, 1});
    } else if (token_ == "-") {
      consume_token();
      parse_expression(sign_precedence);
      instructions_.push_back({[](const double* x) { return -x[0]; }, 1});
    } else if (token_.empty() ||
               !is_identifier_character(static_cast<unsigned char>(token_.front()))) {
      throw_unexpected_token({"rules.expected_operand"});
    } else if (std::isdigit(static_cast<unsigned char>(token_.front())) != 0) {
      if (std::from_chars(token_.begin(), token_.end(), instructions_.emplace_back().constant)
              .ptr != token_.end())
        throw_unexpected_token({"rules.expected_number"});
      consume_token();
    } else {
      parse_identifier(consume_token());
    }
  }

  void parse_identifier(std::string_view identifier) {
    if (const auto* const function = std::ranges::find(functions, identifier, &Function::name);
        function != functions.end()) {
      parse_call(*function);
    } else if (const auto constant = constants_.find(identifier); constant != constants_.end()) {
      instructions_.push_back({.constant = constant->second});
    } else if (const std::optional<Variable> variable = find_variable(identifier)) {
      instructions_.push_back({.variable = variable});
    } else {
      throw make_unknown_name_error(identifier, constants_);
    }
  }

  void parse_call(const Function& function) {
    for (std::size_t i = 0; i < function.operand_count || (function.is_variadic && token_ == ",");
         ++i) {
      expect_token(i == 0 ? "(" : ",");
      parse_expression(0);
      if (i + 1 >= function.operand_count)
        instructions_.push_back({function.apply, function.operand_count});
    }
    expect_token(")");
  }

  std::string_view remaining_text_;
  std::string_view token_;
  std::size_t token_count_ = 0;
  const Constants& constants_;
  std::vector<Instruction> instructions_;
};

}  // namespace

Expression::Expression(std::string_view text, const Constants& constants)
    : instructions_(Parser(text, constants).parse()) {}

double Expression::evaluate(const ComparedValues& values) const {
  std::array<double, max_token_count> stack;
  stack[0] = NAN;
  std::size_t size = 0;
  for (const Instruction& step : instructions_) {
    size -= step.operand_count;
    stack[size] = step.apply != nullptr ? step.apply(&stack[size])
                  : step.variable       ? get_variable_value(*step.variable, values)
                                        : step.constant;
    ++size;
  }
  return stack[0];
}

bool Expression::is_satisfied(const ComparedValues& values) const {
  return is_true(evaluate(values));
}

bool Expression::has_base_reference() const {
  return std::ranges::any_of(instructions_, [](const Instruction& step) {
    return step.variable && step.variable->side != Variable::Side::candidate;
  });
}

Error make_unknown_name_error(std::string_view name, const Constants& constants) {
  const std::string_view unprefixed_name = name.substr(name.find('.') + 1);
  if (find_variable(unprefixed_name))
    return make_input_error("rules.unknown_prefix", {{"name", name}});
  std::vector<std::string_view> choices = get_variable_names();
  for (const auto& entry : constants) choices.emplace_back(entry.first);
  return make_input_error(
      "rules.unknown_name",
      {{"name", name}, {"suggestion", suggest_choice(unprefixed_name, choices)}});
}

}  // namespace perfcheck::rules
