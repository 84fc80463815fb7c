#pragma once

/// \file
/// Subscriptions, which receive messages as they are published and store nothing
/// (docs/messaging.md).

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "weir/future.h"
#include "weir/message.h"

namespace weir {

namespace detail {
class ClientCore;
}  // namespace detail

/// The settings of a subscription, for `Client::subscribe`.
struct SubscribeOptions {
  /// Topic filters, at least one. A message that matches several arrives once.
  std::vector<std::string> filters;
  /// The name of a shared group: each message goes to just one of the group's matching
  /// subscriptions. Empty means that this subscription gets every message.
  std::string share{};
};

/// Receives live messages. `Client::subscribe` makes one. It ends when it is destroyed or loses its
/// connection.
class Subscription {
 public:
  Subscription(Subscription&&) noexcept;
  Subscription& operator=(Subscription&&) noexcept;
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  /// Gives the messages that have arrived, each publisher's in order, or none if the wait ended
  /// first. Only one call may be in progress at a time.
  ///
  /// Once the subscription has ended, every call fails: as `overloaded` if it fell too far behind,
  /// `unavailable` if its connection was lost, `denied` if its user lost the right, or `closed`.
  Future<Result<std::vector<Message>>> receive(Duration wait = {});

  /// The nodes that had not confirmed the subscription when it began. It may miss what is published
  /// through them.
  [[nodiscard]] const std::vector<NodeId>& behind() const { return behind_; }

 private:
  friend class Client;
  Subscription(std::shared_ptr<detail::ClientCore> core, std::uint64_t id,
               std::vector<NodeId> behind);

  std::shared_ptr<detail::ClientCore> core_;
  std::uint64_t id_;
  std::vector<NodeId> behind_;
};

}  // namespace weir
