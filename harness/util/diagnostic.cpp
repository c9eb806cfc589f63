#include "harness/util/diagnostic.hpp"

#include <algorithm>
#include <utility>

namespace perfcheck {

Diagnostic::Diagnostic() = default;
Diagnostic::Diagnostic(DiagnosticCode kind) : code(kind.text) {}
Diagnostic::Diagnostic(DiagnosticCode kind, std::initializer_list<Argument> values)
    : code(kind.text), arguments(values) {}
Diagnostic::Diagnostic(const Diagnostic&) = default;
Diagnostic::Diagnostic(Diagnostic&&) noexcept = default;
Diagnostic& Diagnostic::operator=(const Diagnostic&) = default;
Diagnostic& Diagnostic::operator=(Diagnostic&&) noexcept = default;
Diagnostic::~Diagnostic() = default;
bool Diagnostic::operator==(const Diagnostic& other) const = default;

const ArgumentValue* Diagnostic::find_argument(std::string_view name) const {
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  return found != arguments.end() ? &found->value : nullptr;
}

Diagnostic Diagnostic::attach_output(std::string command_output) const {
  Diagnostic copy = *this;
  copy.output = std::move(command_output);
  return copy;
}

ArgumentValue::ArgumentValue() = default;
ArgumentValue::ArgumentValue(std::string_view text) : value_(std::string(text)) {}
ArgumentValue::ArgumentValue(const char* text) : value_(std::string(text)) {}
ArgumentValue::ArgumentValue(const std::string& text) : value_(text) {}
ArgumentValue::ArgumentValue(const std::filesystem::path& path) : value_(path.native()) {}
ArgumentValue::ArgumentValue(const Diagnostic& diagnostic) : value_(diagnostic) {}
ArgumentValue::ArgumentValue(const ArgumentValue&) = default;
ArgumentValue::ArgumentValue(ArgumentValue&&) noexcept = default;
ArgumentValue& ArgumentValue::operator=(const ArgumentValue&) = default;
ArgumentValue& ArgumentValue::operator=(ArgumentValue&&) noexcept = default;
ArgumentValue::~ArgumentValue() = default;
bool ArgumentValue::operator==(const ArgumentValue& other) const = default;

void ArgumentValue::set_flag(bool flag) { value_ = flag; }
void ArgumentValue::set_number(double number) { value_ = number; }
ArgumentValue::List& ArgumentValue::make_list() { return value_.emplace<List>(); }

bool ArgumentValue::is_empty() const {
  if (const bool* flag = get_if<bool>()) return !*flag;
  if (const auto* text = get_if<std::string>()) return text->empty();
  if (const List* list = get_if<List>()) return list->empty();
  return get_if<std::monostate>() != nullptr;
}

void Diagnostics::add(Severity severity, Diagnostic diagnostic) {
  diagnostic.severity = severity;
  entries_.push_back(std::move(diagnostic));
}

void Diagnostics::add_warning(Diagnostic warning) {
  const auto is_duplicate = [&](const Diagnostic& entry) {
    return entry.severity == Severity::warning && entry.code == warning.code &&
           entry.arguments == warning.arguments && entry.stored_message == warning.stored_message;
  };
  if (std::ranges::none_of(entries_, is_duplicate)) add(Severity::warning, std::move(warning));
}

void Diagnostics::append(const Diagnostics& others) {
  for (const Diagnostic& other : others.entries_)
    other.severity == Severity::warning ? add_warning(other) : add(other.severity, other);
}

void Diagnostics::remove(Severity severity) {
  std::erase_if(entries_, [&](const Diagnostic& entry) { return entry.severity == severity; });
}

std::vector<Diagnostic> Diagnostics::select(Severity severity) const {
  std::vector<Diagnostic> selected;
  for (const Diagnostic& entry : entries_) {
    if (entry.severity == severity) selected.push_back(entry);
  }
  return selected;
}

bool Diagnostics::has_errors() const {
  return std::ranges::contains(entries_, Severity::error, &Diagnostic::severity);
}

}  // namespace perfcheck
