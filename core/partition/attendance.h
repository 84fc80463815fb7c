#pragma once

#include <map>
#include <vector>

#include "core/partition/context.h"

namespace weir::partition {

/// Which connection each holder of a partition is on, as far as one leader has seen.
class Attendance {
 public:
  explicit Attendance(MonotonicTime began) : next_roll_call_(began + kGrace) {}

  /// False if there is no room for another holder.
  bool attend(HolderId holder, SessionId session, MonotonicTime now);
  /// Forgets those on this connection, and returns them, sorted.
  std::vector<HolderId> disconnect(SessionId session);
  /// The machine's holders that have had time to show up, and have not.
  std::vector<HolderId> absentees(const Machine& machine, MonotonicTime now);

 private:
  /// Time for a client to notice that its leader is silent, and to find the next.
  static constexpr Duration kGrace = std::chrono::seconds(5);

  struct Seen {
    SessionId session;
    MonotonicTime when;
  };

  std::map<HolderId, Seen> present_;
  MonotonicTime next_roll_call_;
};

}  // namespace weir::partition
