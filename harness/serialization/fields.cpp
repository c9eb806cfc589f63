#include "harness/serialization/fields.hpp"

#include <fmt/format.h>

#include <utility>

#include "harness/util/error.hpp"

namespace perfcheck {

Fields::Fields(const json::value& value, std::string location, DiagnosticCode hint)
    : object_(value.if_object()), location_(std::move(location)), hint_(hint) {
  if (object_ == nullptr) reject({"schema.expected_object"});
}

void Fields::reject(const Diagnostic& cause) const {
  throw make_input_error("schema.invalid_document",
                         {{"location", location_}, {"cause", cause}, {"hint", Diagnostic(hint_)}});
}

const json::value& Fields::get_value(std::string_view key) const {
  const json::value* value = object_->if_contains(key);
  if (value == nullptr) reject({"schema.missing_key", {{"key", key}}});
  return *value;
}

double Fields::to_number(const json::value& value, std::string_view key) const {
  const double number = value.is_number() ? value.to_number<double>() : -1;
  constexpr double max_number = 1e30;
  if (!(number >= 0) || number > max_number) {
    reject({"schema.expected_non_negative_number", {{"key", key}}});
  }
  return number;
}

std::string Fields::get_string(std::string_view key) const {
  const json::string* text = get_value(key).if_string();
  if (text == nullptr) reject({"schema.expected_string", {{"key", key}}});
  return std::string(*text);
}

double Fields::get_number(std::string_view key) const { return to_number(get_value(key), key); }

double Fields::get_number(std::string_view key, std::size_t index) const {
  const json::array& numbers = get_array(key);
  if (index >= numbers.size()) reject({"schema.too_few_values", {{"key", key}}});
  return to_number(numbers[index], key);
}

const json::array& Fields::get_array(std::string_view key) const {
  const json::array* array = get_value(key).if_array();
  if (array == nullptr) reject({"schema.expected_array", {{"key", key}}});
  return *array;
}

Fields Fields::get_object(std::string_view key) const {
  return {get_value(key), fmt::format("{}: {}", location_, key), hint_};
}

Fields Fields::get_element(std::string_view key, std::size_t index) const {
  return {get_array(key).at(index), fmt::format("{}: entry {} of `{}`", location_, index + 1, key),
          hint_};
}

std::string Fields::get_string_or_empty(std::string_view key) const {
  return has_key(key) ? get_string(key) : "";
}

double Fields::get_number_or_zero(std::string_view key) const {
  return has_key(key) ? get_number(key) : 0;
}

bool Fields::get_flag(std::string_view key) const {
  if (!has_key(key)) return false;
  if (!get_value(key).is_bool()) reject({"schema.expected_boolean", {{"key", key}}});
  return get_value(key).get_bool();
}

std::size_t Fields::get_array_size(std::string_view key) const {
  return has_key(key) ? get_array(key).size() : 0;
}

}  // namespace perfcheck
