#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace perfcheck {

inline constexpr std::string_view sqlite_magic{"SQLite format 3\0", 16};

/// A read-only connection to an untrusted SQLite file. Errors have exit code 2 and name the origin.
/// Not thread-safe.
class Database {
 public:
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    /// For NULL, these return 0 and empty text.
    [[nodiscard]] std::int64_t get_integer(int column) const;
    [[nodiscard]] std::string_view get_text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  using IntegerRow = std::span<const std::int64_t>;

  Database(const std::filesystem::path& file, std::string origin);

  /// Returns the column names of `table`, or an empty set if `table` does not exist.
  [[nodiscard]] std::set<std::string> get_column_names(std::string_view table) const;

  /// Executes `sql` and calls `visit` for each result row.
  void run_query(const std::string& sql, const std::function<void(const Row&)>& visit) const;

  /// Executes `SELECT columns clauses` for up to 32 integer columns. About twice as fast as
  /// `run_query`, because SQLite calls `visit` as an aggregate function.
  void scan_integers(std::string_view columns, std::string_view clauses,
                     const std::function<void(IntegerRow)>& visit) const;

 private:
  [[noreturn]] void throw_last_error() const;

  std::string origin_;
  std::shared_ptr<sqlite3> connection_;
};

/// Returns the first of `candidates` that is in `columns`, or `fallback` if none is.
[[nodiscard]] std::string choose_column(const std::set<std::string>& columns,
                                        std::initializer_list<const char*> candidates,
                                        const char* fallback = "0");

/// Returns `names` as a SELECT list, with `0` in place of each name that is not in `columns`.
[[nodiscard]] std::string format_select_list(const std::set<std::string>& columns,
                                             std::initializer_list<const char*> names);

}  // namespace perfcheck
