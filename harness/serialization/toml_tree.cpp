#include "harness/serialization/toml_tree.hpp"

#include <boost/json/monotonic_resource.hpp>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <utility>

#include "harness/serialization/toml.hpp"

namespace perfcheck {
namespace {

void convert_toml_node(const toml::node& node, json::value& out) {
  node.visit([&]<typename Node>(const Node& typed) {
    if constexpr (toml::is_table<Node>) {
      json::object& object = out.emplace_object();
      object.reserve(typed.size());
      for (const auto& [key, child] : typed) convert_toml_node(child, object[key.str()]);
    } else if constexpr (toml::is_array<Node>) {
      json::array& array = out.emplace_array();
      array.reserve(typed.size());
      for (const toml::node& child : typed) convert_toml_node(child, array.emplace_back(nullptr));
    } else if constexpr (toml::is_string<Node> || toml::is_number<Node> || toml::is_boolean<Node>) {
      out = *typed;
    } else {
      out = (std::ostringstream() << *typed).str();
    }
  });
}

void append_key(std::string& out, std::string_view key) {
  const auto is_bare = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (!key.empty() && std::ranges::all_of(key, is_bare)) {
    out += key;
  } else {
    append_scalar(out, json::value(key));
  }
  out += " = ";
}

void append_inline_value(std::string& out, const json::value& value) {
  const char* separator = "";
  if (const json::array* array = value.if_array()) {
    out += '[';
    for (const json::value& element : *array) {
      out += std::exchange(separator, ", ");
      append_inline_value(out, element);
    }
    out += ']';
  } else if (const json::object* object = value.if_object()) {
    out += "{ ";
    for (const auto& member : *object) {
      out += std::exchange(separator, ", ");
      append_key(out, member.key());
      append_inline_value(out, member.value());
    }
    out += " }";
  } else {
    append_scalar(out, value);
  }
}

void append_line(std::string& out, const json::key_value_pair& member) {
  append_key(out, member.key());
  append_inline_value(out, member.value());
  out += '\n';
}

}  // namespace

json::value parse_toml_tree(std::string_view text, const std::string& origin,
                            DiagnosticCode conflict_hint) {
  json::value tree(json::make_shared_resource<json::monotonic_resource>());
  convert_toml_node(parse_toml(text, origin, conflict_hint), tree);
  return tree;
}

std::string to_toml(const json::object& document) {
  std::string top_level_keys;
  std::string tables;
  for (const auto& member : document) {
    const json::array* list = member.value().if_array();
    if (const json::object* table = member.value().if_object()) {
      tables.append("\n[").append(member.key()).append("]\n");
      for (const auto& field : *table) append_line(tables, field);
    } else if (list != nullptr && !list->empty() && list->front().is_object()) {
      for (const json::value& entry : *list) {
        tables.append("\n[[").append(member.key()).append("]]\n");
        for (const auto& field : entry.as_object()) append_line(tables, field);
      }
    } else {
      append_line(top_level_keys, member);
    }
  }
  return top_level_keys + tables;
}

}  // namespace perfcheck
