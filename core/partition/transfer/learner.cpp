#include "core/partition/transfer/learner.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::partition {

void Learner::set_sources(std::vector<Address> sources) {
  if (sources == sources_) return;
  sources_ = std::move(sources);
  current_ = 0;
  if (idle_) resume();
}

void Learner::tick() { idle_ ? resume() : client_.tick(); }

void Learner::resume() {
  idle_ = true;
  if (context_.transport.disk_full(context_.self)) return set_close(false);
  for (std::size_t tried = 0; idle_ && tried < sources_.size(); ++tried) {
    current_ %= sources_.size();
    idle_ = !context_.transport.reaches(sources_[current_].node);
    if (idle_) ++current_;
  }
  if (idle_) return;
  WEIR_ASSERT(current_ < sources_.size());
  const Address source = sources_[current_];
  client_.ask(source, AskEntries{follower_.last_index() + 1, close_},
              [this, source](TransferReply& transfer_reply) {
                auto* part = std::get_if<EntriesPart>(&transfer_reply.body);
                part != nullptr ? on_entries(source, *part) : try_next_source();
              });
}

void Learner::try_next_source() {
  ++current_;
  idle_ = true;
  redirected_ = false;
  set_close(false);
}

void Learner::set_close(bool close) {
  if (std::exchange(close_, close) != close) follower_.on_close_changed();
}

bool Learner::prefer(Address address) {
  const auto found = std::ranges::find(sources_, address);
  if (found == sources_.end() || !context_.transport.reaches(address.node)) return false;
  current_ = static_cast<std::size_t>(found - sources_.begin());
  return true;
}

void Learner::on_entries(Address source, EntriesPart& part) {
  const LogIndex last = follower_.last_index();
  const bool from_leader = part.leader == source.node;
  // A learner's initial state is only a placeholder: the partition may run another program by now.
  if (last < part.base || last == kLogOrigin.index) {
    set_close(false);
    // The first copy is the long one, so it comes from this node's disk if possible. Later copies
    // come from the remote source, which then keeps the entries that follow them.
    const Address own{context_.self, source.group};
    const bool from_own_disk =
        std::ranges::find(sources_, own) != sources_.end() && !std::exchange(tried_own_disk_, true);
    return follower_.learn_snapshot(from_own_disk ? own : source, last + 1);
  }
  set_close(from_leader && last + part.entries.size() >= part.applied);
  // A follower hears of commits late, so the leader is the better source. Only one redirect in a
  // row is followed, because two stale hints could point at each other.
  const bool hinted = !from_leader && !redirected_ && prefer({part.leader, source.group});
  redirected_ = hinted;
  if (!part.entries.empty()) return follower_.learn(std::move(part.entries));
  from_leader || hinted ? resume() : try_next_source();
}

}  // namespace weir::partition
