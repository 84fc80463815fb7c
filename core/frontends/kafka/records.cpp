#include "core/frontends/kafka/records.h"

#include <fmt/core.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "core/frontends/kafka/codec.h"
#include "core/frontends/kafka/compression.h"
#include "core/routing/topics.h"

namespace weir::kafka {
namespace {

/// In every format an entry begins with its offset and its size, and has its magic byte here.
constexpr std::size_t kMagicAt = 16;
constexpr std::size_t kBatchHeaderBytes = 61;
/// A batch's checksum covers all from here on.
constexpr std::size_t kBatchAttributesAt = 21;
constexpr unsigned kCompressionBits = 0x07;
constexpr unsigned kTransactionBits = 0x30;

std::uint32_t legacy_checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

tl::unexpected<Refusal> malformed() {
  return refuse(Status::invalid_record, "a record or a batch is malformed");
}

tl::unexpected<Refusal> bad_checksum() {
  return refuse(Status::corrupt_message, "a batch fails its checksum");
}

std::optional<std::string_view> take_nullable(Reader& reader, std::int64_t size) {
  return size == -1 ? std::nullopt : std::optional(reader.take(size));
}

void put_varint(std::string& out, std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value) << 1U;
  put_unsigned_varint(out, value < 0 ? ~bits : bits);
}

void put_nullable(std::string& out, std::optional<std::string_view> bytes) {
  put_varint(out, bytes ? static_cast<std::int64_t>(bytes->size()) : -1);
  if (bytes) out.append(*bytes);
}

class RecordReader {
 public:
  RecordReader(std::string_view topic, Allowance allowance)
      : allowance_(allowance), inflatable_(allowance.run_bytes) {
    record_.message.topic = topic;
  }

  Checked<Produced> read(const Bytes& records) {
    if (records.size() <= kMagicAt) return malformed();
    produced_.run.reserve(std::min(records.size() + records.size() / 4, allowance_.run_bytes));
    const bool batched = static_cast<Format>(records.view()[kMagicAt]) == Format::batched;
    const Checked<void> taken =
        batched ? read_batch(records) : read_legacy(records, /*wrapped=*/false);
    if (!taken) return tl::unexpected(taken.error());
    if (produced_.count == 0) return malformed();
    return std::move(produced_);
  }

 private:
  Checked<Bytes> unpack(unsigned attributes, Bytes packed) {
    const auto compression = static_cast<Compression>(attributes & kCompressionBits);
    if (compression == Compression::none) return packed;
    record_.compression = compression;
    return inflate(compression, packed.view(), inflatable_).map([this](std::string inflated) {
      inflatable_ -= inflated.size();
      return Bytes(std::move(inflated));
    });
  }

  Checked<void> keep(std::int64_t timestamp) {
    record_.timestamp = timestamp < 0 ? std::nullopt : std::optional(timestamp);
    // All records of a batch have the same topic, and checking the topic is the costly part.
    if (produced_.count == 0 ||
        routing::message_bytes(record_.message) > allowance_.message_bytes) {
      if (const Result<void> valid =
              routing::check_message(record_.message, allowance_.message_bytes);
          !valid) {
        return refuse(valid.error().code == ErrorCode::too_large ? Status::message_too_large
                                                                 : Status::invalid_topic,
                      valid.error().message);
      }
    }
    Encoder{produced_.run}(record_);
    ++produced_.count;
    const MessageView& message = record_.message;
    std::uint64_t& content = produced_.content;
    content = hash(message.payload.value_or(""), hash(message.key.value_or(""), content));
    for (const auto& [name, value] : message.headers)
      content = hash(value.value_or(""), hash(name, content));
    if (produced_.run.size() <= allowance_.run_bytes) return {};
    return refuse(Status::message_too_large,
                  fmt::format("a batch would be stored in over {} bytes", allowance_.run_bytes));
  }

