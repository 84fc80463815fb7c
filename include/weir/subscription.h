#pragma once

// Subscriptions: messages as they are published, with nothing stored.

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

struct SubscribeOptions {
  /// At least one. A message that matches several arrives once.
  std::vector<std::string> filters;
  /// Of a namespace's subscriptions that name this group and match a message, just one gets it.
  /// Empty means that this one gets them all.
  std::string share{};
};

/// Made by `Client::subscribe`. It ends when it is destroyed, and with its connection.
class Subscription {
 public:
  Subscription(Subscription&&) noexcept;
  Subscription& operator=(Subscription&&) noexcept;
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription();

  /// The messages that have arrived, each publisher's in order; none if the wait ended first. Only
  /// one call may be open at a time.
  ///
  /// Once the subscription has ended, every call fails: as `overloaded` if it fell too far behind,
  /// `unavailable` if its connection was lost, `denied` if its user lost the right, or `closed`.
  Future<Result<std::vector<Message>>> receive(Duration wait = {});

  /// The nodes that had not confirmed it when it began. It may miss what is published there.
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
