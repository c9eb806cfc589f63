// An export holds runtime calls where the collector sees driver calls. Each call that has an
// activity record, and each synchronization, is played as the driver call that it makes.

#include <fmt/format.h>
#include <sqlite3.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <tuple>

#include "tests/player/recording.hpp"

namespace player {
namespace {

// Timestamps are relative to the start of the capture and can be negative. CUPTI's are positive.
constexpr std::int64_t epoch_ns = 1'000'000'000'000'000'000;
constexpr int id_bits = 24;  // A global id has the thread id, then the process id.
constexpr std::int64_t id_mask = (1 << id_bits) - 1;
constexpr int push_pop_event = 59;
constexpr int start_end_event = 60;
constexpr int domain_event = 75;

/// A column that this version of the export lacks reads as null, and null as zero or empty.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      indices_.emplace(sqlite3_column_name(statement, i), i);
    }
  }

  template <typename Number = std::uint32_t>
  [[nodiscard]] Number get_number(std::string_view column) const {
    return static_cast<Number>(sqlite3_column_int64(statement_, get_index(column)));
  }

  [[nodiscard]] std::string get_text(std::string_view column) const {
    const unsigned char* text = sqlite3_column_text(statement_, get_index(column));
    return text != nullptr ? reinterpret_cast<const char*>(text) : "";
  }

  [[nodiscard]] bool is_null(std::string_view column) const {
    return sqlite3_column_type(statement_, get_index(column)) == SQLITE_NULL;
  }

  [[nodiscard]] std::uint64_t get_time_ns(std::string_view column) const {
    return static_cast<std::uint64_t>(epoch_ns + get_number<std::int64_t>(column));
  }

 private:
  [[nodiscard]] int get_index(std::string_view column) const {
    const auto found = indices_.find(column);
    return found != indices_.end() ? found->second : -1;
  }

  sqlite3_stmt* statement_;
  std::map<std::string, int, std::less<>> indices_;
};

std::string get_driver_function(const Record& record) {
  if (record.graph != 0) return "cuGraphLaunch";
  if (record.kind == Record::Kind::kernel) return "cuLaunchKernel";
  return record.kind == Record::Kind::copy ? "cuMemcpyAsync" : "cuMemsetD8Async";
}

/// Returns an empty name unless the collector needs `function` although it has no record.
std::string get_driver_function(std::string_view function) {
  if (function.contains("GraphConditionalHandleCreate")) return "cuGraphConditionalHandleCreate";
  if (function.contains("StreamSynchronize")) return "cuStreamSynchronize";
  if (function.contains("EventSynchronize")) return "cuEventSynchronize";
  return function.contains("Synchronize") ? "cuCtxSynchronize" : "";
}

class ExportReader {
 public:
  explicit ExportReader(const std::filesystem::path& file) : file_(file) {
    sqlite3* database = nullptr;
    sqlite3_open_v2(absolute(file).c_str(), &database, SQLITE_OPEN_READONLY, "unix-none");
    database_.reset(database, sqlite3_close);
  }

  std::vector<Process> read_processes() && {
    read_table("StringIds", [&](const SqlRow& row) {
      strings_[row.get_number<std::int64_t>("id")] = row.get_text("value");
    });
    read_records("CUPTI_ACTIVITY_KIND_KERNEL", Record::Kind::kernel);
    read_records("CUPTI_ACTIVITY_KIND_MEMCPY", Record::Kind::copy);
    read_records("CUPTI_ACTIVITY_KIND_MEMSET", Record::Kind::memset);
    read_table("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", [&](const SqlRow&) {
      throw std::runtime_error(
          file_.native() +
          " lacks the kernels of its graphs; profile with --cuda-graph-trace=node");
    });
    if (processes_.empty()) {
      throw std::runtime_error(file_.native() + " has no CUDA kernels or copies");
    }
    read_table("CUPTI_ACTIVITY_KIND_RUNTIME", [&](const SqlRow& row) { add_call(row); });
    read_table("NVTX_EVENTS", [&](const SqlRow& row) {
      if (row.get_number<int>("eventType") == domain_event)
        domains_[get_domain_key(row)] = get_range_text(row);
    });
    read_table("NVTX_EVENTS", [&](const SqlRow& row) { add_range(row); });

    std::vector<Process> processes;
    for (auto& [pid, process] : processes_) {
      process.main_thread = pid & id_mask;
      std::ranges::stable_sort(process.events, {}, &Event::time_ns);
      std::ranges::stable_sort(process.records, {}, &Record::start_ns);
      processes.push_back(std::move(process));
    }
    return processes;
  }

 private:
  using ProcessKey = std::pair<std::int64_t, std::uint32_t>;

  static std::int64_t get_pid(const SqlRow& row, std::string_view column) {
    return row.get_number<std::int64_t>(column) >> id_bits;
  }

  static ProcessKey get_domain_key(const SqlRow& row) {
    return {get_pid(row, "globalTid"), row.get_number("domainId")};
  }

