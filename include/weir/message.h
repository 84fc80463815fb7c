#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weir/result.h"
#include "weir/types.h"

namespace weir {

struct Header {
  std::string name;
  std::optional<std::string> value;

  friend bool operator==(const Header&, const Header&) = default;
};

struct Message {
  std::string topic;
  /// Never interpreted. Absent differs from empty.
  std::optional<std::string> payload{};
  /// Chooses the partition.
  std::optional<std::string> key{};
  /// Within a stream's receipt window, a message repeated with the same id is stored once.
  std::optional<std::string> id{};
  std::vector<Header> headers{};
  /// Overrides the key. A stream that has no such partition refuses its copy. Queues ignore it.
  std::optional<std::uint32_t> partition{};

  friend bool operator==(const Message&, const Message&) = default;
};

/// A message as read from a stream. Its `partition` is set.
struct StoredMessage {
  Message message;
  Offset offset;
  /// Never decreases within a partition.
  WallTime timestamp;
};

/// The copy is durable on a quorum.
struct Stored {
  Offset offset;
  /// The epoch under which it was first stored.
  Epoch epoch;
  /// An earlier try, or an earlier message with this id, had stored it already.
  bool replayed = false;
};

/// No try of this publish was stored there, and none will be.
struct Refused {
  Error error;
};

/// The copy may or may not be stored. Publish again with the same id to settle it.
struct Unknown {
  Error cause;
};

using Outcome = std::variant<Stored, Refused, Unknown>;

/// What became of a message at one destination.
struct Copy {
  std::string destination;
  std::uint32_t partition = 0;
  Outcome outcome;
};

struct Acknowledgement {
  /// One for each destination that matched. None is not an error.
  std::vector<Copy> copies;

  /// Whether every destination that matched has the message.
  [[nodiscard]] bool stored() const {
    return std::all_of(copies.begin(), copies.end(), [](const Copy& copy) {
      return std::holds_alternative<Stored>(copy.outcome);
    });
  }
};

}  // namespace weir
