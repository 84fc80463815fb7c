#include <algorithm>

#include "sim/faults/faults.h"
#include "sim/workloads/destinations.h"

namespace weir::sim::faults {
namespace {

using namespace std::chrono_literals;

PartitionName partition_of(const FaultPlan& fault) {
  return {{fault.namespace_name, fault.stream}, fault.partition};
}

void run_as_operator(ActiveFault& active, Application::Job job) {
  const FaultPlan& fault = active.fault;
  active.stage.administrator(fault.stream.empty() ? kStateNamespace : fault.namespace_name)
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
  if (server.started()) {
    return added && stage.drained.erase(server.id()) + stage.removed.erase(server.id()) > 0;
  }
  server.start();
  // A node that was started must get into the cluster, which a deadline then judges.
  while (!server.knows_cluster() && !server.retired()) session.sleep(50ms);
  return true;
}

}  // namespace

void handoff(ActiveFault& active) {
  run_as_operator(active, [&active](Session& session) {
    const std::vector<NodeId>& to = active.fault.nodes;
    Damage& damage = active.stage.damage;
    while (!damage.admits_group(to)) session.sleep(100ms);
    damage.expect_group(to);
    const Result<HandoffTicket> ticket = session.begin_handoff(partition_of(active.fault), to);
    if (!ticket) {
      if (ticket.error().code != ErrorCode::unknown_outcome) damage.forget_group(to);
      return;
    }
    active.took_effect();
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

void handoff_abort(ActiveFault& active) {
  run_as_operator(active, [&active](Session& session) {
    if (session.abort_handoff(partition_of(active.fault))) active.took_effect();
  });
}

void membership(ActiveFault& active) {
  run_as_operator(active, [&active](Session& session) {
    Stage& stage = active.stage;
    // The plan's streams and states were drawn to fit the founders.
    std::optional<NodeId> leaver;
    if (active.fault.change == Change::drain || active.fault.change == Change::remove) {
      leaver = active.servers.front()->id();
    }
    while (!stage.destinations_exist() || !stage.damage.admit_moves(leaver)) session.sleep(100ms);
    if (change_node(stage, session, active.fault.change, *active.servers.front())) {
      active.took_effect();
    }
  });
}

void rebind(ActiveFault& active) {
  // Counted at once, since no node may be left down or lose data on the strength of the old groups.
  const int recreations = active.fault.edit == Edit::recreate ? 1 : 0;
  active.stage.recreations += recreations;
  run_as_operator(active, [&active, recreations](Session& session) {
    if (edit_destination(active.stage, session, active.fault)) active.took_effect();
    active.stage.recreations -= recreations;
  });
}

void leader_transfer(ActiveFault& active) {
  Cluster& cluster = active.stage.cluster;
  for (const Server* server : active.servers) {
    node::Node* node = server->serving();
    if (node == nullptr) continue;
    std::vector<node::ReplicaView> led = node->replicas();
    std::erase_if(led, [](const auto& view) { return !view.leader || view.members.size() < 2; });
    const bool pursues = active.cause.aim == Aim::image_fetch &&
                         active.servers.size() == active.stage.plan.all_nodes();
    if (pursues || active.fault.hits_leader()) {
      std::erase_if(led,
                    [&](const auto& view) { return view.partition != active.cause.partition; });
    }
    if (led.empty()) continue;
    node::ReplicaView& view = active.rng.pick(led);
    std::erase(view.members, server->id());
    if (pursues && view.members.size() > 1) std::erase(view.members, active.cause.node);
    const NodeId heir = active.rng.pick(view.members);
    if (!node->transfer_leadership(view.group, heir)) continue;
    // Sooner than any election could have put it there.
    active.stage.world.after(active.stage.plan.tuning.election_timeout / 2,
                             [&active, &cluster, heir, group = view.group] {
                               const auto leads = [&](const PlacedReplica& replica) {
                                 return replica.node == heir && replica.view.group == group &&
                                        replica.view.leader;
                               };
                               if (std::ranges::any_of(cluster.replicas(), leads))
                                 active.took_effect();
                             });
  }
}

}  // namespace weir::sim::faults
