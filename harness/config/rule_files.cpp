#include "harness/config/rule_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <deque>
#include <ranges>

#include "configs/rules.toml.hpp"
#include "harness/config/section.hpp"
#include "harness/util/suggestion.hpp"

namespace perfcheck {
namespace {

using rules::Constants;

constexpr auto rule_file_keys = std::to_array<std::string_view>({"advice", "rule"});
constexpr auto advice_keys = std::to_array<std::string_view>({"quiet", "min_saving"});
constexpr auto rule_keys = std::to_array<std::string_view>(
    {"name", "enabled", "with", "explains", "sections", "ignore", "change", "profile", "answer"});
constexpr auto change_keys =
    std::to_array<std::string_view>({"on", "when", "unless", "weight", "finding", "next"});
constexpr auto profile_keys =
    std::to_array<std::string_view>({"on", "when", "unless", "saves", "finding", "next"});
constexpr auto answer_keys = std::to_array<std::string_view>({"on", "when", "unless", "finding"});

/// All [[rule]] tables with the same `name`. For each key, the last table that defines it takes
/// precedence.
struct RuleLayers {
  std::string name;
  std::vector<Section> tables;

  [[nodiscard]] const Section& get_defining_table(std::string_view key) const {
    for (const Section& table : std::views::reverse(tables)) {
      if (table.find_node(key) != nullptr) return table;
    }
    return tables.front();
  }
};

/// Returns `parse` applied to the value of `key`, or a default value if `key` is absent. Adds the
/// file and line of `key` to any error that `parse` throws.
template <typename Parse>
auto parse_value_at(const Section& section, std::string_view key, Parse parse) {
  const toml::node* node = section.find_node(key);
  if (node == nullptr) return decltype(parse({})){};
  const std::string text = read_scalar_text(*node, key);
  try {
    return parse(text);
  } catch (const Error& error) {
    throw section.make_error_at(
        key, {"rules.invalid_value", {{"key", key}, {"cause", error.get_diagnostic()}}});
  }
}

/// Parses the message template `text`. Braces that do not enclose a name are literal text, because
/// advice quotes source code.
rules::MessageTemplate parse_message_template(std::string_view text, const Constants& constants) {
  const auto is_placeholder_character = [](unsigned char c) {
    return std::islower(c) != 0 || std::isdigit(c) != 0 || c == '_' || c == '.';
  };
  rules::MessageTemplate parts;
  for (std::size_t brace_index = 0; (brace_index = text.find('{')) != std::string_view::npos;) {
    const std::string_view rest = text.substr(brace_index + 1);
    const std::string_view name(rest.begin(),
                                std::ranges::find_if_not(rest, is_placeholder_character));
    const bool is_placeholder = !name.empty() &&
                                std::islower(static_cast<unsigned char>(name.front())) != 0 &&
                                rest.substr(name.size()).starts_with('}');
    parts.emplace_back(std::string(text.substr(0, is_placeholder ? brace_index : brace_index + 1)));
    text = is_placeholder ? rest.substr(name.size() + 1) : rest;
    if (!is_placeholder) continue;
    if (name == "name" || name == "base.name") {
      parts.emplace_back(name == "name" ? rules::NamePlaceholder::item
                                        : rules::NamePlaceholder::base);
    } else if (const auto constant = constants.find(name); constant != constants.end()) {
      parts.emplace_back(fmt::to_string(constant->second));
    } else if (const auto variable = rules::find_variable(name)) {
      parts.emplace_back(*variable);
    } else {
      throw rules::make_unknown_name_error(name, constants);
    }
  }
  parts.emplace_back(std::string(text));
  return parts;
}

std::vector<rules::Subject> read_subjects(const Section& section) {
  std::vector<rules::Subject> subjects;
  for (const std::string& subject_name : section.get_strings("on")) {
    const auto* const match = std::ranges::find(rules::subject_names, subject_name);
    if (match == rules::subject_names.end()) {
      throw section.make_error_at(
          "on", {"rules.unknown_subject",
                 {{"subject", subject_name},
                  {"suggestion", suggest_choice(subject_name, rules::subject_names)}}});
    }
    subjects.push_back(static_cast<rules::Subject>(match - rules::subject_names.begin()));
  }
  if (subjects.empty()) subjects.push_back(rules::Subject::kernel);
  return subjects;
}

std::vector<rules::RuleCase> read_cases(const RuleLayers& layers, std::string_view key,
                                        std::string_view title,
                                        std::span<const std::string_view> keys,
                                        const Constants& constants) {
  std::vector<rules::RuleCase> cases;
  for (const Section& section : layers.get_defining_table(key).get_sections(key, title)) {
    section.reject_unknown_keys(keys);
    section.require_key("when");
    section.require_key("finding");
    if (key != "answer") section.require_key("next");
    if (key == "profile") section.require_key("saves");
    const auto read_expression = [&](std::string_view field_key) {
      return parse_value_at(section, field_key, [&](const std::string& text) {
        rules::Expression parsed(text, constants);
        if (key != "change" && parsed.has_base_reference())
          throw make_input_error("rules.base_outside_change");
        return parsed;
      });
    };
    const auto read_template = [&](std::string_view field_key) {
      return parse_value_at(section, field_key, [&](const std::string& text) {
        return parse_message_template(text, constants);
      });
    };
    rules::RuleCase& rule_case = cases.emplace_back(read_subjects(section));
    rule_case.when = read_expression("when");
    rule_case.unless = read_expression("unless");
    rule_case.score = read_expression(key == "change" ? "weight" : "saves");
    rule_case.finding = read_template("finding");
    rule_case.next_step = read_template("next");
  }
  return cases;
}

bool has_cases(const Section& table) {
  return table.find_node("change") != nullptr || table.find_node("profile") != nullptr ||
         table.find_node("answer") != nullptr;
}

Constants read_constants(const RuleLayers& layers) {
  Constants constants;
  for (const Section& table : layers.tables) {
    const toml::node* node = table.find_node("with");
    if (node == nullptr) continue;
    const Section constants_table(*node, "`with`");
    // A table without cases cannot use a new constant, so an unknown name is a misspelling.
    if (!has_cases(table)) {
      std::vector<std::string_view> constant_names;
      for (const auto& entry : constants) constant_names.emplace_back(entry.first);
      constants_table.reject_unknown_keys(constant_names);
    }
    for (const auto& [key, value] : constants_table.get_table()) {
      const std::optional<double> number = value.value<double>();
      if (!number)
        throw constants_table.make_error_at(
            key.str(), {"rules.expected_numeric_constant", {{"name", key.str()}}});
      if (rules::find_variable(key.str()))
        throw constants_table.make_error_at(
            key.str(), {"rules.constant_shadows_variable", {{"name", key.str()}}});
      constants[std::string(key.str())] = *number;
    }
  }
  return constants;
}

rules::Rule build_rule(const RuleLayers& layers, std::span<const std::string_view> names) {
  const Constants constants = read_constants(layers);
  rules::Rule rule{.name = layers.name};
  rule.explains = layers.get_defining_table("explains").get_strings("explains");
  rule.ncu_sections = layers.get_defining_table("sections").get_strings("sections");
  rule.ignore_patterns = layers.get_defining_table("ignore").get_strings("ignore");
  rule.change_cases = read_cases(layers, "change", "[[rule.change]]", change_keys, constants);
  rule.profile_cases = read_cases(layers, "profile", "[[rule.profile]]", profile_keys, constants);
  rule.answer_cases = read_cases(layers, "answer", "[[rule.answer]]", answer_keys, constants);
  for (const std::string& symptom : rule.explains) {
    if (!std::ranges::contains(names, symptom)) {
      throw layers.get_defining_table("explains")
          .make_error_at("explains",
                         {"rules.unknown_explained_rule",
                          {{"name", symptom}, {"suggestion", suggest_choice(symptom, names)}}});
    }
  }
  return rule;
}

std::vector<std::string_view> get_rule_names(const std::deque<RuleLayers>& layered_rules) {
  std::vector<std::string_view> names(layered_rules.size());
  std::ranges::transform(layered_rules, names.begin(), &RuleLayers::name);
  return names;
}

void add_rule_layers(const Section& top_level, std::deque<RuleLayers>& layered_rules,
                     rules::RuleSet& rule_set) {
  if (const toml::node* node = top_level.find_node("advice")) {
    const Section settings(*node, "[advice]");
    settings.reject_unknown_keys(advice_keys);
    if (settings.find_node("quiet") != nullptr)
      rule_set.quiet_kernels = settings.get_strings("quiet");
    rule_set.min_saving_percent =
        settings.get_quantity("min_saving", Unit::percent).value_or(rule_set.min_saving_percent);
  }
  for (const Section& table : top_level.get_sections("rule", "[[rule]]")) {
    table.reject_unknown_keys(rule_keys);
    table.require_key("name");
    const std::string name = table.get_string("name").value_or("");
    const auto existing = std::ranges::find(layered_rules, name, &RuleLayers::name);
    if (existing == layered_rules.end() && !has_cases(table)) {
      throw table.make_error_at(
          "name",
          {"rules.unknown_rule",
           {{"name", name}, {"suggestion", suggest_choice(name, get_rule_names(layered_rules))}}});
    }
    (existing != layered_rules.end() ? *existing : layered_rules.emplace_back(name))
        .tables.push_back(table);
  }
}

}  // namespace

rules::RuleSet load_rules(std::span<const RuleFile> files) {
  rules::RuleSet rule_set;
  std::deque<toml::table> documents;
  std::deque<RuleLayers> layered_rules;
  const auto add_file = [&](std::string_view text, const std::string& origin, bool is_suite) {
    const Section top_level(
        documents.emplace_back(parse_toml(text, origin, "config.merge_conflict_hint")),
        Diagnostic("config.top_level_table"));
    if (!is_suite) top_level.reject_unknown_keys(rule_file_keys);
    add_rule_layers(top_level, layered_rules, rule_set);
  };
  add_file(embedded::rules_toml, "the built-in rules", false);
  for (const RuleFile& file : files) add_file(file.text, file.origin, file.is_suite);

  const std::vector<std::string_view> names = get_rule_names(layered_rules);
  for (const RuleLayers& layers : layered_rules) {
    rules::Rule rule = build_rule(layers, names);
    if (layers.get_defining_table("enabled").get_boolean("enabled").value_or(true))
      rule_set.rules.push_back(std::move(rule));
  }
  return rule_set;
}

}  // namespace perfcheck
