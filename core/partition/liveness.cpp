#include "core/partition/liveness.h"

#include <algorithm>

namespace weir::partition {

bool Liveness::keep_alive(LeaseOwnerId lease_owner, SessionId session, const Machine& machine) {
  const MonotonicTime now = context_.now();
  if (present_.size() >= context_.caps.lease_owners && !present_.contains(lease_owner) &&
      !holds_anything(lease_owner, machine)) {
    context_.tracer.probe(Probe::lease_owner_refused);
    return false;
  }
  // A request from a connection that the client has given up may come after those from its next.
  Seen& seen = present_[lease_owner];
  seen = {std::max(seen.session, session), now};
  return true;
}

bool Liveness::holds_anything(LeaseOwnerId lease_owner, const Machine& machine) {
  if (context_.now() >= owners_stale_at_) {
    owners_ = machine.lease_owners();
    owners_stale_at_ = context_.now() + std::chrono::seconds(1);
  }
  return std::ranges::binary_search(owners_, lease_owner);
}

std::vector<LeaseOwnerId> Liveness::disconnect(SessionId session) {
  std::vector<LeaseOwnerId> gone;
  std::erase_if(present_, [&](const auto& each) {
    if (each.second.session == session) gone.push_back(each.first);
    return each.second.session == session;
  });
  return gone;
}

std::vector<LeaseOwnerId> Liveness::absentees(const Machine& machine, MonotonicTime now) {
  if (now < next_check_) return {};
  next_check_ = now + std::chrono::seconds(1);
  std::vector<LeaseOwnerId> lease_owners = machine.lease_owners();
  std::erase_if(present_, [&](const auto& each) {
    return now - each.second.when > kGrace && !std::ranges::binary_search(lease_owners, each.first);
  });
  std::erase_if(lease_owners,
                [this](LeaseOwnerId lease_owner) { return present_.contains(lease_owner); });
  return lease_owners;
}

}  // namespace weir::partition
