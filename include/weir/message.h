#pragma once

/// \file
/// Messages, and the outcomes of publishing one.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/bytes.h"
#include "weir/result.h"
#include "weir/types.h"

namespace weir {

/// A name and a value that travel with a message.
struct Header {
  std::string name;
  std::optional<std::string> value;

  friend bool operator==(const Header&, const Header&) = default;
};

/// What a producer publishes.
struct Message {
  /// Levels separated by `/`. The topic decides which streams, queues and subscribers get a copy.
  std::string topic;
  /// Any bytes; the broker never interprets them. Absent differs from empty.
  std::optional<std::string> payload{};
  /// Messages with the same key go to the same partition. Without a key, a stream uses the topic.
  std::optional<std::string> key{};
  /// A message repeated with the same id is stored once. See `StreamOptions::receipt_window`.
  std::optional<std::string> id{};
  std::vector<Header> headers{};
  /// Chooses the partition in place of the key. A stream that has no such partition refuses its
  /// copy. Queues ignore this field.
  std::optional<std::uint32_t> partition{};

  friend bool operator==(const Message&, const Message&) = default;
};

/// A message as read from a stream. `message.partition` is set.
struct StoredMessage {
  Message message;
  Offset offset;
  /// When the message was stored. Never decreases within a partition.
  WallTime timestamp;
};

/// A `Message` whose bytes lie in a buffer that something else holds.
struct MessageView {
  /// As `weir::Header`.
  struct Header {
    std::string_view name;
    std::optional<std::string_view> value;
  };

  std::string_view topic;
  std::optional<std::string_view> payload;
  std::optional<std::string_view> key;
  std::optional<std::string_view> id;
  std::vector<Header> headers;

  /// The value of the first header with this name.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    const auto found = std::ranges::find(headers, name, &Header::name);
    return found == headers.end() ? std::nullopt : found->value;
  }

  /// A message with bytes of its own, which outlasts the buffer.
  [[nodiscard]] Message copy() const {
    using Text = std::optional<std::string>;
    Message message{std::string(topic), Text(payload), Text(key), Text(id)};
    message.headers.reserve(headers.size());
    for (const Header& each : headers)
      message.headers.push_back({std::string(each.name), Text(each.value)});
    return message;
  }
};

/// As `StoredMessage`.
struct StoredView {
  MessageView message;
  Offset offset;
  WallTime timestamp;
};

/// What `Client::fetch_views` gives.
struct FetchedViews {
  /// They are valid while `buffer`, or any copy of it, lives.
  std::vector<StoredView> messages;
  /// The bytes as they arrived.
  Bytes buffer;
};

/// An outcome: the copy is durable on a majority of the partition's replicas.
struct Stored {
  Offset offset;
  /// The partition's epoch when the copy was first stored.
  Epoch epoch;
  /// True if an earlier try, or an earlier message with this id, had stored the copy already.
  bool replayed = false;
};

/// An outcome: no try of this publish or command took effect in the partition, and none will.
struct Refused {
  Error error;
};

/// An outcome: the publish or command may or may not have taken effect. Send it again with the same
/// id to find out.
struct Unknown {
  Error cause;
};

/// Whether one copy of a message was stored.
using Outcome = std::variant<Stored, Refused, Unknown>;

/// What became of a message at one destination.
struct Copy {
  std::string destination;
  std::uint32_t partition = 0;
  Outcome outcome;
};

/// What became of a published message.
struct Acknowledgement {
  /// One for each destination that matched. It is not an error if none did.
  std::vector<Copy> copies;
  /// Why subscribers may have missed the message, whatever became of its copies.
  std::optional<Error> live_failure{};

  /// Whether every destination that matched has the message.
  [[nodiscard]] bool stored() const {
    return std::all_of(copies.begin(), copies.end(), [](const Copy& copy) {
      return std::holds_alternative<Stored>(copy.outcome);
    });
  }
};

}  // namespace weir
