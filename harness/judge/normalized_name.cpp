#include "harness/judge/normalized_name.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/unordered/unordered_node_map.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <regex>
#include <span>

#include "harness/model/kernel_name.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

using Tokens = std::span<const std::string_view>;

/// A `NormalizedName` under construction.
struct ParsedName {
  std::vector<std::string> tokens;
  std::vector<std::uint64_t> ordinals;
};

bool is_identifier_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

std::vector<std::string_view> tokenize_name(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    const auto identifier_size =
        std::ranges::find_if_not(text, is_identifier_character) - text.begin();
    const std::size_t size = identifier_size > 0      ? static_cast<std::size_t>(identifier_size)
                             : text.starts_with("::") ? 2
                                                      : 1;
    if (text.front() != ' ') tokens.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return tokens;
}

/// Removes the return type, which only the `name` of a template has. Scans from the right, because
/// the return type can contain operators such as `<`.
std::string_view strip_return_type(std::string_view name) {
  int depth = 0;
  for (std::size_t index = name.size(); index-- > 0;) {
    if (name[index] == '>' || name[index] == ')' || name[index] == ']') ++depth;
    if (name[index] == '<' || name[index] == '(' || name[index] == '[') --depth;
    if (name[index] == ' ' && depth == 0) return name.substr(index + 1);
  }
  return name;
}

/// Returns true if `identifier` is a namespace whose name depends on the source file, the library
/// version or the target architectures.
bool is_build_namespace(std::string_view identifier) {
  constexpr auto versioned_prefixes =
      std::to_array<std::string_view>({"CUB_", "THRUST_", "_V_", "__"});
  return identifier.starts_with("_GLOBAL__N") || identifier.starts_with("_INTERNAL") ||
         identifier == "__cxx11" ||
         std::ranges::any_of(versioned_prefixes, [&](std::string_view prefix) {
           return identifier.starts_with(prefix) && identifier.size() > prefix.size() &&
                  is_digit(identifier[prefix.size()]);
         });
}

void add_ordinal(ParsedName& parsed, std::string_view digits) {
  std::from_chars(digits.begin(), digits.end(), parsed.ordinals.emplace_back());
}

/// A kind of compiler-generated name. `pattern` captures the stem, the ordinal and the suffix.
struct GeneratedNamePattern {
  std::string_view marker;
  std::regex pattern;
};

std::string extract_stem(std::string_view identifier, ParsedName& parsed) {
  static const auto generators = std::to_array<GeneratedNamePattern>({
      {"_gpu", std::regex(R"((.+)_(\d+)(_gpu(?:_+red)?))")},             // NVHPC OpenACC
      {"nvkernel_", std::regex(R"((nvkernel_.+)_F\d+L(\d+)_\d+(.*))")},  // NVHPC OpenMP
      {"__omp_offloading_", std::regex(R"(__omp_offloading_[\da-f]+_[\da-f]+(_.+_l)(\d+)(.*))")},
      {"$_omp_fn$", std::regex(R"((.+\$_omp_fn\$)(\d+)())")},  // GCC
      {"$ck_L", std::regex(R"((.+\$ck_L)(\d+)_\d+(.*))")},     // Cray
      {"julia_", std::regex(R"((julia_.+)_(\d+)())")},
      {"Policy", std::regex(R"((Policy)(\d{3,4})())")},  // CUB's tuning for one architecture
      {"policy_", std::regex(R"((policy_)(\d{3,4})(_t))")},
      {"$_", std::regex(R"((\$_)(\d+)())")},  // clang's lambdas
      // Inductor: an ordinal and then the hash of its source;
      {"triton_", std::regex(R"((triton_.+)_(\d+)_c[a-z2-7]{7,51}())")},
      // an ordinal, perhaps after a hash and before Triton's suffix; or only a hash.
      {"triton_",
       std::regex(R"((triton_.*?)(?:_(?=[a-z]*\d)(?![a-z]+(?:16|32|64|\dd)_)[a-z\d]{8})?)"
                  R"(_(\d{1,6})(?:_0[cde]*1[\dcde]*)?())")},
      {"triton_",
       std::regex(R"((triton_.+)_(?=[a-z]*\d)(?![a-z]+(?:16|32|64|\dd)$)[a-z\d]{8}()())")},
      {"_0",
       std::regex(R"((.+)_0[cde]*1[cde]*(?:2[\dcde]*|[cde])()())")},  // Triton's specialisations
  });
  constexpr std::size_t max_regex_input_size = 500;  // std::regex recurses for each character.
  for (const GeneratedNamePattern& generator : generators) {
    std::cmatch found;
    if (identifier.size() <= max_regex_input_size && identifier.contains(generator.marker) &&
        std::regex_match(identifier.begin(), identifier.end(), found, generator.pattern)) {
      if (found[2].length() > 0) add_ordinal(parsed, {found[2].first, found[2].second});
      return found.str(1) + found.str(3);
    }
  }
  return std::string(identifier);
}

