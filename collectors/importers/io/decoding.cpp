#include "collectors/importers/io/decoding.hpp"

#include <iconv.h>
#include <zlib-ng.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

namespace perfcheck {
namespace {

/// The result of one call to a library's decoder.
struct DecodeResult {
  std::size_t read_size = 0;
  std::size_t written_size = 0;
  bool can_end = false;  // The encoded stream is complete if no bytes follow.
  const char* error = nullptr;
};

using Decoder = std::function<DecodeResult(std::string_view source, std::span<char> destination)>;

/// Guards against decompression bombs. Real profiles have a compression ratio of about 30.
void check_compression_ratio(const Input& compressed, std::uint64_t decompressed_size) {
  constexpr std::uint64_t max_unchecked_size = 1U << 28U;
  constexpr std::uint64_t max_ratio = 1000;
  if (decompressed_size <= std::max(max_unchecked_size, max_ratio * compressed.get_offset()))
    return;
  throw make_input_error("import.decompression_limit",
                         {{"location", compressed.get_byte_location()}});
}

constexpr std::string_view utf16_encoding = "UTF-16";

/// `reason` is the decoder's error, or null if `source` ended prematurely.
Error make_decoding_error(const Input& source, std::string_view encoding, const char* reason) {
  const Diagnostic location = source.get_byte_location();
  if (encoding == utf16_encoding) {
    if (reason != nullptr)
      return make_input_error("import.invalid_utf16", {{"location", location}});
    return make_input_error("import.truncated_utf16", {{"location", location}});
  }
  if (reason == nullptr) {
    return make_input_error("import.truncated_compressed_data",
                            {{"location", location}, {"encoding", encoding}});
  }
  return make_input_error("import.invalid_compressed_data",
                          {{"location", location}, {"encoding", encoding}, {"reason", reason}});
}

Input apply_decoder(Input encoded, std::string_view encoding, Decoder decode) {
  const auto source = std::make_shared<Input>(std::move(encoded));
  return {source->get_origin(),
          [source, encoding, decode = std::move(decode), can_end = false,
           decoded_size = std::uint64_t{0}](std::span<char> destination) mutable -> std::size_t {
            for (;;) {
              const std::string_view buffered = source->peek_bytes(4);
              if (buffered.empty() && can_end) return 0;
              const DecodeResult result = decode(buffered, destination);
              source->skip_bytes(result.read_size);
              can_end = result.can_end;
              if (result.error != nullptr)
                throw make_decoding_error(*source, encoding, result.error);
              check_compression_ratio(*source, decoded_size += result.written_size);
              if (result.written_size > 0) return result.written_size;
              if (result.read_size == 0) throw make_decoding_error(*source, encoding, nullptr);
            }
          }};
}

Decoder make_gzip_decoder() {
  const std::shared_ptr<zng_stream> stream(new zng_stream{}, [](zng_stream* finished_stream) {
    zng_inflateEnd(finished_stream);
    delete finished_stream;
  });
  constexpr int gzip_header_flag = 16;
  zng_inflateInit2(stream.get(), MAX_WBITS + gzip_header_flag);
  return [stream](std::string_view source, std::span<char> destination) {
    stream->next_in = reinterpret_cast<const std::uint8_t*>(source.data());
    stream->avail_in = static_cast<std::uint32_t>(source.size());
    stream->next_out = reinterpret_cast<std::uint8_t*>(destination.data());
    stream->avail_out = static_cast<std::uint32_t>(destination.size());
    const int status = zng_inflate(stream.get(), Z_NO_FLUSH);
    const DecodeResult result{source.size() - stream->avail_in,
                              destination.size() - stream->avail_out, status == Z_STREAM_END,
                              status < 0 && status != Z_BUF_ERROR ? zng_zError(status) : nullptr};
    if (result.can_end) zng_inflateReset(stream.get());  // Another gzip member can follow.
    return result;
  };
}

Decoder make_zstd_decoder() {
  return [stream = std::shared_ptr<ZSTD_DCtx>(ZSTD_createDCtx(), ZSTD_freeDCtx)](
             std::string_view source, std::span<char> destination) {
    ZSTD_inBuffer source_cursor{source.data(), source.size(), 0};
    ZSTD_outBuffer destination_cursor{destination.data(), destination.size(), 0};
    const std::size_t status =
        ZSTD_decompressStream(stream.get(), &destination_cursor, &source_cursor);
    return DecodeResult{source_cursor.pos, destination_cursor.pos, status == 0,
                        ZSTD_isError(status) != 0 ? ZSTD_getErrorName(status) : nullptr};
  };
}

Decoder make_utf16_decoder() {
  return [stream = std::shared_ptr<void>(iconv_open("UTF-8", "UTF-16"), iconv_close)](
             std::string_view source, std::span<char> destination) {
    char* source_cursor = const_cast<char*>(source.data());
    char* destination_cursor = destination.data();
    std::size_t unread_size = source.size();
    std::size_t free_size = destination.size();
    const bool is_illegal = iconv(stream.get(), &source_cursor, &unread_size, &destination_cursor,
                                  &free_size) == SIZE_MAX &&
                            errno == EILSEQ;
    return DecodeResult{source.size() - unread_size, destination.size() - free_size, true,
                        is_illegal ? "EILSEQ" : nullptr};
  };
}

}  // namespace

Input decode_input(Input input) {
  const auto has_magic = [&](std::string_view magic) {
    return input.peek_bytes(4).starts_with(magic);
  };
  if (has_magic("\x1f\x8b")) input = apply_decoder(std::move(input), "gzip", make_gzip_decoder());
  if (has_magic("\x28\xb5\x2f\xfd"))
    input = apply_decoder(std::move(input), "zstd", make_zstd_decoder());
  if (has_magic("\xff\xfe") || has_magic("\xfe\xff"))
    input = apply_decoder(std::move(input), utf16_encoding, make_utf16_decoder());
  if (has_magic("\xef\xbb\xbf")) input.skip_bytes(3);
  return input;
}

}  // namespace perfcheck
