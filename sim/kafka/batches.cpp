#include "sim/kafka/batches.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <limits>
#include <stdexcept>

#include "core/frontends/kafka/codec.h"

namespace weir::sim {
namespace {

using kafka::Compression;
using kafka::store_big;

/// Of an entry's offset and size.
constexpr std::size_t kEntryHeadBytes = 12;

std::size_t gzip(std::string_view plain, std::string& out) {
  // The smallest window and tables, which are quick to set up.
  constexpr int kWindowBits = 16 + 9;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWindowBits, 1, Z_DEFAULT_STRATEGY);
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return stream.total_out;
}

std::string compress(std::string_view plain, const Packing& packing) {
  std::string out(plain.size() + plain.size() / 4 + (std::size_t{1} << 10U), '\0');
  std::size_t size = out.size();
  if (packing.compression == Compression::gzip) size = gzip(plain, out);
  if (packing.compression == Compression::snappy)
    snappy_compress(plain.data(), plain.size(), out.data(), &size);
  if (packing.compression == Compression::lz4)
    size = LZ4F_compressFrame(out.data(), size, plain.data(), plain.size(), nullptr);
  if (packing.compression == Compression::zstd)
    size = ZSTD_compress(out.data(), size, plain.data(), plain.size(), 1);
  out.resize(size);
  if (packing.compression != Compression::snappy || !packing.framed) return out;
  std::string framed("\x82SNAPPY\0", 8);
  kafka::Writer{framed}(std::int32_t{1}, std::int32_t{1}, std::string_view(out));
  return framed;
}

std::string write_notes(const std::vector<KafkaNote>& notes, const Packing& packing) {
  std::string out;
  kafka::RecordWriter writer(out, packing.format, Offset(), packing.stamp);
  for (const KafkaNote& note : notes) {
    kafka::Record record{{{}, note.value, note.key}, note.timestamp};
    for (const Header& header : note.headers)
      record.message.headers.push_back({header.name, header.value});
    writer.add(record, std::string::npos);
  }
  writer.finish();
  return out;
}

}  // namespace

Bytes reseal(std::string batch) {
  store_big(&batch[8], static_cast<std::int32_t>(batch.size() - kEntryHeadBytes));
  store_big(&batch[17], crc32c(std::string_view(batch).substr(21)));
  return Bytes(std::move(batch));
}

Bytes pack(const std::vector<KafkaNote>& notes, const Packing& packing) {
  std::string plain = write_notes(notes, packing);
  if (packing.compression == Compression::none) return Bytes(std::move(plain));
  if (packing.format == kafka::Format::batched) {
    constexpr std::size_t kHeaderBytes = 61;
    plain[22] = static_cast<char>(packing.compression);
    return reseal(plain.substr(0, kHeaderBytes) +
                  compress(std::string_view(plain).substr(kHeaderBytes), packing));
  }
  std::string wrapper = write_notes({{compress(plain, packing)}}, packing);
  wrapper[17] = static_cast<char>(packing.compression);
  store_big(&wrapper[kEntryHeadBytes],
            static_cast<std::uint32_t>(
                crc32_z(0, reinterpret_cast<const Bytef*>(&wrapper[16]), wrapper.size() - 16)));
  return Bytes(std::move(wrapper));
}

std::vector<KafkaNote> unpack(const Bytes& records) {
  constexpr std::size_t kAny = std::numeric_limits<std::int32_t>::max();
  std::vector<KafkaNote> notes;
  for (kafka::Reader entries(records); !entries.rest().empty();) {
    const std::size_t start = records.size() - entries.rest().size();
    auto offset = entries.read<std::int64_t>();
    const std::size_t size = entries.read<Bytes>().size();
    const auto produced =
        kafka::read_records(records.slice(start, kEntryHeadBytes + size), "any", {kAny, kAny});
    if (!produced)
      throw std::runtime_error("A Kafka server sent bad records: " + produced.error().why + ".");
    const Bytes run(produced->run);
    for (Decoder decoder(run); !decoder.at_end(); ++offset) {
      kafka::Record record;
      decoder(record);
      KafkaNote& note = notes.emplace_back();
      note.offset = offset;
      note.timestamp = record.timestamp;
      note.value = record.message.payload;
      note.key = record.message.key;
      for (const auto& [name, value] : record.message.headers) {
        note.headers.push_back({std::string(name), std::optional<std::string>(value)});
      }
    }
  }
  return notes;
}

}  // namespace weir::sim
