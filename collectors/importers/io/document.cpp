#include "collectors/importers/io/document.hpp"

#include "collectors/importers/io/decoding.hpp"

namespace perfcheck {

std::string read_document_text(Input& input) {
  constexpr std::uint64_t max_document_size = std::uint64_t{1} << 32U;
  const auto check_size = [&](std::uint64_t size) {
    if (size <= max_document_size) return;
    throw make_input_error("import.document_too_large", {{"origin", input.get_origin()}});
  };
  check_size(input.get_file_size());
  std::string content(input.get_line_number(), '\n');
  content.reserve(content.size() + input.get_file_size());
  for (std::string_view chunk; !(chunk = input.peek_bytes()).empty();
       input.skip_bytes(chunk.size())) {
    check_size(content.size() + chunk.size());
    content += chunk;
  }
  return content;
}

json::value read_document(const std::string& file) {
  Input input = decode_input(open_input(file, file));
  return parse_json(read_document_text(input), file);
}

}  // namespace perfcheck
