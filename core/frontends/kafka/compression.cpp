#include "core/frontends/kafka/compression.h"

#include <fmt/core.h>
#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "core/base/assert.h"
#include "core/frontends/kafka/codec.h"

namespace weir::kafka {
namespace {

tl::unexpected<Refusal> damaged() {
  return refuse(Status::corrupt_message, "a batch cannot be decompressed");
}

tl::unexpected<Refusal> over(std::size_t limit) {
  return refuse(Status::message_too_large,
                fmt::format("a batch inflates past the limit of {} bytes", limit));
}

struct Progress {
  std::size_t read = 0;
  std::size_t written = 0;
  bool frame_ended = false;
};

/// Runs a streaming decompressor over one frame or several. `step` gives nothing on an error.
Checked<std::string> pump(std::string_view packed, std::size_t limit, auto step) {
  std::string out;
  std::size_t filled = 0;
  for (bool ended = false; !ended || !packed.empty();) {
    if (filled == out.size()) out.resize(std::min(limit + 1, 2 * filled + 4 * packed.size() + 256));
    const std::optional<Progress> progress = step(packed, out.data() + filled, out.size() - filled);
    if (!progress || progress->read + progress->written == 0) return damaged();
    packed.remove_prefix(progress->read);
    filled += progress->written;
    ended = progress->frame_ended;
    if (filled > limit) return over(limit);
  }
  out.resize(filled);
  return out;
}

Checked<std::string> from_gzip(std::string_view packed, std::size_t limit) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{};
  if (inflateInit2(&stream, kWithGzipHeader + MAX_WBITS) != Z_OK) return damaged();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  return pump(
      packed, limit,
      [&stream](std::string_view in, char* out, std::size_t room) -> std::optional<Progress> {
        stream.next_in = reinterpret_cast<const Bytef*>(in.data());
        stream.avail_in = static_cast<uInt>(in.size());
        stream.next_out = reinterpret_cast<Bytef*>(out);
        stream.avail_out = static_cast<uInt>(room);
        const int result = ::inflate(&stream, Z_NO_FLUSH);
        if (result != Z_OK && (result != Z_STREAM_END || inflateReset(&stream) != Z_OK))
          return std::nullopt;
        return Progress{in.size() - stream.avail_in, room - stream.avail_out,
                        result == Z_STREAM_END};
      });
}

Checked<std::string> from_lz4(std::string_view packed, std::size_t limit) {
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0) return damaged();
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> owner(
      context, LZ4F_freeDecompressionContext);
  return pump(
      packed, limit,
      [context](std::string_view in, char* out, std::size_t room) -> std::optional<Progress> {
        std::size_t read = in.size();
        const std::size_t result = LZ4F_decompress(context, out, &room, in.data(), &read, nullptr);
        if (LZ4F_isError(result) != 0) return std::nullopt;
        return Progress{read, room, result == 0};
      });
}

Checked<std::string> from_zstd(std::string_view packed, std::size_t limit) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) return damaged();
  // A frame may ask for a window of 128 MiB, of which only as much is touched as is written.
  return pump(
      packed, limit,
      [&context](std::string_view in, char* out, std::size_t room) -> std::optional<Progress> {
        ZSTD_inBuffer source{in.data(), in.size(), 0};
        ZSTD_outBuffer target{out, room, 0};
        const std::size_t result = ZSTD_decompressStream(context.get(), &target, &source);
        if (ZSTD_isError(result) != 0) return std::nullopt;
        return Progress{source.pos, target.pos, result == 0};
      });
}

/// One bare block, or else blocks with their sizes behind the header of Java's library.
Checked<std::string> from_snappy(std::string_view packed, std::size_t limit) {
  constexpr std::string_view kFramed{"\x82SNAPPY\0", 8};
  constexpr std::size_t kHeaderBytes = 16;
  const bool framed = packed.size() >= kHeaderBytes && packed.starts_with(kFramed);
  if (framed) packed.remove_prefix(kHeaderBytes);
  std::string out;
  while (!packed.empty()) {
    std::size_t size = packed.size();
    if (framed) {
      if (size < 4 || load_big<std::uint32_t>(packed.data()) > size - 4) return damaged();
      size = load_big<std::uint32_t>(packed.data());
      packed.remove_prefix(4);
    }
    std::size_t inflated = 0;
    if (snappy_uncompressed_length(packed.data(), size, &inflated) != SNAPPY_OK) return damaged();
    if (inflated > limit - out.size()) return over(limit);
    const std::size_t at = out.size();
    out.resize(at + inflated);
    if (snappy_uncompress(packed.data(), size, out.data() + at, &inflated) != SNAPPY_OK)
      return damaged();
    packed.remove_prefix(size);
  }
  return out;
}

/// libdeflate packs as tightly as zlib, in a fraction of the time.
std::string to_gzip(std::string_view plain) {
  constexpr int kUsualLevel = 6;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kUsualLevel), libdeflate_free_compressor);
  WEIR_ASSERT(compressor != nullptr);
  std::string out(libdeflate_gzip_compress_bound(compressor.get(), plain.size()), '\0');
  out.resize(libdeflate_gzip_compress(compressor.get(), plain.data(), plain.size(), out.data(),
                                      out.size()));
  return out;
}

std::string to_snappy(std::string_view plain) {
  std::size_t size = snappy_max_compressed_length(plain.size());
  std::string out(size, '\0');
  const snappy_status status = snappy_compress(plain.data(), plain.size(), out.data(), &size);
  WEIR_ASSERT(status == SNAPPY_OK);
  out.resize(size);
  return out;
}

std::string to_lz4(std::string_view plain) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // Java's client reads no other.
  std::string out(LZ4F_compressFrameBound(plain.size(), &preferences), '\0');
  const std::size_t size =
      LZ4F_compressFrame(out.data(), out.size(), plain.data(), plain.size(), &preferences);
  WEIR_ASSERT(LZ4F_isError(size) == 0);
  out.resize(size);
  return out;
}

std::string to_zstd(std::string_view plain) {
  std::string out(ZSTD_compressBound(plain.size()), '\0');
  const std::size_t size =
      ZSTD_compress(out.data(), out.size(), plain.data(), plain.size(), ZSTD_CLEVEL_DEFAULT);
  WEIR_ASSERT(ZSTD_isError(size) == 0);
  out.resize(size);
  return out;
}

}  // namespace

std::string deflate(Compression compression, std::string_view plain) {
  switch (compression) {
    case Compression::gzip:
      return to_gzip(plain);
    case Compression::snappy:
      return to_snappy(plain);
    case Compression::lz4:
      return to_lz4(plain);
    case Compression::zstd:
      return to_zstd(plain);
    default:
      return std::string(plain);
  }
}

Checked<std::string> inflate(Compression compression, std::string_view packed, std::size_t limit) {
  switch (compression) {
    case Compression::none:
      return std::string(packed);
    case Compression::gzip:
      return from_gzip(packed, limit);
    case Compression::snappy:
      return from_snappy(packed, limit);
    case Compression::lz4:
      return from_lz4(packed, limit);
    case Compression::zstd:
      return from_zstd(packed, limit);
  }
  return refuse(Status::unsupported_compression_type,
                "the compression is not gzip, snappy, lz4 or zstd");
}

}  // namespace weir::kafka
