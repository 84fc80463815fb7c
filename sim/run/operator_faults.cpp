#include <algorithm>

#include "sim/run/faults.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

PartitionName partition_of(const FaultPlan& fault) {
  return {{fault.namespace_name, fault.stream}, fault.partition};
}

void run_as_operator(Strike& strike, Application::Job job) {
  strike.stage.administrator(strike.fault.namespace_name)
      .start(fmt::format("{}{}", name(strike.fault.kind), strike.fault.salt), std::move(job));
}

}  // namespace

void handoff(Strike& strike) {
  run_as_operator(strike, [&strike](Session& session) {
    const std::vector<NodeId>& to = strike.fault.nodes;
    const Result<HandoffTicket> ticket = session.begin_handoff(partition_of(strike.fault), to);
    if (!ticket) return;
    strike.took_effect();
    // A handoff that has begun must end one way or the other, which a deadline then judges.
    for (;;) {
      const Result<PartitionInfo> end = session.await_handoff(*ticket, to);
      if (end || end.error().code == ErrorCode::aborted) return;
      session.sleep(200ms);
    }
  });
}

void handoff_abort(Strike& strike) {
  run_as_operator(strike, [&strike](Session& session) {
    if (session.abort_handoff(partition_of(strike.fault))) strike.took_effect();
  });
}

void leader_transfer(Strike& strike) {
  Cluster& cluster = strike.stage.cluster;
  for (const Server* server : strike.servers) {
    broker::Node* node = server->serving();
    if (node == nullptr) continue;
    std::vector<broker::ReplicaView> led = node->replicas();
    std::erase_if(led, [](const auto& view) { return !view.leader || view.members.size() < 2; });
    if (led.empty()) continue;
    broker::ReplicaView& view = strike.rng.pick(led);
    std::erase(view.members, server->id());
    const NodeId heir = strike.rng.pick(view.members);
    if (!node->transfer_leadership(view.group, heir)) continue;
    // Sooner than any election could have put it there.
    strike.stage.world.after(strike.stage.plan.tuning.election_timeout / 2,
                             [&strike, &cluster, heir, group = view.group] {
                               const auto leads = [&](const PlacedReplica& replica) {
                                 return replica.node == heir && replica.view.group == group &&
                                        replica.view.leader;
                               };
                               if (std::ranges::any_of(cluster.replicas(), leads))
                                 strike.took_effect();
                             });
  }
}

}  // namespace weir::sim::faults
