#pragma once

// Converts between Kafka's records and a stream's messages.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/frontends/kafka/compression.h"
#include "core/wire/stream.h"

namespace weir::kafka {

/// An encoded message, followed by the extra fields that a record has. Other readers skip those.
struct Record : wire::StampedView {
  /// That of the batch in which it was produced.
  Compression compression = Compression::none;
  void serialize(auto& archive) {
    StampedView::serialize(archive);
    archive(compression);
  }
};

/// What an idempotent producer puts on a batch.
struct Stamp {
  std::int64_t producer = -1;
  std::int16_t epoch = -1;
  /// The sequence number of the batch's first record.
  std::int32_t sequence = -1;
  /// Not sent: as in a `wire::Effect`.
  bool resumes = false;
};

/// What a client has produced for one partition.
struct Produced {
  /// The encoded messages, which form one command for a stream.
  std::string run;
  std::uint32_t count = 0;
  std::optional<Stamp> stamp;
  /// A hash of the records, without their timestamps, which a client may set anew with each try.
  std::uint64_t content = 0;
};

struct Allowance {
  std::size_t message_bytes = 0;
  /// The limit for the encoded messages, and for the decompressed records that they are made from.
  std::size_t run_bytes = 0;
};

/// Whether the batch says that it is an idempotent producer's. It may still be malformed.
bool is_stamped(std::string_view records);

/// Converts one batch, or messages of the two older formats, compressed or not. Each message gets
/// `topic`.
Checked<Produced> read_records(const Bytes& records, std::string_view topic, Allowance allowance);

/// Calls `visit` with each message from offset `from` on, until `visit` returns false. A message
/// without a producer's timestamp gets the time at which it was stored.
void for_each_record(const std::vector<wire::Batch>& batches, Offset from,
                     const std::function<bool(Offset, const Record&)>& visit);

/// The format of records, by its magic byte. The older two have no headers.
enum class Format : std::int8_t { plain, timestamped, batched };

/// How a client is to get its records.
struct Packing {
  Format format = Format::batched;
  /// Nothing means that of each record. The older two formats are never compressed.
  std::optional<Compression> compression{};
  bool knows_zstd = true;
};

/// Appends the records of consecutive offsets. If the format has batches, it begins one wherever
/// the compression changes.
class RecordWriter {
 public:
  RecordWriter(std::string& out, Packing packing, Offset first)
      : out_(out), start_(out.size()), packing_(packing), first_(first) {}

  /// False, and nothing is added, if `out` would grow past the limit before the batch is
  /// compressed.
  bool add(const Record& record, std::size_t limit);
  /// Returns the offset after the last record that was added.
  Offset finish();

 private:
  [[nodiscard]] Compression compression_for(const Record& record) const;
  void add_to_batch(const MessageView& message, std::int64_t timestamp);
  void add_alone(const MessageView& message, std::int64_t timestamp);
  void seal_batch();

  std::string& out_;
  std::size_t start_;
  Packing packing_;
  // Of the open batch.
  Offset first_;
  Compression compression_ = Compression::none;
  std::uint32_t count_ = 0;
  std::int64_t first_timestamp_ = 0;
  std::int64_t latest_timestamp_ = -1;
  std::string body_;
};

}  // namespace weir::kafka
