#pragma once

#include <catch2/matchers/catch_matchers_templated.hpp>

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "harness/util/error.hpp"

// Assertions on diagnostics by code and arguments, so that no test depends on their wording.

namespace perfcheck::test {

/// What an action threw. `exit_code` is zero if it threw no `Error`.
struct CaughtError {
  int exit_code = 0;
  Diagnostic diagnostic;
};

[[nodiscard]] CaughtError catch_error(const std::function<void()>& action);

/// Matches a diagnostic that has the expected code and at least the expected arguments, at any
/// depth of nesting.
class DiagnosticMatcher : public Catch::Matchers::MatcherGenericBase {
 public:
  DiagnosticMatcher(Diagnostic expected, bool requires_hint);

  [[nodiscard]] bool match(const Diagnostic& actual) const;
  [[nodiscard]] bool match(const std::optional<Diagnostic>& actual) const;
  [[nodiscard]] bool match(const std::vector<Diagnostic>& actual) const;
  [[nodiscard]] bool match(const CaughtError& actual) const { return match(actual.diagnostic); }
  /// Searches a program's `output`, in any report format, for the expected diagnostic as the
  /// message catalog words it. An argument that is not expected matches any text. Throws if the
  /// catalog lacks the code, or words it without one of the expected arguments.
  [[nodiscard]] bool match(const std::string& output) const;

  [[nodiscard]] std::string describe() const override;

 private:
  Diagnostic expected_;
  bool requires_hint_;
};

/// In a program's output, the hint is required only if one of `arguments` is part of it.
[[nodiscard]] DiagnosticMatcher has_diagnostic(DiagnosticCode code,
                                               std::initializer_list<Argument> arguments = {});

/// Like `has_diagnostic`, but a program's output must also show the hint.
[[nodiscard]] DiagnosticMatcher has_diagnostic_with_hint(
    DiagnosticCode code, std::initializer_list<Argument> arguments = {});

}  // namespace perfcheck::test

template <>
struct Catch::StringMaker<perfcheck::Diagnostic> {
  static std::string convert(const perfcheck::Diagnostic& diagnostic);
};

template <>
struct Catch::StringMaker<perfcheck::test::CaughtError> {
  static std::string convert(const perfcheck::test::CaughtError& error);
};