  Checked<void> read_batch(const Bytes& batch) {
    Reader reader(batch);
    reader.take(8);
    const auto size = reader.read<std::int32_t>();
    if (batch.size() < kBatchHeaderBytes || std::cmp_not_equal(size, reader.rest().size()))
      return malformed();
    reader.take(5);
    if (reader.read<std::uint32_t>() != crc32c(batch.view().substr(kBatchAttributesAt)))
      return bad_checksum();
    std::uint16_t attributes = 0;
    std::int32_t last_delta = 0;
    std::uint64_t first_timestamp = 0;
    std::int64_t latest_timestamp = 0;
    Stamp stamp;
    std::int32_t count = 0;
    reader(attributes, last_delta, first_timestamp, latest_timestamp, stamp.producer, stamp.epoch,
           stamp.sequence, count);
    if ((attributes & kTransactionBits) != 0)
      return refuse(Status::invalid_txn_state, "transactions are not supported");
    if (count <= 0 || last_delta != count - 1) return malformed();
    if (stamp.producer >= 0) {
      if (stamp.epoch < 0 || stamp.sequence < 0) return malformed();
      produced_.stamp = stamp;
    }
    return unpack(attributes, batch.slice(kBatchHeaderBytes))
        .and_then([&](const Bytes& records) -> Checked<void> {
          Reader each(records);
          for (; count > 0; --count) {
            if (Checked<void> kept = read_record(each, first_timestamp); !kept) return kept;
          }
          if (!each.rest().empty()) return malformed();
          return {};
        });
  }

  Checked<void> read_record(Reader& reader, std::uint64_t first_timestamp) {
    const std::int64_t size = reader.varint();
    const std::size_t before = reader.rest().size();
    reader.take(1);
    const std::uint64_t timestamp = first_timestamp + static_cast<std::uint64_t>(reader.varint());
    reader.varint();
    MessageView& message = record_.message;
    message.key = take_nullable(reader, reader.varint());
    message.payload = take_nullable(reader, reader.varint());
    const std::int64_t headers = reader.varint();
    if (headers < 0) return malformed();
    if (std::cmp_greater(headers, routing::kMaxHeaders)) {
      return refuse(Status::invalid_record,
                    fmt::format("a record has over {} headers", routing::kMaxHeaders));
    }
    message.headers.resize(headers);
    for (MessageView::Header& header : message.headers) {
      header.name = reader.take(reader.varint());
      header.value = take_nullable(reader, reader.varint());
    }
    if (reader.failed() || std::cmp_not_equal(size, before - reader.rest().size()))
      return malformed();
    return keep(static_cast<std::int64_t>(timestamp));
  }

  /// A compressed message wraps others, which are not compressed.
  Checked<void> read_legacy(const Bytes& set, bool wrapped) {
    for (Reader entries(set); !entries.rest().empty();) {
      entries.take(8);
      Reader reader(entries.read<Bytes>());
      const auto checksum = reader.read<std::uint32_t>();
      if (reader.failed()) return malformed();
      if (checksum != legacy_checksum(reader.rest())) return bad_checksum();
      const auto format = reader.read<Format>();
      const auto attributes = reader.read<std::uint8_t>();
      const std::int64_t timestamp =
          format == Format::timestamped ? reader.read<std::int64_t>() : -1;
      record_.message.key = take_nullable(reader, reader.read<std::int32_t>());
      const auto value = reader.read<std::optional<Bytes>>();
      const bool wraps = (attributes & kCompressionBits) != 0;
      if (reader.failed() || !reader.rest().empty() ||
          (format != Format::plain && format != Format::timestamped) ||
          (wraps && (wrapped || !value))) {
        return malformed();
      }
      record_.message.payload = value ? std::optional(value->view()) : std::nullopt;
      Checked<void> kept = !wraps ? keep(timestamp)
                                  : unpack(attributes, *value).and_then([this](const Bytes& inner) {
                                      return read_legacy(inner, /*wrapped=*/true);
                                    });
      if (!kept) return kept;
    }
    return {};
  }

  Allowance allowance_;
  std::size_t inflatable_;
  Record record_;
  Produced produced_;
};

}  // namespace

bool is_stamped(std::string_view records) {
  constexpr std::size_t kProducerAt = 43;
  return records.size() >= kBatchHeaderBytes &&
         static_cast<Format>(records[kMagicAt]) == Format::batched &&
         load_big<std::int64_t>(&records[kProducerAt]) >= 0;
}