/// Returns the number of tokens from the opening bracket `tokens.front()` to the matching
/// `closing`.
std::size_t count_bracketed_tokens(Tokens tokens, std::string_view closing) {
  int depth = 0;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    if (tokens[index] == tokens.front()) ++depth;
    if (tokens[index] == closing && --depth == 0) return index + 1;
  }
  return tokens.size();
}

/// Adds the first token of `remaining` to `parsed`, or skips a construct that is not significant.
/// Returns the number of tokens consumed.
std::size_t consume_tokens(Tokens remaining, ParsedName& parsed) {
  const std::string_view token = remaining.front();
  const std::string_view next = remaining.size() > 1 ? remaining[1] : "";
  std::vector<std::string>& output = parsed.tokens;
  // A lambda number.
  if (token == "#" || (token == "(" && next == "instance" && remaining.size() > 3)) {
    add_ordinal(parsed, token == "#" ? next : remaining[2]);
    return token == "#" ? std::min<std::size_t>(2, remaining.size()) : 4;
  }
  // A cast, or the parameters of a function that encloses a lambda.
  if (token == "(" && (output.empty() || output.back() != "lambda"))
    return count_bracketed_tokens(remaining, ")");
  if (token == "[" && (next == "abi" || next == "v1" || next == "v2"))
    return count_bracketed_tokens(remaining, "]");
  if (next == "::" && is_build_namespace(token)) return 2;
  if (token == "=") {  // `int=32`
    while (!output.empty() && is_identifier_character(output.back().front())) output.pop_back();
  } else if (token == "true" || token == "false") {
    output.emplace_back(token == "true" ? "1" : "0");
  } else if (is_digit(token.front())) {
    output.emplace_back(token.substr(0, token.find_last_not_of("ulUL") + 1));
  } else if (is_identifier_character(token.front())) {
    const bool is_return_type =
        token == "void" && !next.empty() && is_identifier_character(next.front());
    if (!is_return_type) output.push_back(extract_stem(token, parsed));
  } else if (!std::string_view("[]{}").contains(token)) {
    output.emplace_back(token);
  }
  return 1;
}

void append_name_tokens(std::string text, ParsedName& parsed) {
  for (const char* anonymous : {"(anonymous namespace)::", "<unnamed>::", "unnamed>::"})
    boost::replace_all(text, anonymous, "");
  const std::vector<std::string_view> tokens = tokenize_name(text);
  for (Tokens remaining = tokens; !remaining.empty();)
    remaining = remaining.subspan(consume_tokens(remaining, parsed));
}

void add_short_forms(NormalizedName& normalized, const std::vector<std::string>& tokens) {
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const bool is_qualifier = index + 1 < tokens.size() && tokens[index + 1] == "::" &&
                              is_identifier_character(tokens[index].front());
    if (is_qualifier || tokens[index] == "::" || tokens[index] == "const") continue;
    if (normalized.function.empty()) normalized.function = tokens[index];
    normalized.unqualified.append(normalized.unqualified.empty() ? "" : " ").append(tokens[index]);
  }
}

NormalizedName compute_normalized_name(std::string_view kernel_name) {
  const std::string_view head = strip_parameters(kernel_name);
  const bool is_template = head.ends_with('>');
  ParsedName parsed;
  append_name_tokens(std::string(is_template ? strip_return_type(head) : head), parsed);
  NormalizedName normalized;
  add_short_forms(normalized, parsed.tokens);
  if (!is_template && head.size() < kernel_name.size()) {
    parsed.tokens.emplace_back("(");
    append_name_tokens(std::string(kernel_name.substr(head.size() + 1)), parsed);
  }
  // `const T` is `T const`.
  std::ranges::stable_partition(parsed.tokens, [](const auto& token) { return token != "const"; });
  for (const std::string& token : parsed.tokens) normalized.tokens.append(token).push_back(' ');
  normalized.ordinals = std::move(parsed.ordinals);
  return normalized;
}

}  // namespace

const NormalizedName& get_normalized_name(const std::string& kernel_name) {
  thread_local boost::unordered_node_map<std::string, NormalizedName> cache;
  const auto found = cache.find(kernel_name);
  return (found != cache.end()
              ? found
              : cache.emplace(kernel_name, compute_normalized_name(kernel_name)).first)
      ->second;
}

}  // namespace perfcheck
