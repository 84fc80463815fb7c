#include "core/partition/agreement.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/base/assert.h"

namespace weir::partition {

Agreement::Agreement(const Context& context, GroupId group, const std::vector<Member>& members)
    : context_(context), group_(group), quorum_(members.size() / 2 + 1) {
  for (const Member& member : members) {
    if (member.node != context.self) followers_[member.node];
  }
}

void Agreement::restart(Checksum loaded, bool copied) {
  history_ = {loaded};
  copied_ = copied ? loaded.index : LogIndex();
  in_step_.reset();
  answered_.reset();
  outvoted_at_.reset();
  unshared_.clear();
  unshared_bytes_ = 0;
  distrust_repeats();
  miscomputed_at_.reset();
  if (followers_.empty()) confirmed_ = agreed_ = loaded;
}

void Agreement::record(Checksum applied) {
  WEIR_ASSERT(applied.index == history_.back().index + 1);
  if (history_.size() == context_.caps.digest_history || followers_.empty()) history_.pop_front();
  history_.push_back(applied);
  WEIR_ASSERT(history_.size() <= context_.caps.digest_history);
  if (followers_.empty()) confirmed_ = agreed_ = applied;
}

void Agreement::keep(Computation computation) {
  forget_shared();
  // Computations are kept in the order of their entries.
  WEIR_ASSERT(unshared_.empty() || unshared_.back().first <= history_.back().index + 1);
  unshared_bytes_ += computation.bytes;
  unshared_.emplace_back(history_.back().index + 1, std::move(computation));
  while (unshared_bytes_ > context_.caps.unshared_bytes) {
    repeat(unshared_.front());
    drop_oldest();
  }
}

void Agreement::drop_oldest() {
  WEIR_ASSERT(!unshared_.empty() && unshared_bytes_ >= unshared_.front().second.bytes);
  unshared_bytes_ -= unshared_.front().second.bytes;
  unshared_.pop_front();
}

void Agreement::forget_shared() {
  while (!unshared_.empty() && unshared_.front().first <= shared()) drop_oldest();
}

void Agreement::repeat(const std::pair<LogIndex, Computation>& computed) {
  const auto& [index, computation] = computed;
  if (index <= repeated_ || miscomputed_at_) return;
  if (computation.repeat()) return;
  // A third try decides, in case the second is the one that went wrong.
  if (!computation.repeat()) miscomputed_at_ = index;
}

bool Agreement::recompute() {
  forget_shared();
  for (const auto& computed : unshared_) repeat(computed);
  if (!unshared_.empty()) repeated_ = unshared_.back().first;
  return !miscomputed_at_;
}

const Checksum* Agreement::at(LogIndex index) const {
  // The history has one digest for each entry, without gaps.
  WEIR_ASSERT(!history_.empty());
  WEIR_ASSERT(history_.back().index - history_.front().index == history_.size() - 1);
  const bool kept = index >= history_.front().index && index <= history_.back().index;
  return kept ? &history_[index - history_.front().index] : nullptr;
}

void Agreement::forget_below(LogIndex index) {
  while (history_.size() > 1 && history_.front().index < index) history_.pop_front();
}

void Agreement::forget_followers() {
  question_.reset();
  in_step_.reset();
  for (auto& [node, follower] : followers_) {
    if (std::exchange(follower, {}).differs_at > confirmed_.index) {
      asked_by_ = node;
      in_step_ = false;
    }
  }
}

void Agreement::ask(Term term, bool again) {
  const Checksum& latest = history_.back();
  for (auto& [node, follower] : followers_) {
    if ((again ? follower.matched : follower.asked) >= latest.index) continue;
    follower.asked = latest.index;
    context_.transport.send(node, {group_, group_, DigestQuestion{latest, term, confirmed_}});
  }
  if (again) confirm();
}

void Agreement::on_answer(NodeId follower, const DigestAnswer& answer) {
  Follower& known = followers_.at(follower);
  if (!answer.own) {
    known = {};
    return;
  }
  if (std::exchange(known.copied, answer.copied) != answer.copied) {
    known.copied_since = context_.now();
  }
  const Checksum* own = at(answer.own->index);
  if (own == nullptr ||
      own->index < std::max(known.matched, known.differs_at.value_or(LogIndex()))) {
    return;
  }
  if (*own != *answer.own) {
    known.differs_at = own->index;
    return;
  }
  known.matched = own->index;
  known.differs_at.reset();
  confirm();
}

bool Agreement::counts(const Follower& follower) const {
  // A follower that was copied from a snapshot would agree with its source's mistake. Yet the group
  // must not stop while a member is away, so the copy counts once the others have had time to
  // object.
  return follower.copied <= confirmed_.index ||
         (!disputed() && context_.now() - follower.copied_since > 2 * context_.election_timeout);
}

void Agreement::confirm() {
  if (followers_.empty()) return;
  std::vector<LogIndex> matched;
  LogIndex slowest = history_.back().index;
  for (const auto& [node, follower] : followers_) {
    matched.push_back(counts(follower) ? follower.matched : LogIndex());
    slowest = std::min(slowest, follower.matched);
  }
  std::ranges::sort(matched, std::greater());
  const Checksum* own = at(matched[quorum_ - 2]);
  if (own != nullptr && own->index > confirmed_.index) confirmed_ = agreed_ = *own;
  forget_below(slowest);
}

bool Agreement::disputed() const {
  return std::ranges::any_of(followers_, [this](const auto& each) {
    return each.second.differs_at && *each.second.differs_at > confirmed_.index;
  });
}

bool Agreement::dissents(NodeId follower) const {
  const auto found = followers_.find(follower);
  return found != followers_.end() && found->second.differs_at.has_value();
}

void Agreement::disregard(NodeId member) {
  followers_.at(member) = {};
  if (asked_by_ == member) in_step_.reset();
}

bool Agreement::outnumbered() const {
  return std::cmp_greater_equal(
      std::ranges::count_if(followers_, [this](const auto& each) { return dissents(each.first); }),
      quorum_);
}

void Agreement::on_question(NodeId leader, const DigestQuestion& question) {
  asked_by_ = leader;
  leader_applied_ = std::max(leader_applied_, question.own.index);
  question_ = question.own;
  answered_.reset();
  if (!verdict_) verdict_ = question.confirmed;
}

void Agreement::answer() {
  if (verdict_ && verdict_->index <= history_.back().index) {
    const Checksum* own = at(verdict_->index);
    if (own != nullptr && *own != *verdict_) outvoted_at_ = own->index;
    if (own != nullptr && *own == *verdict_ && own->index > confirmed_.index) confirmed_ = *own;
    verdict_.reset();
  }
  if (!question_) return;
  const Checksum own =
      *at(std::clamp(question_->index, history_.front().index, history_.back().index));
  if (std::exchange(answered_, own.index) == own.index) return;
  const LogIndex copied = copied_ > confirmed_.index ? copied_ : LogIndex();
  context_.transport.send(asked_by_, {group_, group_, DigestAnswer{own, copied}});
  if (own.index < question_->index) return;
  if (own.index == question_->index) in_step_ = own == *question_;
  if (own == *question_) {
    agreed_ = own;
    forget_below(own.index);
  }
  question_.reset();
}

void Agreement::invite(NodeId leader) {
  if (in_step_ || question_ || leader == NodeId()) return;
  context_.transport.send(leader, {group_, group_, DigestAnswer{}});
}

}  // namespace weir::partition
