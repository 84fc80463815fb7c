#pragma once

// The requests of live subscriptions, and their answers.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/archive.h"
#include "core/base/ids.h"

namespace weir::wire {

inline constexpr std::size_t kMaxMessagesInALiveBatch = 1024;

/// Gives messages to the subscriptions of the whole cluster. A publisher has one in flight.
struct LiveBatch {
  std::string namespace_name;
  ProducerId publisher;
  /// Grows with each batch, and is the same in a retry. A node drops a batch that a later one has
  /// overtaken.
  ProducerSequence sequence;
  /// A run of encoded messages.
  Bytes messages;
  void serialize(auto& archive) { archive(namespace_name, publisher, sequence, messages); }
};

struct LiveBatchTaken {
  /// The version at which the node's bindings last changed.
  CatalogVersion bindings;
  /// Whether any of the messages had a subscriber.
  bool wanted = false;
  /// The positions, in order, of the messages that the user may not publish. No subscriber got
  /// them.
  std::vector<std::uint32_t> denied;
  void serialize(auto& archive) { archive(bindings, wanted, denied); }
};

/// `id` names the subscription on this connection.
struct Subscribe {
  SubscriptionId id;
  std::string namespace_name;
  std::vector<std::string> filters;
  std::string share;
  void serialize(auto& archive) { archive(id, namespace_name, filters, share); }
};

struct Subscribed {
  /// The nodes that have not confirmed the subscription.
  std::vector<NodeId> behind;
  void serialize(auto& archive) { archive(behind); }
};

/// Held until there are messages, or the subscription ends.
struct Receive {
  SubscriptionId id;
  void serialize(auto& archive) { archive(id); }
};

struct Received {
  /// The next piece of an endless run of encoded messages. It may end within one.
  Bytes messages;
  /// Why the node has ended the subscription. An `Error` in place of this answer ends nothing.
  std::optional<Error> ended{};
  void serialize(auto& archive) { archive(messages, ended); }
};

/// Answered by an empty `Answer`.
struct Unsubscribe {
  SubscriptionId id;
  void serialize(auto& archive) { archive(id); }
};

}  // namespace weir::wire
