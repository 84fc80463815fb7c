#pragma once

#include <cstdint>

namespace weir::wire {

/// What a session store holds, and what it has ever dropped.
struct SessionCounts {
  std::uint64_t sessions = 0;
  std::uint64_t connected = 0;
  /// In the backlogs of sessions and of shared subscriptions.
  std::uint64_t backlog = 0;
  std::uint64_t retained = 0;
  /// Messages: at the operator's limit on a backlog; of QoS 0, behind a long backlog; past their
  /// expiry; and with a session or a shared subscription that has ended.
  std::uint64_t dropped_at_limit = 0;
  std::uint64_t dropped_qos0 = 0;
  std::uint64_t dropped_expired = 0;
  std::uint64_t dropped_with_session = 0;
  /// Sessions that the operator's expiry has ended.
  std::uint64_t sessions_expired = 0;

  void serialize(auto& archive) {
    archive(sessions, connected, backlog, retained, dropped_at_limit, dropped_qos0, dropped_expired,
            dropped_with_session, sessions_expired);
  }
};

}  // namespace weir::wire
