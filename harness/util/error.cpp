#include "harness/util/error.hpp"

#include <new>

namespace perfcheck {

Error make_input_error(Diagnostic diagnostic) {
  return {ExitCode::bad_input, std::move(diagnostic)};
}

Error make_input_error(DiagnosticCode code, std::initializer_list<Argument> arguments) {
  return make_input_error(Diagnostic(code, arguments));
}

Error make_measurement_error(Diagnostic diagnostic) {
  return {ExitCode::unmeasured, std::move(diagnostic)};
}

Error make_measurement_error(DiagnosticCode code, std::initializer_list<Argument> arguments) {
  return make_measurement_error(Diagnostic(code, arguments));
}

Diagnostic describe_exception(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return error->get_diagnostic();
  if (dynamic_cast<const std::bad_alloc*>(&exception) != nullptr) return {"common.out_of_memory"};
  return {"common.exception", {{"reason", exception.what()}}};
}

}  // namespace perfcheck
