#pragma once

#include <string>
#include <string_view>

#include "harness/serialization/json.hpp"
#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// Typed access to one object of a document. A missing or mistyped field throws an input error that
/// gives its location.
class Fields {
 public:
  /// The text of `hint` is the hint of every error. `value` must outlive this object.
  Fields(const json::value& value, std::string location, DiagnosticCode hint);

  [[nodiscard]] const json::object& get_members() const { return *object_; }
  [[nodiscard]] const std::string& get_location() const { return location_; }
  [[nodiscard]] bool has_key(std::string_view key) const { return object_->contains(key); }
  [[nodiscard]] std::string get_string(std::string_view key) const;
  [[nodiscard]] double get_number(std::string_view key) const;  ///< Finite, not negative.
  [[nodiscard]] const json::array& get_array(std::string_view key) const;
  [[nodiscard]] Fields get_object(std::string_view key) const;
  [[nodiscard]] Fields get_element(std::string_view key, std::size_t index) const;
  [[nodiscard]] double get_number(std::string_view key, std::size_t index) const;

  /// Returns the fields of `value`, an object nested anywhere in this one.
  [[nodiscard]] Fields wrap_value(const json::value& value) const {
    return {value, location_, hint_};
  }

  /// These return an empty string, zero or false if `key` is absent.
  [[nodiscard]] std::string get_string_or_empty(std::string_view key) const;
  [[nodiscard]] double get_number_or_zero(std::string_view key) const;
  [[nodiscard]] bool get_flag(std::string_view key) const;
  [[nodiscard]] std::size_t get_array_size(std::string_view key) const;

  /// Throws an input error that reports `cause` at the location of this object.
  [[noreturn]] void reject(const Diagnostic& cause) const;

 private:
  [[nodiscard]] const json::value& get_value(std::string_view key) const;
  [[nodiscard]] double to_number(const json::value& value, std::string_view key) const;

  const json::object* object_;
  std::string location_;
  DiagnosticCode hint_;
};

}  // namespace perfcheck
