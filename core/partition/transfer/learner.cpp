#include "core/partition/transfer/learner.h"

#include <algorithm>
#include <utility>

namespace weir::partition {

void Learner::set_donors(std::vector<Address> donors) {
  if (donors == donors_) return;
  donors_ = std::move(donors);
  current_ = 0;
  if (idle_) resume();
}

void Learner::tick() { idle_ ? resume() : asker_.tick(); }

void Learner::resume() {
  idle_ = true;
  if (context_.transport.disk_full(context_.self)) return set_close(false);
  for (std::size_t tried = 0; idle_ && tried < donors_.size(); ++tried) {
    current_ %= donors_.size();
    idle_ = !context_.transport.reaches(donors_[current_].node);
    if (idle_) ++current_;
  }
  if (idle_) return;
  const Address donor = donors_[current_];
  asker_.ask(donor, AskEntries{pupil_.last_index() + 1, close_}, [this, donor](Donation& donation) {
    auto* part = std::get_if<EntriesPart>(&donation.body);
    part != nullptr ? on_entries(donor, *part) : stumble();
  });
}

void Learner::stumble() {
  ++current_;
  idle_ = true;
  redirected_ = false;
  set_close(false);
}

void Learner::set_close(bool close) {
  if (std::exchange(close_, close) != close) pupil_.on_close_changed();
}

bool Learner::prefer(Address address) {
  const auto found = std::ranges::find(donors_, address);
  if (found == donors_.end() || !context_.transport.reaches(address.node)) return false;
  current_ = static_cast<std::size_t>(found - donors_.begin());
  return true;
}

void Learner::on_entries(Address donor, EntriesPart& part) {
  const LogIndex last = pupil_.last_index();
  const bool from_leader = part.leader == donor.node;
  // The first state is only a stand-in: the partition may run another program by now.
  if (last < part.base || last == kLogOrigin.index) {
    set_close(false);
    // Only the first copy is the long one. Later ones come from the donor, which then keeps the
    // entries that follow them.
    const Address own{context_.self, donor.group};
    const bool from_own_disk =
        std::ranges::find(donors_, own) != donors_.end() && !std::exchange(tried_own_disk_, true);
    return pupil_.learn_image(from_own_disk ? own : donor, last + 1);
  }
  set_close(from_leader && last + part.entries.size() >= part.applied);
  // A follower hears of commits late, so the leader is the better donor. Two stale hints in a row
  // could point at each other.
  const bool hinted = !from_leader && !redirected_ && prefer({part.leader, donor.group});
  redirected_ = hinted;
  if (!part.entries.empty()) return pupil_.learn(std::move(part.entries));
  from_leader || hinted ? resume() : stumble();
}

}  // namespace weir::partition
