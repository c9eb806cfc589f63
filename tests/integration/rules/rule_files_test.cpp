// User-defined rule files.

#include "tests/support/explanations.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using enum Metric;

const std::string custom_rule = R"([[rule]]
name = "register-budget"
explains = ["divergence"]
with = { limit = 64 }

[[rule.change]]
when = "registers > limit"
weight = 10
finding = "{name} has {registers} registers ({change.registers}), over our {limit}"
next = "Try `dim3{32, 4}`."
)";

TEST_CASE("a custom rule matches only if its condition was false for the base") {
  const Explanation explanation = explain_slowdown(
      {{registers, 40}, {active_threads, 32}}, {{registers, 80}, {active_threads, 8}}, custom_rule);

  CHECK(get_matched_rule_names(explanation) == Names{"register-budget", "divergence", "occupancy"});
  CHECK(explanation.advice[0].finding == "`k` has 80 registers (+100.0%), over our 64");
  CHECK(explanation.advice[0].next_step == "Try `dim3{32, 4}`.");
  CHECK(explain_slowdown({{registers, 70}}, {{registers, 80}}, custom_rule).advice.empty());
  CHECK(explain_slowdown({}, {{registers, 80}}, custom_rule).advice.empty());
}

TEST_CASE("a rule file can configure or disable a built-in rule") {
  const auto find_rules_with_override = [](const std::string& override_toml) {
    return get_matched_rule_names(
        explain_slowdown({{active_threads, 32}}, {{active_threads, 26}},
                         "[[rule]]\nname = 'divergence'\n" + override_toml));
  };

  CHECK(find_rules_with_override("") == Names{"divergence"});
  CHECK(find_rules_with_override("with = { drop = 8 }").empty());
  CHECK(find_rules_with_override("enabled = false").empty());
  CHECK(find_rules_with_override("ignore = ['k']").empty());
  CHECK(find_rules_with_override("ignore = ['other*']") == Names{"divergence"});
}

Argument make_suggestion(std::string_view choice) {
  return {"suggestion", Diagnostic("common.closest_choice", {{"choice", choice}})};
}

/// Checks that `custom_rule`, with `from` replaced by `to`, is rejected at `line` because of
/// `cause`.
void check_rule_error(const std::string& from, const std::string& to, int line,
                      const Diagnostic& cause) {
  std::string text = custom_rule;
  text.replace(text.find(from), from.size(), to);
  const CaughtError error = catch_error([&] { load_team_rules(text); });

  CHECK(error.exit_code == 2);
  CHECK_THAT(error, has_diagnostic("config.invalid_setting",
                                   {{"file", "team.toml"}, {"line", line}, {"cause", cause}}));
}

TEST_CASE("an invalid rule expression is rejected with its file, line and key") {
  const auto make_token_error = [](const Diagnostic& expected, std::string_view token) {
    return Diagnostic("rules.unexpected_token", {{"expected", expected}, {"token", token}});
  };
  const auto [expression, cause] = GENERATE_COPY(table<std::string, Diagnostic>({
      {"register > limit",
       {"rules.unknown_name", {{"name", "register"}, make_suggestion("registers")}}},
      {"old.registers > 1", {"rules.unknown_prefix", {{"name", "old.registers"}}}},
      {"occupancy < 40%", make_token_error({"rules.expected_operator"}, "%")},
      {"(registers > limit", make_token_error({"rules.expected_token", {{"token", ")"}}}, "")},
      {"1 < registers < 9", make_token_error({"rules.expected_conjunction"}, "<")},
      {"min(registers)", make_token_error({"rules.expected_token", {{"token", ","}}}, ")")},
      {std::string(5000, '('), {"rules.expression_too_long"}},
  }));

  check_rule_error("registers > limit", expression, 7,
                   {"rules.invalid_value", {{"key", "when"}, {"cause", cause}}});
}

TEST_CASE("an invalid rule setting is rejected with its file and line") {
  check_rule_error(
      "{registers}", "{regs}", 9,
      {"rules.invalid_value",
       {{"key", "finding"}, {"cause", Diagnostic("rules.unknown_name", {{"name", "regs"}})}}});
  check_rule_error("weight = 10", "wieght = 10", 8, {"config.unknown_key", {{"key", "wieght"}}});
  check_rule_error("weight = 10", "on = ['kernels']", 8,
                   {"rules.unknown_subject", {{"subject", "kernels"}}});
  check_rule_error(
      "\"divergence\"", "'diverge'", 3,
      {"rules.unknown_explained_rule", {{"name", "diverge"}, make_suggestion("divergence")}});
  check_rule_error("limit = 64", "limit = '64%'", 4,
                   {"rules.expected_numeric_constant", {{"name", "limit"}}});
  check_rule_error("change]]\nwhen = \"registers > limit\"\nweight",
                   "profile]]\nwhen = 'base.waves'\nsaves", 7,
                   {"rules.invalid_value",
                    {{"key", "when"}, {"cause", Diagnostic("rules.base_outside_change")}}});
  check_rule_error(custom_rule, "[[rule]]\nname = 'fp46'\nenabled = false", 2,
                   {"rules.unknown_rule", {{"name", "fp46"}, make_suggestion("fp64")}});
  check_rule_error(custom_rule, "[[rule]]\nname = 'fp64'\nwith = { rice = 1 }", 3,
                   {"config.unknown_key", {{"key", "rice"}}});
}

TEST_CASE("rule expressions use standard precedence and propagate unknown values") {
  rules::ComparedValues compared_values;
  compared_values.candidate[registers] = 60;
  compared_values.base[registers] = 40;
  const auto evaluate_expression = [&](const char* text) {
    return rules::Expression(text, {}).evaluate(compared_values);
  };

  CHECK(evaluate_expression("1 + 2 * 3 - 8 / 2 / 2 - -1") == 6);
  CHECK(evaluate_expression("change.registers == 50 and not registers <= base.registers or 0") ==
        1);
  CHECK(evaluate_expression(
            "max(waves, 1, 2.5) + min(3, waves) + known(waves) + if(waves > 1, 10, 20)") == 25.5);
  CHECK(evaluate_expression("waves > 1 or registers > 1") == 1);
  CHECK(evaluate_expression("waves > 1 and registers < 1") == 0);
  CHECK(std::isnan(evaluate_expression("not waves > 1")));
  CHECK(std::isnan(evaluate_expression("waves > 1 or registers < 1")));
}

TEST_CASE("rules from the suite and --rules apply to a check and are validated before it runs") {
  const Sandbox sandbox;
  sandbox.declare_app("registers 32 launch k 50 100", custom_rule);
  REQUIRE(sandbox.run_perfcheck({"record"}).exit_code == 0);
  sandbox.write_file("app.txt", "registers 80 launch k 50 200");
  sandbox.write_file("extra.toml", "[[rule]]\nname = 'register-budget'\nwith = { limit = 72 }");

  CHECK_THAT(sandbox.run_perfcheck().out,
             has_text("register-budget: `k` has 80 registers") && has_text("over our 64"));
  CHECK_THAT(sandbox.run_perfcheck({"--rules", "extra.toml"}).out, has_text("over our 72"));
  sandbox.edit_file("extra.toml", "limit", "limti");
  const ProcessResult invalid_result = sandbox.run_perfcheck({"--rules", "extra.toml"});
  CHECK(invalid_result.exit_code == 2);
  CHECK_THAT(invalid_result.err,
             has_text("extra.toml:3") && has_diagnostic("config.unknown_key", {{"key", "limti"}}));
  CHECK(sandbox.has_file(".perfcheck/result.json"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
