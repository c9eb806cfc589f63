#include "tests/support/diagnostic_matchers.hpp"

#include <boost/json/serialize.hpp>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "harness/report/messages.hpp"
#include "harness/serialization/diagnostic_schema.hpp"

namespace perfcheck::test {
namespace {

bool is_subset(const Diagnostic& expected, const Diagnostic& actual) {
  const auto has_argument = [&](const Argument& argument) {
    const ArgumentValue* value = actual.find_argument(argument.name);
    if (value == nullptr) return false;
    const auto* expected_cause = argument.value.get_if<Diagnostic>();
    const auto* actual_cause = value->get_if<Diagnostic>();
    return expected_cause != nullptr && actual_cause != nullptr
               ? is_subset(*expected_cause, *actual_cause)
               : *value == argument.value;
  };
  return expected.code == actual.code && std::ranges::all_of(expected.arguments, has_argument);
}

bool contains_diagnostic(const ArgumentValue& value, const Diagnostic& expected) {
  const auto is_in = [&](const ArgumentValue& part) { return contains_diagnostic(part, expected); };
  if (const auto* list = value.get_if<ArgumentValue::List>())
    return std::ranges::any_of(*list, is_in);
  const auto* actual = value.get_if<Diagnostic>();
  return actual != nullptr && (is_subset(expected, *actual) ||
                               std::ranges::any_of(actual->arguments, is_in, &Argument::value));
}

/// Removes the characters that report formats add or drop for quoting.
std::string strip_quoting(std::string text) {
  std::erase_if(text, [](char c) { return c == '`' || c == '\\' || c == '"'; });
  return text;
}

bool has_literal_text(const std::string& pattern) {
  return std::ranges::any_of(pattern, [](unsigned char c) { return std::isalnum(c) != 0; });
}

/// Returns true if one line of `output` has the pieces of `pattern` between its markers, in order.
bool contains_pattern(const std::string& output, const std::string& pattern) {
  const std::string stripped_pattern = strip_quoting(pattern);
  const auto matches_line = [&](auto line_range) {
    std::string_view line(line_range);
    for (const auto piece_range : std::views::split(stripped_pattern, missing_argument_marker)) {
      const std::string_view piece(piece_range);
      const std::size_t index = line.find(piece);
      if (index == std::string_view::npos) return false;
      line.remove_prefix(index + piece.size());
    }
    return true;
  };
  return std::ranges::any_of(strip_quoting(output) | std::views::split('\n'), matches_line);
}

}  // namespace

CaughtError catch_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return {static_cast<int>(error.get_exit_code()), error.get_diagnostic()};
  }
  return {};
}

DiagnosticMatcher::DiagnosticMatcher(Diagnostic expected, bool requires_hint)
    : expected_(std::move(expected)), requires_hint_(requires_hint) {
  // Otherwise a negated matcher with a mistyped code would always pass.
  if (format_text(expected_) == expected_.code)
    throw std::invalid_argument("the message catalog has no code " + expected_.code);
}

bool DiagnosticMatcher::match(const Diagnostic& actual) const {
  return contains_diagnostic(actual, expected_);
}

bool DiagnosticMatcher::match(const std::optional<Diagnostic>& actual) const {
  return contains_diagnostic(actual, expected_);
}

bool DiagnosticMatcher::match(const std::vector<Diagnostic>& actual) const {
  return contains_diagnostic(actual, expected_);
}

bool DiagnosticMatcher::match(const std::string& output) const {
  const Message pattern = format_message(expected_, MissingArguments::marked);
  bool checks_hint = requires_hint_ || !has_literal_text(pattern.text);
  for (const Argument& argument : expected_.arguments) {
    Diagnostic reduced = expected_;
    std::erase(reduced.arguments, argument);
    const Message reduced_pattern = format_message(reduced, MissingArguments::marked);
    if (reduced_pattern == pattern)
      throw std::invalid_argument(expected_.code + " does not show the argument " + argument.name);
    checks_hint = checks_hint || reduced_pattern.text == pattern.text;
  }
  if (!has_literal_text(pattern.text) && !has_literal_text(pattern.hint))
    throw std::invalid_argument(expected_.code + " would match any output; give it arguments");
  return contains_pattern(output, pattern.text) &&
         (!checks_hint || contains_pattern(output, pattern.hint));
}

std::string DiagnosticMatcher::describe() const {
  return "has diagnostic " + Catch::StringMaker<Diagnostic>::convert(expected_);
}

DiagnosticMatcher has_diagnostic(DiagnosticCode code, std::initializer_list<Argument> arguments) {
  return {Diagnostic(code, arguments), false};
}

DiagnosticMatcher has_diagnostic_with_hint(DiagnosticCode code,
                                           std::initializer_list<Argument> arguments) {
  return {Diagnostic(code, arguments), true};
}

}  // namespace perfcheck::test

std::string Catch::StringMaker<perfcheck::Diagnostic>::convert(
    const perfcheck::Diagnostic& diagnostic) {
  boost::json::object tree;
  perfcheck::write_diagnostic(tree, diagnostic);
  return boost::json::serialize(tree);
}

std::string Catch::StringMaker<perfcheck::test::CaughtError>::convert(
    const perfcheck::test::CaughtError& error) {
  return "exit code " + std::to_string(error.exit_code) + ", " +
         StringMaker<perfcheck::Diagnostic>::convert(error.diagnostic);
}
