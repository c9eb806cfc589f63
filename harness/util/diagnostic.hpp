#pragma once

#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace perfcheck {

enum class Severity : std::uint8_t { note, warning, error };

/// The stable identifier of a kind of diagnostic, written "area.name". Its wording is the table
/// `name` in harness/report/messages/AREA.toml. Only a literal of that form compiles.
struct DiagnosticCode {
  consteval DiagnosticCode(const char* literal) : text(literal) {
    if (!text.contains('.') ||
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != text.npos)
      std::abort();
  }

  std::string_view text;
};

/// A diagnostic in English.
struct Message {
  std::string text;  ///< One line: what happened, and where.
  std::string hint;  ///< Why that happens and what to do next; may be empty.

  bool operator==(const Message&) const = default;
};

struct Argument;
class ArgumentValue;

/// Something to tell the user, as data. `format_message` in harness/report words it.
struct Diagnostic {
  Diagnostic();
  Diagnostic(DiagnosticCode kind);
  Diagnostic(DiagnosticCode kind, std::initializer_list<Argument> values);
  // Out of line, because inlining them at every call site would dominate the build time.
  Diagnostic(const Diagnostic&);
  Diagnostic(Diagnostic&&) noexcept;
  Diagnostic& operator=(const Diagnostic&);
  Diagnostic& operator=(Diagnostic&&) noexcept;
  ~Diagnostic();

  std::string code;
  Severity severity = Severity::error;
  std::vector<Argument> arguments;
  std::string output;  ///< The last lines that a failed command printed.
  /// The wording in the saved result that this was read from, which any release may have written.
  std::optional<Message> stored_message;

  /// Returns the argument `name`, or null.
  [[nodiscard]] const ArgumentValue* find_argument(std::string_view name) const;
  /// Returns a copy whose `output` is `command_output`.
  [[nodiscard]] Diagnostic attach_output(std::string command_output) const;

  bool operator==(const Diagnostic& other) const;
};

/// Absent, a flag, a number, text, a nested diagnostic, or a list of values.
class ArgumentValue {
 public:
  using List = std::vector<ArgumentValue>;
  using Variant = std::variant<std::monostate, bool, double, std::string, Diagnostic, List>;

  ArgumentValue();
  ArgumentValue(std::string_view text);
  ArgumentValue(const char* text);
  ArgumentValue(const std::string& text);
  ArgumentValue(const std::filesystem::path& path);
  ArgumentValue(const Diagnostic& diagnostic);
  ArgumentValue(std::same_as<bool> auto flag) : ArgumentValue() { set_flag(flag); }

  template <typename Number>
    requires(std::is_arithmetic_v<Number> && !std::same_as<Number, bool>)
  ArgumentValue(Number number) : ArgumentValue() {
    set_number(static_cast<double>(number));
  }

  template <typename Value>
  ArgumentValue(const std::optional<Value>& value) : ArgumentValue() {
    if (value) *this = *value;
  }

  template <std::ranges::input_range Range>
    requires(!std::convertible_to<Range, std::string_view>)
  ArgumentValue(const Range& values) : ArgumentValue() {
    List& list = make_list();
    for (const auto& value : values) list.emplace_back(value);
  }

  ArgumentValue(const ArgumentValue&);
  ArgumentValue(ArgumentValue&&) noexcept;
  ArgumentValue& operator=(const ArgumentValue&);
  ArgumentValue& operator=(ArgumentValue&&) noexcept;
  ~ArgumentValue();

  /// Returns the value if it is a `Type`, and otherwise null.
  template <typename Type>
  [[nodiscard]] const Type* get_if() const {
    return std::get_if<Type>(&value_);
  }
  /// Returns true if it is absent, false, empty text or an empty list. Zero is not empty.
  [[nodiscard]] bool is_empty() const;

  bool operator==(const ArgumentValue& other) const;

 private:
  void set_flag(bool flag);
  void set_number(double number);
  List& make_list();

  Variant value_;
};

struct Argument {
  std::string name;
  ArgumentValue value;

  bool operator==(const Argument&) const = default;
};

/// The diagnostics of one workload or comparison, in the order added.
class Diagnostics {
 public:
  /// Adds `diagnostic` with the given `severity`.
  void add(Severity severity, Diagnostic diagnostic);
  void add_note(Diagnostic note) { add(Severity::note, std::move(note)); }
  void add_error(Diagnostic error) { add(Severity::error, std::move(error)); }
  /// Does nothing if a warning with the same code and arguments is present.
  void add_warning(Diagnostic warning);
  /// Adds all of `others`, each as the function for its severity would.
  void append(const Diagnostics& others);
  void remove(Severity severity);

  [[nodiscard]] std::vector<Diagnostic> select(Severity severity) const;
  [[nodiscard]] std::vector<Diagnostic> get_notes() const { return select(Severity::note); }
  [[nodiscard]] std::vector<Diagnostic> get_warnings() const { return select(Severity::warning); }
  [[nodiscard]] std::vector<Diagnostic> get_errors() const { return select(Severity::error); }
  [[nodiscard]] bool has_errors() const;

  [[nodiscard]] const std::vector<Diagnostic>& get_all() const { return entries_; }

 private:
  std::vector<Diagnostic> entries_;
};

}  // namespace perfcheck