  /// Calls `visit` for each row of `table`, if it exists. Rows are sorted by start time, longest
  /// first.
  void read_table(const char* table, const std::function<void(const SqlRow&)>& visit) const {
    const bool is_timed = std::string_view(table) != "StringIds";
    const std::string sql =
        fmt::format("SELECT * FROM {} {}", table, is_timed ? "ORDER BY start, \"end\" DESC" : "");
    sqlite3_stmt* statement = nullptr;
    int status = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &statement, nullptr);
    const std::shared_ptr<sqlite3_stmt> owner(statement, sqlite3_finalize);
    if (status == SQLITE_OK) {
      const SqlRow row(statement);
      while ((status = sqlite3_step(statement)) == SQLITE_ROW) visit(row);
    }
    const std::string_view message = sqlite3_errmsg(database_.get());
    if (status != SQLITE_DONE && !message.starts_with("no such table")) {
      throw std::runtime_error(fmt::format("{}: {}", file_.native(), message));
    }
  }

  std::uint32_t get_device_index(std::uint32_t id) {
    constexpr std::size_t max_device_count = 8;
    const auto index = device_indices_.try_emplace(id, device_indices_.size()).first->second;
    if (index >= max_device_count) {
      throw std::runtime_error(file_.native() + " has more GPUs than the fake driver's 8");
    }
    return index;
  }

  std::string get_kernel_name(const SqlRow& row) {
    for (const char* column : {"mangledName", "demangledName", "shortName", "name"}) {
      if (!row.is_null(column)) return strings_[row.get_number<std::int64_t>(column)];
    }
    return {};
  }

  std::string get_range_text(const SqlRow& row) {
    return row.is_null("textId") ? row.get_text("text")
                                 : strings_[row.get_number<std::int64_t>("textId")];
  }

  void read_records(const char* table, Record::Kind kind) {
    read_table(table, [&](const SqlRow& row) {
      const std::int64_t pid = get_pid(row, "globalPid");
      // The upper half of a node id is its graph's id.
      const auto node = row.get_number<std::uint64_t>("graphNodeId");
      const Record& record = processes_[pid].records.emplace_back(Record{
          .kind = kind,
          .start_ns = row.get_time_ns("start"),
          .end_ns = row.get_time_ns("end"),
          .device = get_device_index(row.get_number("deviceId")),
          .stream = row.get_number("streamId"),
          .correlation = row.get_number("correlationId"),
          .graph = std::max({row.get_number("graphId"), static_cast<std::uint32_t>(node >> 32U),
                             node != 0 ? 1U : 0U}),
          .name = get_kernel_name(row),
          .grid = {row.get_number("gridX"), row.get_number("gridY"), row.get_number("gridZ")},
          .block = {row.get_number("blockX"), row.get_number("blockY"), row.get_number("blockZ")},
          .registers = row.get_number("registersPerThread"),
          .shared_bytes =
              row.get_number("staticSharedMemory") + row.get_number("dynamicSharedMemory"),
          .local_bytes = row.get_number("localMemoryPerThread"),
          .copy_kind = row.get_number("copyKind"),
          .bytes = row.get_number<std::uint64_t>("bytes")});
      launch_functions_.try_emplace({pid, record.correlation}, get_driver_function(record));
    });
  }

  /// Adds `event` at the row's start, and as `closing_kind` at its end, if it has one.
  void add_event_pair(const SqlRow& row, Event event, Event::Kind closing_kind) {
    const auto process = processes_.find(get_pid(row, "globalTid"));
    if (process == processes_.end()) return;
    event.thread = row.get_number<std::int64_t>("globalTid") & id_mask;
    event.time_ns = row.get_time_ns("start");
    process->second.events.push_back(event);
    if (row.is_null("end")) return;
    event.kind = closing_kind;
    event.time_ns = row.get_time_ns("end");
    process->second.events.push_back(event);
  }

  void add_call(const SqlRow& row) {
    const std::uint32_t correlation = row.get_number("correlationId");
    // Extracted, because a runtime call and the driver call inside it share a correlation id.
    const auto launch = launch_functions_.extract({get_pid(row, "globalTid"), correlation});
    const std::string function =
        launch ? launch.mapped()
               : get_driver_function(strings_[row.get_number<std::int64_t>("nameId")]);
    if (function.empty()) return;
    add_event_pair(row, {.kind = Event::Kind::enter, .name = function, .id = correlation},
                   Event::Kind::exit);
  }

  void add_range(const SqlRow& row) {
    const int type = row.get_number<int>("eventType");
    if (type != push_pop_event && type != start_end_event) return;
    const ProcessKey domain = get_domain_key(row);
    if (domain.second != 0) domains_.try_emplace(domain, std::to_string(domain.second));
    const bool is_pushed = type == push_pop_event;
    add_event_pair(row,
                   {.kind = is_pushed ? Event::Kind::push : Event::Kind::range_start,
                    .name = get_range_text(row),
                    .domain = domains_[domain],
                    .id = ++range_count_},
                   is_pushed ? Event::Kind::pop : Event::Kind::range_end);
  }

  std::filesystem::path file_;
  std::shared_ptr<sqlite3> database_;
  std::map<std::int64_t, std::string> strings_;
  std::map<std::int64_t, Process> processes_;
  std::map<ProcessKey, std::string> launch_functions_;
  std::map<ProcessKey, std::string> domains_;
  std::map<std::uint32_t, std::uint32_t> device_indices_;
  std::uint32_t range_count_ = 0;
};

}  // namespace

std::vector<Process> read_nsys_export(const std::filesystem::path& file) {
  return ExportReader(file).read_processes();
}

}  // namespace player
