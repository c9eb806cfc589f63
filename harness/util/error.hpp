#pragma once

#include <cstdint>
#include <exception>
#include <initializer_list>
#include <utility>

#include "harness/util/diagnostic.hpp"

namespace perfcheck {

enum class ExitCode : std::uint8_t { pass = 0, regression = 1, bad_input = 2, unmeasured = 3 };

/// The exception for every failure. `main` prints its diagnostic and returns its exit code.
class Error : public std::exception {
 public:
  Error(ExitCode exit_code, Diagnostic diagnostic)
      : exit_code_(exit_code), diagnostic_(std::move(diagnostic)) {}

  [[nodiscard]] ExitCode get_exit_code() const { return exit_code_; }
  [[nodiscard]] const Diagnostic& get_diagnostic() const { return diagnostic_; }
  /// Returns the diagnostic's code, which is not a message for users.
  [[nodiscard]] const char* what() const noexcept override { return diagnostic_.code.c_str(); }

 private:
  ExitCode exit_code_;
  Diagnostic diagnostic_;
};

/// Returns an error with exit code 2: bad usage, configuration or input file.
[[nodiscard]] Error make_input_error(Diagnostic diagnostic);
[[nodiscard]] Error make_input_error(DiagnosticCode code,
                                     std::initializer_list<Argument> arguments = {});

/// Returns an error with exit code 3: something declared could not be measured or compared.
[[nodiscard]] Error make_measurement_error(Diagnostic diagnostic);
[[nodiscard]] Error make_measurement_error(DiagnosticCode code,
                                           std::initializer_list<Argument> arguments = {});

/// Returns the diagnostic of an `Error`, and for any other exception one that holds its `what()`.
[[nodiscard]] Diagnostic describe_exception(const std::exception& exception);

}  // namespace perfcheck
