#include "collectors/importers/nsys/sources.hpp"

#include <boost/endian/conversion.hpp>

#include <fstream>

#include "collectors/importers/nsys/export.hpp"
#include "harness/process/programs.hpp"
#include "harness/util/files.hpp"
#include "harness/util/text.hpp"

namespace perfcheck::nsys {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t sqlite_header_size = 100;

void copy_to_file(Input& input, const fs::path& destination) {
  std::ofstream out(destination, std::ios::binary);
  for (std::string_view chunk; out && !(chunk = input.peek_bytes()).empty();
       input.skip_bytes(chunk.size()))
    out << chunk;
  if (!out.flush()) {
    const std::string reason = get_errno_message();
    throw make_measurement_error("import.temporary_copy_failed",
                                 {{"origin", input.get_origin()}, {"reason", reason}});
  }
}

/// Returns the file size that the SQLite `header` declares, or 0 if its page count is not valid.
std::uint64_t parse_database_size(std::string_view header) {
  if (header.size() < sqlite_header_size) return sqlite_header_size;
  if (header.substr(24, 4) != header.substr(92, 4)) return 0;
  const auto* bytes = reinterpret_cast<const unsigned char*>(header.data());
  const std::uint64_t page_size = boost::endian::load_big_u16(bytes + 16);
  return (page_size == 1 ? 65536 : page_size) * boost::endian::load_big_u32(bytes + 28);
}

Profile read_complete_export(const fs::path& file, std::uint64_t expected_size,
                             const std::string& origin) {
  if (const std::uint64_t actual_size = fs::file_size(file); actual_size < expected_size) {
    throw make_input_error(
        "import.truncated_database",
        {{"origin", origin}, {"actual_size", actual_size}, {"expected_size", expected_size}});
  }
  return read_export(file, origin);
}

}  // namespace

Profile read_database(Input& input, const fs::path& file) {
  const std::uint64_t expected_size = parse_database_size(input.peek_bytes(sqlite_header_size));
  if (input.is_plain_file()) return read_complete_export(file, expected_size, input.get_origin());
  const TemporaryDirectory temporary_directory;
  copy_to_file(input, temporary_directory.get_path() / "export");
  return read_complete_export(temporary_directory.get_path() / "export", expected_size,
                              input.get_origin());
}

Profile read_report(Input& input, const fs::path& file, Command command) {
  if (!is_installed("nsys", command)) {
    throw make_input_error(
        "import.nsys_not_found",
        {{"origin", input.get_origin()},
         {"export_file", quote_for_shell(fs::path(file).replace_extension(".sqlite"))},
         {"report_file", quote_for_shell(file)}});
  }
  // nsys detects the report's format from the extension.
  const TemporaryDirectory temporary_directory;
  const fs::path report_file = temporary_directory.get_path() /
                               (file.extension() == ".qdrep" ? "report.qdrep" : "report.nsys-rep");
  const fs::path export_file = temporary_directory.get_path() / "export.sqlite";
  if (input.is_plain_file()) {
    fs::create_symlink(fs::canonical(file), report_file);
  } else {
    copy_to_file(input, report_file);
  }
  command.arguments = {"nsys", "export", "--type", "sqlite", "--output", export_file, report_file};
  command.timeout.reset();
  const CommandResult outcome = run_command(command, {});
  if (!outcome.has_succeeded() || !fs::exists(export_file)) {
    throw make_input_error(
        Diagnostic{"import.nsys_export_failed", {{"origin", input.get_origin()}}}.attach_output(
            outcome.output));
  }
  return read_export(export_file, input.get_origin());
}

}  // namespace perfcheck::nsys
