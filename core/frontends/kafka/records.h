#pragma once

// Converts between Kafka's records and a stream's messages.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/frontends/kafka/status.h"
#include "core/wire/stream.h"

namespace weir::kafka {

/// An encoded message, followed by the one extra field that a record has. Other readers skip that
/// field.
struct Record {
  wire::MessageView message;
  /// The producer's timestamp, in milliseconds since 1970.
  std::optional<std::int64_t> timestamp{};
  void serialize(auto& archive) {
    message.serialize(archive);
    archive(timestamp);
  }
};

/// What an idempotent producer puts on a batch.
struct Stamp {
  std::int64_t producer = -1;
  std::int16_t epoch = -1;
  /// The sequence number of the batch's first record.
  std::int32_t sequence = -1;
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

/// Converts one batch, or messages of the two older formats, compressed or not. Each message gets
/// `topic`.
Checked<Produced> read_records(const Bytes& records, std::string_view topic, Allowance allowance);

/// Calls `visit` with each message from offset `from` on, until `visit` returns false. A message
/// without a producer's timestamp gets the time at which it was stored.
void for_each_record(const std::vector<wire::Batch>& batches, Offset from,
                     const std::function<bool(Offset, const Record&)>& visit);

/// The format of records, by its magic byte. The older two have no headers.
enum class Format : std::int8_t { plain, timestamped, batched };

/// Appends the records of consecutive offsets: as one batch, if the format has those.
class RecordWriter {
 public:
  RecordWriter(std::string& out, Format format, Offset first, Stamp stamp = {})
      : out_(out), start_(out.size()), format_(format), first_(first), stamp_(stamp) {}

  /// False, and nothing is added, if `out` would grow past the limit.
  bool add(const Record& record, std::size_t limit);
  /// Returns how many records were added.
  std::uint32_t finish();

 private:
  void add_to_batch(const wire::MessageView& message, std::int64_t timestamp);
  void add_alone(const wire::MessageView& message, std::int64_t timestamp);

  std::string& out_;
  std::size_t start_;
  Format format_;
  Offset first_;
  Stamp stamp_;
  std::uint32_t count_ = 0;
  std::int64_t first_timestamp_ = 0;
  std::int64_t latest_timestamp_ = -1;
  std::string body_;
};

}  // namespace weir::kafka
