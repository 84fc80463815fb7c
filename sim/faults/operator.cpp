#include <algorithm>

#include "sim/faults/faults.h"
#include "sim/workloads/destinations.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

PartitionName partition_of(const FaultPlan& fault) {
  return {{fault.namespace_name, fault.stream}, fault.partition};
}

void run_as_operator(Strike& strike, Application::Job job) {
  const FaultPlan& fault = strike.fault;
  strike.stage.administrator(fault.stream.empty() ? kStateNamespace : fault.namespace_name)
      .start(fmt::format("{}{}", name(fault.kind), fault.salt), std::move(job));
}

/// Whether it changed anything.
bool change_node(Stage& stage, Session& session, Change change, Server& server) {
  if (change == Change::remove) {
    server.expect_removal();
    return session.change_node(change, server.id()) && stage.removed.insert(server.id()).second;
  }
  if (change == Change::drain) {
    return session.change_node(change, server.id()) && stage.drained.insert(server.id()).second;
  }
  const bool added = change == Change::add && session.change_node(change, server.id());
  if (server.started()) return added && stage.drained.erase(server.id()) > 0;
  server.start();
  // A node that was started must get into the cluster, which a deadline then judges.
  while (!server.knows_cluster() && !server.retired()) session.sleep(50ms);
  return true;
}

}  // namespace

void handoff(Strike& strike) {
  run_as_operator(strike, [&strike](Session& session) {
    const std::vector<NodeId>& to = strike.fault.nodes;
    Damage& damage = strike.stage.damage;
    while (!damage.admits_group(to)) session.sleep(100ms);
    damage.expect_group(to);
    const Result<HandoffTicket> ticket = session.begin_handoff(partition_of(strike.fault), to);
    if (!ticket) {
      if (ticket.error().code != ErrorCode::unknown_outcome) damage.forget_group(to);
      return;
    }
    strike.took_effect();
    // A handoff that has begun must end one way or the other, which a deadline then judges.
    for (;;) {
      const Result<PartitionInfo> end = session.await_handoff(*ticket, to);
      // Or its partition has been deleted.
      if (end || end.error().code == ErrorCode::aborted ||
          end.error().code == ErrorCode::not_found) {
        return damage.forget_group(to);
      }
      session.sleep(200ms);
    }
  });
}

void handoff_abort(Strike& strike) {
  run_as_operator(strike, [&strike](Session& session) {
    if (session.abort_handoff(partition_of(strike.fault))) strike.took_effect();
  });
}

void membership(Strike& strike) {
  run_as_operator(strike, [&strike](Session& session) {
    Stage& stage = strike.stage;
    // The plan's streams and states were drawn to fit the founders.
    std::optional<NodeId> leaver;
    if (strike.fault.change == Change::drain || strike.fault.change == Change::remove) {
      leaver = strike.servers.front()->id();
    }
    while (!stage.destinations_exist() || !stage.damage.admit_moves(leaver)) session.sleep(100ms);
    if (change_node(stage, session, strike.fault.change, *strike.servers.front())) {
      strike.took_effect();
    }
  });
}

void rebind(Strike& strike) {
  // Counted at once, since no node may be left down or lose data on the strength of the old groups.
  const int recreations = strike.fault.edit == Edit::recreate ? 1 : 0;
  strike.stage.recreations += recreations;
  run_as_operator(strike, [&strike, recreations](Session& session) {
    if (edit_destination(strike.stage, session, strike.fault)) strike.took_effect();
    strike.stage.recreations -= recreations;
  });
}

void leader_transfer(Strike& strike) {
  Cluster& cluster = strike.stage.cluster;
  for (const Server* server : strike.servers) {
    broker::Node* node = server->serving();
    if (node == nullptr) continue;
    std::vector<broker::ReplicaView> led = node->replicas();
    std::erase_if(led, [](const auto& view) { return !view.leader || view.members.size() < 2; });
    const bool pursues = strike.cause.aim == Aim::image_fetch &&
                         strike.servers.size() == strike.stage.plan.all_nodes();
    if (pursues) {
      std::erase_if(led,
                    [&](const auto& view) { return view.partition != strike.cause.partition; });
    }
    if (led.empty()) continue;
    broker::ReplicaView& view = strike.rng.pick(led);
    std::erase(view.members, server->id());
    if (pursues && view.members.size() > 1) std::erase(view.members, strike.cause.node);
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
