#include "sim/kafka/compression.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "sim/kafka/octets.h"

namespace weir::sim::kafka {
namespace {

/// A mark, a version, and the oldest version that can read it.
constexpr std::string_view kSnappyHeader{"\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16};
/// Added to the size of the window, it makes zlib use gzip's header.
constexpr int kGzipHeader = 16;

std::size_t gzip(std::string_view plain, std::string& out) {
  // The smallest window and tables, which are quick to set up.
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipHeader + 9, 1, Z_DEFAULT_STRATEGY);
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return stream.total_out;
}

struct Progress {
  std::size_t read = 0;
  std::size_t written = 0;
  bool ended = false;
};

/// Calls `step` with the input that is left and with room for output, until the stream ends.
std::string drain(std::string_view packed, auto step) {
  std::string out;
  for (Progress progress; !progress.ended; packed.remove_prefix(progress.read)) {
    const std::size_t before = out.size();
    const std::size_t room = before + 2048;
    out.resize(before + room);
    progress = step(packed, &out[before], room);
    require(progress.ended || progress.read + progress.written > 0, "a compressed batch cut short");
    out.resize(before + progress.written);
  }
  require(packed.empty(), "bytes after a compressed stream");
  return out;
}

std::string from_gzip(std::string_view packed) {
  z_stream stream{};
  inflateInit2(&stream, kGzipHeader + MAX_WBITS);
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  return drain(packed, [&stream](std::string_view in, char* out, std::size_t room) {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(out);
    stream.avail_out = static_cast<uInt>(room);
    const int result = inflate(&stream, Z_NO_FLUSH);
    require(result == Z_OK || result == Z_STREAM_END, "bad gzip");
    return Progress{in.size() - stream.avail_in, room - stream.avail_out, result == Z_STREAM_END};
  });
}

std::string from_snappy_block(std::string_view block) {
  std::size_t size = 0;
  require(snappy_uncompressed_length(block.data(), block.size(), &size) == SNAPPY_OK, "bad snappy");
  std::string out(size, '\0');
  require(snappy_uncompress(block.data(), block.size(), out.data(), &size) == SNAPPY_OK,
          "bad snappy");
  return out;
}

std::string from_snappy(std::string_view packed) {
  if (!packed.starts_with(kSnappyHeader)) return from_snappy_block(packed);
  std::string out;
  for (Scanner blocks(packed.substr(kSnappyHeader.size())); !blocks.rest().empty();)
    out += from_snappy_block(blocks.take(blocks.fixed(4)));
  return out;
}

std::string from_lz4(std::string_view packed) {
  constexpr std::size_t kFlagsAt = 4;
  constexpr unsigned kIndependentBlocks = 0x20;
  require(packed.size() > kFlagsAt &&
              (static_cast<unsigned char>(packed[kFlagsAt]) & kIndependentBlocks) != 0,
          "lz4 with linked blocks, which Java's client cannot read");
  LZ4F_dctx* made = nullptr;
  LZ4F_createDecompressionContext(&made, LZ4F_VERSION);
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> context(
      made, LZ4F_freeDecompressionContext);
  return drain(packed, [&context](std::string_view in, char* out, std::size_t room) {
    std::size_t read = in.size();
    const std::size_t left = LZ4F_decompress(context.get(), out, &room, in.data(), &read, nullptr);
    require(LZ4F_isError(left) == 0, "bad lz4");
    return Progress{read, room, left == 0};
  });
}

std::string from_zstd(std::string_view packed) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  return drain(packed, [&context](std::string_view in, char* out, std::size_t room) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out, room, 0};
    const std::size_t left = ZSTD_decompressStream(context.get(), &output, &input);
    require(ZSTD_isError(left) == 0, "bad zstd");
    return Progress{input.pos, output.pos, left == 0};
  });
}

}  // namespace

std::string compress(Compression compression, std::string_view plain, bool framed) {
  if (compression == Compression::none) return std::string(plain);
  std::string out(plain.size() + plain.size() / 4 + (std::size_t{1} << 10U), '\0');
  std::size_t size = out.size();
  if (compression == Compression::gzip) size = gzip(plain, out);
  if (compression == Compression::snappy)
    snappy_compress(plain.data(), plain.size(), out.data(), &size);
  if (compression == Compression::lz4) {
    LZ4F_preferences_t preferences{};
    preferences.frameInfo.blockMode = LZ4F_blockIndependent;
    size = LZ4F_compressFrame(out.data(), size, plain.data(), plain.size(), &preferences);
  }
  if (compression == Compression::zstd)
    size = ZSTD_compress(out.data(), size, plain.data(), plain.size(), 1);
  out.resize(size);
  if (compression != Compression::snappy || !framed) return out;
  return std::string(kSnappyHeader) + sized(out);
}

std::string decompress(Compression compression, std::string_view packed) {
  if (compression == Compression::gzip) return from_gzip(packed);
  if (compression == Compression::snappy) return from_snappy(packed);
  if (compression == Compression::lz4) return from_lz4(packed);
  if (compression == Compression::zstd) return from_zstd(packed);
  require(compression == Compression::none, "an unknown compression");
  return std::string(packed);
}

}  // namespace weir::sim::kafka
