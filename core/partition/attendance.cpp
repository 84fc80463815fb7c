#include "core/partition/attendance.h"

#include <algorithm>

namespace weir::partition {

bool Attendance::attend(HolderId holder, SessionId session, MonotonicTime now) {
  constexpr std::size_t kMaxHolders = 65'536;
  if (present_.size() >= kMaxHolders && !present_.contains(holder)) return false;
  // A request from a connection that the client has given up may come after those from its next.
  Seen& seen = present_[holder];
  seen = {std::max(seen.session, session), now};
  return true;
}

std::vector<HolderId> Attendance::disconnect(SessionId session) {
  std::vector<HolderId> gone;
  std::erase_if(present_, [&](const auto& each) {
    if (each.second.session == session) gone.push_back(each.first);
    return each.second.session == session;
  });
  return gone;
}

std::vector<HolderId> Attendance::absentees(const Machine& machine, MonotonicTime now) {
  if (now < next_roll_call_) return {};
  next_roll_call_ = now + std::chrono::seconds(1);
  std::vector<HolderId> holders = machine.holders();
  std::erase_if(present_, [&](const auto& each) {
    return now - each.second.when > kGrace && !std::ranges::binary_search(holders, each.first);
  });
  std::erase_if(holders, [this](HolderId holder) { return present_.contains(holder); });
  return holders;
}

}  // namespace weir::partition
