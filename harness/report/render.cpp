#include "harness/report/render.hpp"

#include <algorithm>
#include <utility>

#include "harness/report/code_quality.hpp"
#include "harness/report/figures.hpp"
#include "harness/report/history_report.hpp"
#include "harness/report/html.hpp"
#include "harness/report/json_report.hpp"
#include "harness/report/junit.hpp"
#include "harness/report/profile_report.hpp"
#include "harness/report/selftest_report.hpp"
#include "harness/report/verdict_report.hpp"

namespace perfcheck {
namespace {

constexpr std::size_t default_history_charts = 60;

std::size_t get_row_limit(const RenderOptions& options, std::size_t default_limit) {
  return options.lists_all_rows ? SIZE_MAX : default_limit;
}

std::string render_document(const Document& document, const RenderOptions& options) {
  if (options.format == Format::markdown) return to_markdown(document, options.max_markdown_bytes);
  return options.format == Format::html ? to_html(document) : to_terminal(document, options.screen);
}

}  // namespace

std::string render_comparison(const Comparison& comparison, const RenderOptions& options) {
  if (options.format == Format::json) return render_json_report(comparison);
  if (options.format == Format::junit) return render_junit_report(comparison);
  if (options.format == Format::codequality) return render_code_quality_report(comparison);
  const Document document =
      comparison.conclusion
          ? make_verdict_report(comparison, get_row_limit(options, default_max_rows))
          : make_profile_report(comparison, get_row_limit(options, default_max_profile_rows));
  return options.format == Format::html ? to_html(document, render_figures(comparison))
                                        : render_document(document, options);
}

std::string render_selftest(const Comparison& comparison,
                            std::span<const ItemComparison* const> noisiest_items,
                            const RenderOptions& options) {
  return options.format <= Format::html
             ? render_document(make_selftest_report(comparison, noisiest_items), options)
             : render_comparison(comparison, options);
}

std::string render_history(const History& history, std::vector<Trend> trends,
                           const RenderOptions& options) {
  const std::vector<SeriesAnalysis> courses = make_series_analyses(history, std::move(trends));
  if (options.format == Format::json) return render_history_json(history, courses);
  const Document document =
      make_history_report(history, courses, get_row_limit(options, default_max_rows));
  if (options.format != Format::html) return render_document(document, options);
  const auto charted = std::span(courses).first(
      std::min(courses.size(), get_row_limit(options, default_history_charts)));
  return to_html(document, render_history_figures(history, charted));
}

std::string render_bisection(const BisectionResult& result, const RenderOptions& options) {
  return options.format == Format::json
             ? render_bisect_json(result)
             : render_document(make_bisect_report(result, get_row_limit(options, default_max_rows)),
                               options);
}

}  // namespace perfcheck
