#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::sim {

/// Tells from what the connections have carried whether a fault has touched a live message's way:
/// from its publisher to any node that heard from it, and on to the node of a subscription.
class LiveRoutes {
 public:
  /// In which a link without lag is greeted, and brings a node's subscriptions to its peer.
  static constexpr Duration kSettle = std::chrono::milliseconds(250);

  explicit LiveRoutes(const Evidence& evidence);

  /// Whether each of those nodes must have known of the subscription, and has reached its node.
  [[nodiscard]] bool held(const Operation& publish, const Operation& subscribe) const;
  /// Whether none of them can have believed in the subscription any more. `left` is the call that
  /// ended it, or learnt of its end, and may be null.
  [[nodiscard]] bool forgotten(const Operation& publish, const Operation& subscribe,
                               const Operation* left) const;
  /// Whether a try that the call gave up may still take a share of its group's messages.
  [[nodiscard]] bool may_stray(const Operation& publish, const Operation& subscribe) const;
  /// Whether another node's link to its node was lagging in the second before `time`.
  [[nodiscard]] bool congested(const Operation& subscribe, Duration time) const;

 private:
  using Passages = std::vector<const Passage*>;

  [[nodiscard]] const Passages& between(std::string_view from, std::string_view to) const;
  [[nodiscard]] std::vector<std::string_view> relays_of(const Operation& publish) const;
  /// The connections by which it may have been made.
  [[nodiscard]] Passages homes_of(const Operation& subscribe) const;
  /// Whether a link had been up for long enough to bring its news, and carried all without delay.
  [[nodiscard]] bool linked(std::string_view from, std::string_view to, Duration since,
                            Duration until) const;
  /// `told` is when the client unsubscribed, if it did.
  [[nodiscard]] bool forgotten(const Operation& publish, const Passage& home,
                               std::optional<Duration> told) const;
  [[nodiscard]] bool unlinked(std::string_view from, std::string_view to,
                              const Operation& publish) const;

  const Evidence& evidence_;
  std::map<std::pair<std::string_view, std::string_view>, Passages> by_hosts_;
  std::map<EndpointId, const Passage*> by_reader_;
};

}  // namespace weir::sim
