#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/node/clients/sessions.h"
#include "core/node/cluster/peers.h"
#include "core/node/replicas.h"

namespace weir::node {

/// A node's clean stop. While the broker refuses new requests, each leader answers those that it
/// has taken and then passes its group on. Then the clients are dismissed.
///
/// Nothing depends on it for safety: it only spares the clients an election timeout.
class Shutdown {
 public:
  /// `done` is called once, within `Tuning::stop_timeout`, and never from inside this call.
  Shutdown(const partition::Context& context, const Tuning& tuning, const Replicas& replicas,
           Peers& peers, Sessions& sessions, Callback done);

  /// What a client is told.
  [[nodiscard]] Error refusal() const;

 private:
  void advance();
  void announce(MonotonicTime now);
  /// Offers the group's lead to another member. True once another member leads, or if none can.
  bool pass_on(partition::Replica& replica, MonotonicTime now);
  /// The members that could lead, those that lack the fewest entries first.
  [[nodiscard]] std::vector<NodeId> successors_of(const partition::Replica& replica) const;
  [[nodiscard]] bool flushed() const;
  void finish(bool timed_out);

  const partition::Context& context_;
  const Tuning& tuning_;
  const Replicas& replicas_;
  Peers& peers_;
  Sessions& sessions_;
  Callback done_;
  MonotonicTime began_;
  std::optional<MonotonicTime> announced_;
  std::optional<MonotonicTime> dismissed_;
  /// How often each group has been offered to another member.
  std::map<GroupId, std::size_t> offers_;
  /// The log has all that it was given when the clients were dismissed.
  bool stored_ = false;
  Timer next_;
  Lifetime lifetime_;
};

}  // namespace weir::node
