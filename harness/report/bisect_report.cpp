#include "harness/report/bisect_report.hpp"

#include <fmt/format.h>

#include "harness/report/json_report.hpp"
#include "harness/report/messages.hpp"
#include "harness/report/verdict_report.hpp"
#include "harness/report/wording.hpp"
#include "harness/serialization/json.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

Span format_commit_id(const std::string& commit) { return {commit.substr(0, 10), Style::name}; }

Text make_bisection_headline(const BisectionResult& result) {
  if (result.is_confirmed) {
    const Commit& first_bad_commit = result.candidate_commits.front();
    return {{"First bad commit:", Style::bad},
            {" "},
            format_commit_id(first_bad_commit.id),
            {" " + first_bad_commit.subject}};
  }
  if (result.candidate_commits.size() == 1) {
    return {{"No single commit:", Style::warning},
            {" the slowdown passes halfway at "},
            format_commit_id(result.candidate_commits.front().id),
            {", which is not shown to be slower than its parent"}};
  }
  if (!result.candidate_commits.empty()) {
    return {{"Not narrowed down:", Style::warning},
            {fmt::format(" it is one of {} commits, and the skipped ones hide which",
                         result.candidate_commits.size())}};
  }
  if (result.comparison.conclusion == Conclusion::incomplete)
    return {{"Cannot bisect:", Style::bad}, {" the good and bad commits could not be compared"}};
  const bool has_passed = result.comparison.conclusion == Conclusion::passed;
  const bool has_regressed = result.comparison.conclusion == Conclusion::regressed;
  return {{"Nothing to bisect:", has_passed ? Style::good : Style::warning},
          {has_regressed ? " no item that can be followed is slower in "
           : has_passed  ? " nothing is slower in "
                         : " nothing could be shown to be slower in "},
          format_commit_id(result.bad),
          {" than in "},
          format_commit_id(result.good)};
}

TableRow make_commit_row(const Commit& commit) {
  TableRow row;
  row.cells.push_back({format_commit_id(commit.id)});
  row.cells.push_back({{commit.subject, Style::name}});
  return row;
}

json::object serialize_commit(const Commit& commit) {
  return {{"commit", commit.id}, {"subject", commit.subject}};
}

}  // namespace

Document make_bisect_report(const BisectionResult& result, std::size_t max_rows) {
  Document document = make_verdict_report(result.comparison, max_rows);
  std::vector<DocumentSection>& sections = document.sections;
  DocumentSection summary;
  if (result.candidate_commits.size() > 1)
    summary.blocks.emplace_back(make_table({{"Candidate"}, {"Subject"}}, result.candidate_commits,
                                           max_rows, make_commit_row));
  summary.blocks.emplace_back(concatenate_text(
      parse_code_spans(result.is_confirmed ? "Against its parent. "
                                           : "The bad commit against the good one. "),
      document.headline));
  sections.insert(sections.begin(), std::move(summary));
  document.headline = make_bisection_headline(result);
  if (!result.item) return document;

  DocumentSection& tested_commits = sections.emplace_back("Commits tried");
  const Text item = Labels(result.comparison).get_label(*result.item);
  tested_commits.blocks.emplace_back(
      concatenate_text(item, {{" against "}, format_commit_id(result.good), {":"}}));
  tested_commits.blocks.emplace_back(
      make_table({{"Commit"}, {"Subject"}, {"Is"}, {"Finding"}}, result.tested_commits, SIZE_MAX,
                 [](const TestedCommit& tested) {
                   TableRow row = make_commit_row(tested.commit);
                   row.cells.push_back({{tested.classification}});
                   row.cells.push_back(parse_code_spans(format_text(tested.finding)));
                   return row;
                 }));
  return document;
}

std::string render_bisect_json(const BisectionResult& result) {
  json::value document = parse_json(render_json_report(result.comparison), "the result");
  json::object& bisection = document.get_object()["bisect"].emplace_object();
  bisection["good"] = result.good;
  bisection["bad"] = result.bad;
  bisection["culprit"] =
      result.is_confirmed ? json::value(result.candidate_commits.front().id) : nullptr;
  json::array& candidate_commits = bisection["suspects"].emplace_array();
  for (const Commit& commit : result.candidate_commits)
    candidate_commits.push_back(serialize_commit(commit));
  json::array& tested_commits = bisection["tried"].emplace_array();
  for (const TestedCommit& tested : result.tested_commits) {
    json::object entry = serialize_commit(tested.commit);
    entry["mark"] = tested.classification;
    entry["finding"] = to_utf8(format_text(tested.finding));
    tested_commits.push_back(std::move(entry));
  }
  return to_json(document);
}

}  // namespace perfcheck
