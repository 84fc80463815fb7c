#include "sim/kafka/batches.h"

#include <isa-l/crc.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <span>
#include <utility>

#include "sim/kafka/octets.h"

namespace weir::sim::kafka {
namespace {

using Nullable = std::optional<std::string>;

// Each entry, of any format, is an offset, a size, and then that many bytes.
constexpr std::size_t kSizeAt = 8;
constexpr std::size_t kEntryAt = 12;
constexpr std::size_t kMagicInEntry = 4;
constexpr std::size_t kBatchChecksumAt = 17;

std::int32_t batch_checksum(std::string_view bytes) {
  // The library only reads them.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return static_cast<std::int32_t>(~crc32_iscsi(data, static_cast<int>(bytes.size()), ~0U));
}

std::int32_t message_checksum(std::string_view bytes) {
  return static_cast<std::int32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::int64_t size_of(const Nullable& bytes) { return bytes ? std::ssize(*bytes) : -1; }

void put_short(std::string& out, const Nullable& bytes) {
  put_zigzag(out, size_of(bytes));
  if (bytes) out += *bytes;
}

Nullable take_nullable(Scanner& in, std::int64_t size) {
  return size == -1 ? std::nullopt : Nullable(in.take(size));
}

void put_message(std::string& out, std::int64_t offset, const KafkaNote& note, Format format,
                 Compression compression) {
  std::string covered{static_cast<char>(format), static_cast<char>(compression)};
  if (format == Format::timestamped) put_fixed(covered, note.timestamp.value_or(-1), 8);
  for (const Nullable* bytes : {&note.key, &note.value}) {
    put_fixed(covered, size_of(*bytes), 4);
    if (*bytes) covered += **bytes;
  }
  put_fixed(out, offset, 8);
  put_fixed(out, 4 + std::ssize(covered), 4);
  put_fixed(out, message_checksum(covered), 4);
  out += covered;
}

std::string pack_messages(const std::vector<KafkaNote>& notes, const Packing& packing) {
  std::string set;
  for (std::int64_t offset = 0; const KafkaNote& note : notes)
    put_message(set, offset++, note, packing.format, Compression::none);
  if (packing.compression == Compression::none) return set;
  std::string wrapper;
  put_message(wrapper, std::ssize(notes) - 1, {compress(packing.compression, set, packing.framed)},
              packing.format, packing.compression);
  return wrapper;
}

std::string pack_batch(const std::vector<KafkaNote>& notes, const Packing& packing) {
  const std::int64_t base_time = notes.at(0).timestamp.value_or(-1);
  std::int64_t latest = base_time;
  std::string records;
  for (std::int64_t delta = 0; const KafkaNote& note : notes) {
    const std::int64_t time = note.timestamp.value_or(-1);
    latest = std::max(latest, time);
    std::string record(1, '\0');
    put_zigzag(record, time - base_time);
    put_zigzag(record, delta++);
    put_short(record, note.key);
    put_short(record, note.value);
    put_zigzag(record, std::ssize(note.headers));
    for (const Header& header : note.headers) {
      put_short(record, header.name);
      put_short(record, header.value);
    }
    put_short(records, std::move(record));
  }
  std::string batch(kEntryAt, '\0');
  put_fixed(batch, -1, 4);  // The leader's epoch.
  put_fixed(batch, static_cast<std::int64_t>(Format::batched), 1);
  put_fixed(batch, 0, 4);  // Room for the checksum.
  put_fixed(batch, static_cast<std::int64_t>(packing.compression), 2);
  put_fixed(batch, std::ssize(notes) - 1, 4);
  put_fixed(batch, base_time, 8);
  put_fixed(batch, latest, 8);
  put_fixed(batch, packing.stamp.producer, 8);
  put_fixed(batch, packing.stamp.epoch, 2);
  put_fixed(batch, packing.stamp.sequence, 4);
  put_fixed(batch, std::ssize(notes), 4);
  return reseal(batch + compress(packing.compression, records, packing.framed));
}

/// No other attribute is ever set on what a node serves.
Compression compression_in(std::int64_t attributes) {
  require(attributes >= 0 && attributes <= 7, "records with strange attributes");
  return static_cast<Compression>(attributes);
}

KafkaNote read_record(Scanner in, std::int64_t base_offset, std::int64_t base_time) {
  KafkaNote note;
  require(in.fixed(1) == 0, "a record with attributes");
  note.timestamp = base_time + in.zigzag();
  note.offset = base_offset + in.zigzag();
  note.key = take_nullable(in, in.zigzag());
  note.value = take_nullable(in, in.zigzag());
  const std::int64_t headers = in.zigzag();
  while (std::ssize(note.headers) < headers) {
    Header& header = note.headers.emplace_back();
    header.name = in.take(in.zigzag());
    header.value = take_nullable(in, in.zigzag());
  }
  require(headers >= 0 && in.rest().empty(), "a record of the wrong size");
  return note;
}

void read_batch(Scanner in, std::int64_t base_offset, std::vector<KafkaNote>& notes) {
  in.take(kMagicInEntry + 1);
  const std::int64_t checksum = in.fixed(4);
  require(checksum == batch_checksum(in.rest()), "a batch that fails its checksum");
  const Compression compression = compression_in(in.fixed(2));
  const std::int64_t last_delta = in.fixed(4);
  const std::int64_t base_time = in.fixed(8);
  const std::int64_t latest = in.fixed(8);
  in.take(8 + 2 + 4);  // The stamp.
  const std::int64_t count = in.fixed(4);
  const std::string plain = decompress(compression, in.rest());
  const std::size_t before = notes.size();
  for (Scanner records(plain); !records.rest().empty();)
    notes.push_back(read_record(Scanner(records.take(records.zigzag())), base_offset, base_time));
  const std::span added = std::span(notes).subspan(before);
  require(count > 0 && std::ssize(added) == count &&
              added.back().offset == base_offset + last_delta &&
              std::ranges::max_element(added, {}, &KafkaNote::timestamp)->timestamp == latest,
          "a batch whose header disagrees with its records");
}

void read_message(Scanner in, std::int64_t offset, std::vector<KafkaNote>& notes) {
  const std::int64_t checksum = in.fixed(4);
  require(checksum == message_checksum(in.rest()), "a message that fails its checksum");
  const auto format = static_cast<Format>(in.fixed(1));
  require(format == Format::plain || format == Format::timestamped, "an unknown format");
  const Compression compression = compression_in(in.fixed(1));
  KafkaNote note{.value = std::nullopt, .timestamp = std::nullopt, .offset = offset};
  if (format == Format::timestamped) note.timestamp = in.fixed(8);
  note.key = take_nullable(in, in.fixed(4));
  note.value = take_nullable(in, in.fixed(4));
  require(in.rest().empty(), "a message of the wrong size");
  if (compression == Compression::none) return notes.push_back(std::move(note));
  std::vector<KafkaNote> wrapped = unpack(decompress(compression, note.value.value_or("")));
  require(!wrapped.empty(), "a wrapper of nothing");
  // A wrapper has the offset of its last message. With timestamps, those inside are relative.
  const std::int64_t shift = format == Format::timestamped ? offset - wrapped.back().offset : 0;
  for (KafkaNote& each : wrapped) notes.emplace_back(std::move(each)).offset += shift;
}

}  // namespace

std::string reseal(std::string batch) {
  const auto overwrite = [&batch](std::size_t at, std::int64_t number) {
    std::string bytes;
    put_fixed(bytes, number, 4);
    batch.replace(at, 4, bytes);
  };
  overwrite(kSizeAt, static_cast<std::int64_t>(batch.size() - kEntryAt));
  overwrite(kBatchChecksumAt, batch_checksum(std::string_view(batch).substr(kBatchChecksumAt + 4)));
  return batch;
}

std::string pack(const std::vector<KafkaNote>& notes, const Packing& packing) {
  return packing.format == Format::batched ? pack_batch(notes, packing)
                                           : pack_messages(notes, packing);
}

std::vector<KafkaNote> unpack(std::string_view records) {
  std::vector<KafkaNote> notes;
  for (Scanner entries(records); !entries.rest().empty();) {
    const std::int64_t offset = entries.fixed(8);
    const std::string_view entry = entries.take(entries.fixed(4));
    require(entry.size() > kMagicInEntry, "an entry without a format");
    static_cast<Format>(entry[kMagicInEntry]) == Format::batched
        ? read_batch(Scanner(entry), offset, notes)
        : read_message(Scanner(entry), offset, notes);
  }
  return notes;
}

}  // namespace weir::sim::kafka
