#pragma once

// Publishes whose offsets are known in advance, so that each acknowledgement can be checked.

#include <cstddef>
#include <cstdint>
#include <string>

#include "weir/client.h"

namespace weir::bench {

/// 36 characters that look like a random UUID. Each number has its own.
std::string scattered_name(std::uint64_t number);

/// All the messages of one stream. Message N goes to partition N modulo `partitions`.
struct MessageSequence {
  /// Also the name of the stream.
  std::string topic;
  std::size_t size = 128;
  std::uint32_t partitions = 1;
  /// Message N has the id `scattered_name(N)`.
  bool with_ids = false;
  /// How many messages have been published.
  std::uint64_t length = 0;

  /// Publishes the next `count` messages from one thread, and gives the seconds that they took.
  /// Throws unless each is stored at its own offset.
  double extend(const ClientOptions& options, std::uint64_t count, std::size_t in_flight);
  /// Publishes `count` messages again. Throws unless each is replayed with its first offset.
  void expect_replayed(const ClientOptions& options, std::uint64_t first,
                       std::uint64_t count) const;
  /// Throws unless each partition ends after its last message.
  void expect_stored(Client& client) const;
};

}  // namespace weir::bench
