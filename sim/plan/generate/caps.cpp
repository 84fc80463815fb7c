// No check knows of the caps, so a right cluster must pass them all under any cap that is drawn.
// A cap that delays, or refuses what is then retried, can be tiny. One that would starve a client
// or end a subscription is drawn only as far as the plan allows, and a comment gives the reason.

#include "sim/plan/generate/caps.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <type_traits>

#include "core/base/filter_bytes.h"
#include "sim/plan/generate/draw.h"

namespace weir::sim {
namespace {

/// Lowers each cap that it is given with one chance.
struct CapLowering {
  std::uint32_t percent = 0;

  template <class Cap>
  void operator()(Cap& cap, std::initializer_list<std::type_identity_t<Cap>> values) const {
    if (draw::percent(percent)) cap = draw::one_of(values);
  }
};

std::uint32_t count_tasks_of(const Plan& plan, Workload workload) {
  std::uint32_t count = 0;
  for (const ClientPlan& client : plan.clients) {
    count +=
        static_cast<std::uint32_t>(std::ranges::count(client.tasks, workload, &TaskPlan::workload));
  }
  return count;
}

bool has_live_readers(const Plan& plan) {
  return plan.has(Workload::subscribe) || plan.has(Workload::device);
}

void draw_client_caps(const CapLowering& lower, Plan& plan) {
  Caps& caps = plan.tuning.caps;
  // A poll past the cap counts as a request, which a clean stop waits for and a flood crowds out.
  if (!plan.has(FaultKind::clean_stop) && !plan.has(FaultKind::flood)) lower(caps.polls, {1, 4});
  // A client that gets its map early turns to another node, where its live batches may overtake.
  if (!has_live_readers(plan)) lower(caps.waiting_map_requests, {1});
  lower(caps.kafka_reads_at_once, {1, 2});
  lower(caps.kafka_searches_at_once, {1});
  lower(caps.outbox_round_bytes, {256, 1024});
  lower(caps.outbox_bytes, {512, 2048, 8192});
  lower(caps.open_queries, {2, 4, 8});
  lower(caps.fetch_bytes, {1024, 4096});
  lower(caps.pick_bytes, {64, 1024});
  // Those that are refused get no work while the others live.
  if (plan.safety_only && draw::percent(50)) caps.lease_owners = draw::one_of({1U, 2U});
}

/// Room for all subscribers on one node, and no more. Only the subscriptions of connections that
/// have broken in silence can then fill it, until the node times those out.
void draw_subscription_caps(const CapLowering& lower, Plan& plan) {
  if (plan.has(Workload::device) || plan.has(Workload::http) || plan.secured ||
      plan.tuning.client_timeout > std::chrono::seconds(10)) {
    return;
  }
  // In the last round each client subscribes to everything.
  std::size_t count = plan.clients.size();
  std::size_t bytes = count * filter_bytes_of({"#"});
  for (const ClientPlan& client : plan.clients) {
    for (const TaskPlan& task : client.tasks) {
      if (task.workload != Workload::subscribe) continue;
      ++count;
      bytes += filter_bytes_of(task.filters);
    }
  }
  lower(plan.tuning.caps.subscriptions, {count});
  lower(plan.tuning.caps.filter_bytes, {bytes});
  // With less room a subscriber may be refused for ever, but must still get nothing wrong.
  if (plan.left_down.empty() && plan.backup_at == Duration() && draw::percent(25)) {
    plan.tuning.caps.subscriptions = 1;
    plan.safety_only = true;
  }
}

void draw_live_caps(const CapLowering& lower, Plan& plan) {
  if (!has_live_readers(plan)) return;
  draw_subscription_caps(lower, plan);
  Caps& caps = plan.tuning.caps;
  // Only a subscriber past its own limit may be dropped. Under a limit that none reaches, this cap
  // just cuts the answers into pieces.
  if (plan.limits.max_subscription_bytes == node::Limits().max_subscription_bytes) {
    lower(caps.subscriber_bytes, {4096, 16'384});
  }
  // A link that stalls for a second ends subscriptions, and a publisher that changes nodes must be
  // remembered. Neither happens while all nodes and links work.
  const auto harmless = [](const FaultPlan& fault) {
    return fault.kind == FaultKind::handoff || fault.kind == FaultKind::handoff_abort ||
           fault.kind == FaultKind::leader_transfer || fault.kind == FaultKind::rebind;
  };
  if (!plan.left_down.empty()) return;
  // Few plans are so quiet by chance, so some have narrow links in place of their other faults.
  if (plan.has(Workload::subscribe) && draw::percent(10)) {
    std::erase_if(plan.faults, std::not_fn(harmless));
    plan.network.window_bytes = 512;
    caps.live_backlog_bytes = 16;
  }
  if (!std::ranges::all_of(plan.faults, harmless)) return;
  lower(caps.live_backlog_bytes, {512, 2048});
  lower(caps.remembered_publishers, {1, 2});
}

void draw_cluster_caps(const CapLowering& lower, Plan& plan) {
  Caps& caps = plan.tuning.caps;
  const std::size_t chunk = plan.tuning.transfer_chunk_bytes;
  // Each other node, and the address that a node joins through.
  lower(caps.links, {plan.all_nodes()});
  // Dropped live messages are not sent again. A link must also hold a pull of 16 chunks.
  if (!has_live_readers(plan) && chunk <= 1024) {
    lower(caps.unsent_bytes, {std::max<std::size_t>(16'384, 32 * chunk)});
    lower(caps.small_frame_bytes, {16'384});
  }
  // Where no copy has to finish, a link may hold less.
  if (!has_live_readers(plan) && plan.safety_only) lower(caps.unsent_bytes, {256, 1024});
  caps.live_backlog_bytes = std::min(caps.live_backlog_bytes, caps.unsent_bytes);
  // A move that waits for a node that is left down keeps its turn.
  if (plan.left_down.empty()) lower(caps.moves_at_once, {1, 2});
  lower(caps.snapshot_fetches, {1, 2});
  lower(caps.backups_at_once, {1});
  // A candidate asks each other member once.
  lower(caps.held_messages, {std::clamp(plan.all_nodes(), 2U, Plan::kMaxReplicas) - 1});
  // A follower must catch up faster than the leader writes, at one append for each round trip.
  lower(caps.chunks_at_once, {chunk < 1024 ? 4U : 1U});
  lower(caps.entries_in_flight, {16, 32});
  // A digest must still be there when the answer to its question comes.
  lower(caps.digest_history, {16, 64});
  lower(caps.unshared_bytes, {1, 512});
}

void draw_disk_caps(const CapLowering& lower, Caps& caps) {
  lower(caps.disk_backlog_bytes, {16'384, 65'536});
  lower(caps.bytes_being_read, {2048, 16'384});
  lower(caps.checkpoints_at_once, {1});
  lower(caps.stages, {1, 2});
  lower(caps.listings, {1});
  lower(caps.entries_ahead, {2, 8});
  lower(caps.bytes_ahead, {256, 1024});
  lower(caps.merge_steps_at_once, {1, 4});
  lower(caps.tiers, {3, 6});
}

/// A handler stores its position only after its batch, so the receipts of all batches in progress
/// must fit.
void draw_effect_cap(const CapLowering& lower, Plan& plan) {
  constexpr std::uint32_t kBytesForAMessage = 512;
  if (plan.consumers.empty() || plan.has(Workload::device)) return;
  std::uint32_t messages = 0;
  for (const ConsumerPlan& consumer : plan.consumers) {
    messages += consumer.threads * consumer.max_fetch_size;
  }
  const std::uint32_t bytes = kBytesForAMessage * messages * count_tasks_of(plan, Workload::track);
  lower(plan.tuning.table.effect_bytes, {std::max(bytes, 4096U)});
  // With less room a handler may wait for ever, but must still do no wrong.
  if (plan.left_down.empty() && plan.backup_at == Duration() && draw::percent(8)) {
    plan.tuning.table.effect_bytes = 256;
    plan.safety_only = true;
  }
}

void draw_replicated_caps(const CapLowering& lower, Plan& plan) {
  table::Sizes& sizes = plan.tuning.table;
  lower(sizes.receipt_bytes, {256, 1024});
  lower(sizes.lease_bytes, {1, 1024});
  // An application does not start without all its trackers. So this is room for those that live,
  // and the cap is reached while a crashed instance has yet to be released.
  std::uint32_t threads = 1;
  for (const ConsumerPlan& consumer : plan.consumers) threads = std::max(threads, consumer.threads);
  lower(sizes.trackers, {threads * std::max(1U, count_tasks_of(plan, Workload::track))});
  draw_effect_cap(lower, plan);
  // A worker with room must get any message that waits, so no row may be held by another worker, or
  // parked. That leaves the plans in which only the final drain takes messages.
  const auto parks = [](const QueuePlan& queue) { return queue.queue->max_deliveries != 0; };
  if (!plan.has(Workload::work) && !plan.has(Workload::device) && !plan.has(FaultKind::rebind) &&
      std::ranges::none_of(plan.queues, parks)) {
    lower(sizes.queue_rows, {4, 8});
  }
  // Each member may have a group of its own, and leave a few earlier selves to expire.
  lower(sizes.group_bytes, {4096 * (1 + count_tasks_of(plan, Workload::kafka_consume))});
}

}  // namespace

void draw_caps(const Family& scenario, Plan& plan) {
  if (scenario.lasts > Duration()) return;
  // In a short run, only a small cap lets crashes and damage find a segment partly written.
  if (!scenario.large && draw::percent(80)) {
    plan.tuning.caps.gathered_bytes = draw::one_of({1U, 1U, 256U, 4096U});
  }
  if (!scenario.large && draw::percent(50))
    plan.tuning.caps.logged_bytes = draw::one_of({1U, 1U, 512U, 4096U});
  // Few rows only slow down timers, and the ordered queues that neither park nor refuse a message.
  const auto only_slows = [](const QueueOptions& queue) {
    return queue.ordered && queue.max_deliveries == 0 && queue.max_messages == 0;
  };
  if (scenario.deploy && std::ranges::all_of(scenario.deployed.queues, only_slows))
    CapLowering{30}(plan.tuning.table.queue_rows, {4, 16});
  // Otherwise an application's needs are unknown, and the large scenario is there to try the
  // defaults.
  if (!scenario.recipe || scenario.large || plan.deploys() || !draw::percent(50)) return;
  const CapLowering lower{draw::one_of({10U, 10U, 20U, 20U, 100U})};
  draw_client_caps(lower, plan);
  draw_live_caps(lower, plan);
  draw_cluster_caps(lower, plan);
  draw_disk_caps(lower, plan.tuning.caps);
  draw_replicated_caps(lower, plan);
}

}  // namespace weir::sim
