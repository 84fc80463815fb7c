#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "core/partition/context.h"

namespace weir::partition {

/// Proves that a leader still leads, without writing anything.
///
/// The leader asks its followers in numbered rounds, and a follower answers only while it knows no
/// later term. A newer leader needs votes from a quorum, and any two quorums share a member. So
/// once a quorum has answered a round, no newer leader had been elected when that round began.
class LeadProof {
 public:
  LeadProof(const Context& context, GroupId group, const std::vector<Member>& members, Term term)
      : context_(context), group_(group), term_(term) {
    for (const Member& member : members) answered_[member.node];
  }

  /// Begins a round, and returns it.
  LeadRound ask() {
    ++asked_;
    for (const auto& [node, round] : answered_) {
      if (node != context_.self) {
        context_.transport.send(node, {group_, group_, LeadQuestion{term_, asked_}});
      }
    }
    on_answer(context_.self, {term_, asked_});
    return asked_;
  }

  void on_answer(NodeId member, const LeadAnswer& answer) {
    if (answer.term != term_) return;
    answered_.at(member) = std::max(answered_.at(member), answer.round);
    const auto count = std::ranges::count_if(
        answered_, [&answer](const auto& each) { return each.second >= answer.round; });
    if (2 * count > std::ssize(answered_)) prove(answer.round);
  }

  /// An entry that was submitted after the round began has been committed, which is as good.
  void prove(LeadRound round) { proven_ = std::max(proven_, round); }

  [[nodiscard]] LeadRound asked() const { return asked_; }
  [[nodiscard]] LeadRound proven() const { return proven_; }

 private:
  const Context& context_;
  GroupId group_;
  Term term_;
  LeadRound asked_;
  LeadRound proven_;
  std::map<NodeId, LeadRound> answered_;
};

}  // namespace weir::partition
