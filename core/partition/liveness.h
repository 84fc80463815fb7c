#pragma once

#include <map>
#include <vector>

#include "core/partition/context.h"

namespace weir::partition {

/// Which connection each lease owner of a partition is on, as far as one leader has seen.
class Liveness {
 public:
  explicit Liveness(MonotonicTime began) : next_check_(began + kGrace) {}

  /// False if there is no room for another lease owner.
  bool keep_alive(LeaseOwnerId lease_owner, SessionId session, MonotonicTime now);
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

  std::map<LeaseOwnerId, Seen> present_;
  MonotonicTime next_check_;
};

}  // namespace weir::partition
