#pragma once

// A client's side of Kafka's records, for simulated clients and for tests.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/kafka/compression.h"
#include "weir/message.h"

namespace weir::sim {

struct KafkaNote {
  std::optional<std::string> value;
  std::optional<std::string> key{};
  std::vector<Header> headers{};
  /// None in the oldest format.
  std::optional<std::int64_t> timestamp = 0;
  /// Set for a record that was fetched.
  std::int64_t offset = 0;

  friend bool operator==(const KafkaNote&, const KafkaNote&) = default;
};

namespace kafka {

/// By its magic byte. The older two have no headers and no stamp.
enum class Format : std::int8_t { plain, timestamped, batched };

/// What an idempotent producer puts on a batch.
struct Stamp {
  std::int64_t producer = -1;
  std::int16_t epoch = -1;
  std::int32_t sequence = -1;
};

struct Packing {
  Format format = Format::batched;
  Compression compression = Compression::none;
  Stamp stamp{};
  /// Snappy's blocks get the header of Java's library.
  bool framed = false;
};

std::string pack(const std::vector<KafkaNote>& notes, const Packing& packing = {});
/// Recomputes the size and the checksum of a batch that has been changed.
std::string reseal(std::string batch);
/// Throws if the records are not well formed.
std::vector<KafkaNote> unpack(std::string_view records);

}  // namespace kafka
}  // namespace weir::sim
