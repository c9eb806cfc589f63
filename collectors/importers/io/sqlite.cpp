#include "collectors/importers/io/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <array>
#include <exception>

#include "harness/process/interrupt.hpp"
#include "harness/util/error.hpp"

namespace perfcheck {
namespace {

struct ScanState {
  const std::function<void(Database::IntegerRow)>& visit;
  std::exception_ptr exception;
  std::uint16_t row_count = 0;  // Each wraparound triggers a check for an interrupt.
  std::array<std::int64_t, 32> values{};
};

void visit_scanned_row(sqlite3_context* context, int value_count, sqlite3_value** values) {
  ScanState& state = *static_cast<ScanState*>(sqlite3_user_data(context));
  const std::size_t size = std::min(static_cast<std::size_t>(value_count), state.values.size());
  for (std::size_t i = 0; i < size; ++i) state.values[i] = sqlite3_value_int64(values[i]);
  try {
    if (++state.row_count == 0) throw_if_interrupted();
    state.visit({state.values.data(), size});
  } catch (...) {
    state.exception = std::current_exception();
    sqlite3_result_error_code(context, SQLITE_ABORT);
  }
}

}  // namespace

std::int64_t Database::Row::get_integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::get_text(int column) const {
  const unsigned char* text = sqlite3_column_text(statement_, column);
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

Database::Database(const std::filesystem::path& file, std::string origin)
    : origin_(std::move(origin)) {
  sqlite3* connection = nullptr;
  // The `unix-none` VFS takes no locks, which network file systems may not support.
  const int status = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &connection,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, "unix-none");
  connection_.reset(connection, sqlite3_close_v2);
  if (status != SQLITE_OK) throw_last_error();
  // A view can contain a query that never terminates.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
}

void Database::throw_last_error() const {
  throw make_input_error("import.sqlite_error",
                         {{"origin", origin_}, {"reason", sqlite3_errmsg(connection_.get())}});
}

std::set<std::string> Database::get_column_names(std::string_view table) const {
  std::set<std::string> columns;
  run_query(fmt::format("PRAGMA table_info({})", table),
            [&](const Row& row) { columns.emplace(row.get_text(1)); });
  return columns;
}

void Database::run_query(const std::string& sql,
                         const std::function<void(const Row&)>& visit) const {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
    throw_last_error();
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared,
                                                                             sqlite3_finalize);
  int status = 0;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) visit(Row(prepared));
  if (status != SQLITE_DONE && status != SQLITE_ABORT) throw_last_error();
}

void Database::scan_integers(std::string_view columns, std::string_view clauses,
                             const std::function<void(IntegerRow)>& visit) const {
  ScanState state{visit};
  sqlite3_create_function(connection_.get(), "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, &state,
                          nullptr, visit_scanned_row, [](sqlite3_context*) {});
  run_query(fmt::format("SELECT visit({}) {}", columns, clauses), [](const Row&) {});
  if (state.exception) std::rethrow_exception(state.exception);
}

std::string choose_column(const std::set<std::string>& columns,
                          std::initializer_list<const char*> candidates, const char* fallback) {
  for (const char* candidate : candidates) {
    if (columns.contains(candidate)) return candidate;
  }
  return fallback;
}

std::string format_select_list(const std::set<std::string>& columns,
                               std::initializer_list<const char*> names) {
  std::string list;
  for (const char* name : names)
    list += (list.empty() ? "" : ", ") + choose_column(columns, {name});
  return list;
}

}  // namespace perfcheck
