#include "core/node/shutdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::node {
namespace {

/// Writes are paused during a stop, so its progress is polled this many times in a tick.
constexpr int kPollsInATick = 20;

}  // namespace

Shutdown::Shutdown(const partition::Context& context, const Tuning& tuning,
                   const Replicas& replicas, Peers& peers, Sessions& sessions, Callback done)
    : context_(context),
      tuning_(tuning),
      replicas_(replicas),
      peers_(peers),
      sessions_(sessions),
      done_(std::move(done)),
      began_(context.now()),
      next_(context.environment.clock) {
  next_.set(Duration(), [this] { advance(); });
}

Error Shutdown::refusal() const {
  return {ErrorCode::unavailable, fmt::format("node {} is stopping", context_.self)};
}

void Shutdown::advance() {
  const MonotonicTime now = context_.now();
  const Duration left = began_ + tuning_.stop_timeout - now;
  if (left <= Duration()) return finish(/*timed_out=*/true);
  announce(now);
  bool free = true;
  for (const auto& [group, replica] : replicas_.all()) free = pass_on(*replica, now) && free;
  if (free && dismissed_ && (flushed() || now - *dismissed_ > tuning_.election_timeout)) {
    return finish(/*timed_out=*/false);
  }
  if (free && !dismissed_ && !sessions_.owes_answers()) {
    dismissed_ = now;
    for (const auto& [group, replica] : replicas_.all()) replica->store_agreement();
    context_.wal.when_durable(lifetime_.guard([this] { stored_ = true; }));
    sessions_.dismiss(refusal());
  }
  next_.set(std::min(left, tuning_.tick / kPollsInATick), [this] { advance(); });
}

void Shutdown::announce(MonotonicTime now) {
  if (announced_ && now - *announced_ < tuning_.tick) return;
  announced_ = now;
  for (const NodeId node : peers_.all()) peers_.send(node, Leaving{});
}

bool Shutdown::pass_on(partition::Replica& replica, MonotonicTime now) {
  const NodeId leader = replica.leader();
  // Until a successor has won, it may need this node's vote.
  const bool electing = leader == NodeId() && offers_.contains(replica.group());
  if (leader != context_.self && !electing) return true;
  const std::vector<NodeId> successors = successors_of(replica);
  if (successors.empty()) return true;
  // A request in flight when the lead passes would end with an unknown outcome, and be sent again.
  if (electing || (replica.busy() && now - began_ < tuning_.election_timeout)) return false;
  std::size_t& offers = offers_[replica.group()];
  if (replica.transfer_leadership(successors[offers % successors.size()])) ++offers;
  return false;
}

std::vector<NodeId> Shutdown::successors_of(const partition::Replica& replica) const {
  std::vector<NodeId> successors;
  for (const Member& member : replica.members()) {
    if (peers_.heard(member) == nullptr || !peers_.reaches(member.node)) continue;
    context_.tracer.probe(Probe::stop_avoided_leaving_node, peers_.leaving(member.node));
    if (!peers_.leaving(member.node)) successors.push_back(member.node);
  }
  // Among equals, in the order in which they are meant to lead.
  std::ranges::sort(successors, {}, [&replica](NodeId node) {
    return std::pair(replica.lag_of(node),
                     std::ranges::find(replica.members(), node, &Member::node));
  });
  return successors;
}

bool Shutdown::flushed() const {
  return stored_ && sessions_.flushed() && std::ranges::all_of(peers_.all(), [this](NodeId node) {
           return peers_.backlog(node) == 0;
         });
}

void Shutdown::finish(bool timed_out) {
  std::size_t passed = 0;
  std::size_t kept = 0;
  for (const auto& [group, replica] : replicas_.all()) {
    if (replica->leader() == context_.self) {
      ++kept;
    } else if (replica->leader() != NodeId() && offers_.contains(group)) {
      ++passed;
    }
  }
  context_.tracer.probe(Probe::stop_passed_leadership, passed > 0);
  context_.tracer.probe(Probe::stop_timed_out, timed_out);
  context_.tracer.notice(
      timed_out ? trace::Level::warning : trace::Level::info,
      fmt::format("node {} has {}; leaderships passed on: {}, kept: {}", context_.self,
                  timed_out ? "run out of time to stop cleanly" : "stopped cleanly", passed, kept));
  done_();
}

}  // namespace weir::node
