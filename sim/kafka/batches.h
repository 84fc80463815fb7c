#pragma once

// A client's side of Kafka's records, for simulated clients and for tests.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/frontends/kafka/compression.h"
#include "core/frontends/kafka/records.h"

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

struct Packing {
  kafka::Format format = kafka::Format::batched;
  kafka::Compression compression = kafka::Compression::none;
  kafka::Stamp stamp{};
  /// Snappy's blocks get the header of Java's library.
  bool framed = false;
};

Bytes pack(const std::vector<KafkaNote>& notes, const Packing& packing = {});
/// Recomputes the size and the checksum of a batch that has been changed.
Bytes reseal(std::string batch);
/// Throws if the records are not well formed.
std::vector<KafkaNote> unpack(const Bytes& records);

}  // namespace weir::sim
