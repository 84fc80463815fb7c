#pragma once

#include <map>
#include <vector>

#include "core/partition/context.h"

namespace weir::partition {

/// Which connection each lease owner of a partition is on, as far as one leader has seen.
class Liveness {
 public:
  explicit Liveness(const Context& context)
      : context_(context), next_check_(context.now() + kGrace) {}

  /// False if there is no room for another lease owner. One that holds a lease or a claim from an
  /// earlier leader always has room, or it would be released as absent.
  bool keep_alive(LeaseOwnerId lease_owner, SessionId session, const Machine& machine);
  /// Forgets the lease owners on this connection, and returns them, sorted.
  std::vector<LeaseOwnerId> disconnect(SessionId session);
  /// The machine's lease owners that have not contacted this leader within the grace period.
  std::vector<LeaseOwnerId> absentees(const Machine& machine, MonotonicTime now);

 private:
  /// Time for a client to notice that its leader is silent, and to find the next.
  static constexpr Duration kGrace = std::chrono::seconds(5);

  struct Seen {
    SessionId session;
    MonotonicTime when;
  };

  bool holds_anything(LeaseOwnerId lease_owner, const Machine& machine);

  const Context& context_;
  std::map<LeaseOwnerId, Seen> present_;
  MonotonicTime next_check_;
  /// The machine's lease owners, sorted. Kept for a while, since listing them is costly.
  std::vector<LeaseOwnerId> owners_;
  MonotonicTime owners_stale_at_ = MonotonicTime::min();
};

}  // namespace weir::partition