Checked<Produced> read_records(const Bytes& records, std::string_view topic, Allowance allowance) {
  return RecordReader(topic, allowance).read(records);
}

void for_each_record(const std::vector<wire::Batch>& batches, Offset from,
                     const std::function<bool(Offset, const Record&)>& visit) {
  Record record;
  for (const wire::Batch& batch : batches) {
    Decoder decoder(batch.messages);
    for (Offset offset = batch.first; !decoder.at_end(); ++offset) {
      record.timestamp.reset();
      record.compression = Compression::none;
      decoder(record);
      if (offset < from) continue;
      if (record.timestamp.value_or(-1) < 0)
        record.timestamp = wire::milliseconds_of(batch.timestamp);
      if (!visit(offset, record)) return;
    }
  }
}

Compression RecordWriter::compression_for(const Record& record) const {
  const Compression wanted = packing_.compression.value_or(record.compression);
  const Compression last = packing_.knows_zstd ? Compression::zstd : Compression::lz4;
  return packing_.format == Format::batched && wanted <= last ? wanted : Compression::none;
}

bool RecordWriter::add(const Record& record, std::size_t limit) {
  if (const Compression wanted = compression_for(record); wanted != compression_) {
    finish();
    compression_ = wanted;
  }
  const std::size_t before = out_.size();
  const std::int64_t timestamp = std::max<std::int64_t>(record.timestamp.value_or(0), 0);
  packing_.format == Format::batched ? add_to_batch(record.message, timestamp)
                                     : add_alone(record.message, timestamp);
  if (out_.size() > limit) {
    out_.resize(before);
    return false;
  }
  latest_timestamp_ = std::max(latest_timestamp_, timestamp);
  ++count_;
  return true;
}

void RecordWriter::add_to_batch(const MessageView& message, std::int64_t timestamp) {
  if (count_ == 0) {
    out_.resize(start_ + kBatchHeaderBytes);
    first_timestamp_ = timestamp;
  }
  body_.assign(1, '\0');
  put_varint(body_, timestamp - first_timestamp_);
  put_varint(body_, count_);
  put_nullable(body_, message.key);
  put_nullable(body_, message.payload);
  put_varint(body_, static_cast<std::int64_t>(message.headers.size()));
  for (const MessageView::Header& header : message.headers) {
    put_nullable(body_, header.name);
    put_nullable(body_, header.value);
  }
  put_nullable(out_, body_);
}

void RecordWriter::add_alone(const MessageView& message, std::int64_t timestamp) {
  body_.clear();
  Writer body(body_);
  body(packing_.format, std::int8_t{0});
  if (packing_.format == Format::timestamped) body(timestamp);
  body(message.key, message.payload);
  Writer{out_}((first_ + count_).value, static_cast<std::int32_t>(body_.size() + 4),
               legacy_checksum(body_));
  out_.append(body_);
}

void RecordWriter::seal_batch() {
  Compression compression = Compression::none;
  const std::size_t records = start_ + kBatchHeaderBytes;
  if (compression_ != Compression::none) {
    const std::string packed = deflate(compression_, std::string_view(out_).substr(records));
    if (packed.size() < out_.size() - records) {
      out_.replace(records, std::string::npos, packed);
      compression = compression_;
    }
  }
  constexpr std::int32_t kNoLeaderEpoch = -1;
  constexpr Stamp kNoProducer;
  body_.clear();
  Writer{body_}(first_.value, static_cast<std::int32_t>(out_.size() - start_ - 12), kNoLeaderEpoch,
                packing_.format, std::uint32_t{0}, static_cast<std::int16_t>(compression),
                count_ - 1, first_timestamp_, latest_timestamp_, kNoProducer.producer,
                kNoProducer.epoch, kNoProducer.sequence, count_);
  out_.replace(start_, kBatchHeaderBytes, body_);
  const std::size_t covered = start_ + kBatchAttributesAt;
  store_big(&out_[covered - 4], crc32c(std::string_view(out_).substr(covered)));
}

Offset RecordWriter::finish() {
  if (packing_.format == Format::batched && count_ > 0) seal_batch();
  start_ = out_.size();
  latest_timestamp_ = -1;
  return first_ = first_ + std::exchange(count_, 0);
}

}  // namespace weir::kafka
