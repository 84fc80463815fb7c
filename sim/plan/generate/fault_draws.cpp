#include "sim/plan/generate/fault_draws.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"

namespace weir::sim {

using namespace std::chrono_literals;

namespace {

/// The plan's timeouts and windows that a fault can outlast within a short run.
std::vector<Duration> timeouts_of(const Plan& plan) {
  const node::Tuning& tuning = plan.tuning;
  std::vector<Duration> all{tuning.election_timeout, 2 * tuning.election_timeout,
                            tuning.link_timeout,     tuning.client_timeout,
                            tuning.catalog_timeout,  tuning.freeze_timeout};
  if (plan.has_logs()) all.push_back(tuning.claim_timeout);
  if (plan.has(Workload::device)) all.push_back(plan.mqtt.timeout);
  if (plan.has_kafka()) all.push_back(plan.kafka.timeout);
  for (const ClientPlan& client : plan.clients) all.push_back(client.options.timeout);
  for (const StatePlan& state : plan.states) all.push_back(state.options.receipt_window);
  for (const DestinationPlan* each : plan.destinations()) {
    all.push_back(each->options.receipt_window);
    all.push_back(each->queue ? each->queue->ack_timeout : each->options.retention);
  }
  std::erase_if(all, [](Duration span) { return span == 0s || span > 12s; });
  return all;
}

void draw_strength(const Plan& plan, FaultPlan& fault) {
  switch (fault.kind) {
    case FaultKind::power_cut:
    case FaultKind::torn_write:
    case FaultKind::lost_rename:
    case FaultKind::spoiled_write:
      fault.keep_percent = draw::one_of({0U, 0U, 30U, 60U, 90U});
      return;
    case FaultKind::service_delay:
      fault.by = draw::one_of<Duration>({50ms, 500ms, 3s});
      return;
    case FaultKind::straggler:
      fault.lasts = plan.tuning.tick * draw::within({4, 16});
      return;
    case FaultKind::disk_full:
      fault.free_bytes = draw::one_of({0U, 3000U, 50'000U, 200'000U, 100'000'000U});
      fault.lasts += 2 * plan.tuning.tick;
      return;
    case FaultKind::slow_disk:
      fault.by = draw::one_of<Duration>({10ms, 60ms, 300ms, 1500ms});
      return;
    case FaultKind::partition:
      fault.shape = static_cast<Shape>(draw::below(names_of(Shape{}).size()));
      fault.lasts += draw::between(0s, 2 * plan.tuning.election_timeout);
      return;
    case FaultKind::delay:
      fault.by = draw::one_of<Duration>({5ms, 50ms, 300ms, 1500ms});
      return;
    case FaultKind::clock_drift:
      fault.drift_ppm = draw::one_of({-300'000, -50'000, -500, 500, 50'000, 300'000});
      return;
    case FaultKind::clock_jump:
      fault.by = draw::one_of<Duration>({20ms, 3s, 1h, 24h * 365});
      if (draw::percent(50)) fault.by = -fault.by;
      return;
    default:
      return;
  }
}

}  // namespace

void FaultDraws::schedule(FaultPlan fault) {
  const auto place = std::ranges::upper_bound(plan.faults, fault.at, {}, &FaultPlan::at);
  plan.faults.insert(place, std::move(fault));
}

bool FaultDraws::lists(FaultKind kind) const {
  return scenario.fault_count.highest > 0 &&
         std::ranges::count(scenario.faults, kind, &FaultSpec::kind) > 0;
}

std::vector<NodeId> FaultDraws::some_nodes(std::uint32_t count) const {
  std::vector<NodeId> nodes;
  for (std::uint32_t node = 1; node <= plan.all_nodes(); ++node) {
    const std::uint32_t left = plan.all_nodes() - node + 1;
    if (draw::below(left) < count - nodes.size()) nodes.emplace_back(node);
  }
  return nodes;
}

FaultPlan FaultDraws::basic(FaultKind kind) const {
  FaultPlan fault{.kind = kind, .salt = draw::within({1, 9999})};
  fault.at = draw::between(0s, plan.duration * 9 / 10);
  fault.lasts = draw::between(1ms, draw::one_of<Duration>({30ms, 400ms, 1500ms, 4s}));
  draw_strength(plan, fault);
  // Bugs lie where a fault ends just before a timeout, or just after it.
  if (plan.has_broker() && kind != FaultKind::straggler && draw::percent(20)) {
    const Duration timeout = draw::one_of(timeouts_of(plan));
    fault.lasts = draw::between(timeout * 9 / 10, timeout * 5 / 4);
    // So that the work goes on after it.
    fault.at = draw::between(0s, std::max<Duration>(plan.duration - fault.lasts, 500ms));
    plan.duration = std::max(plan.duration, fault.at + fault.lasts);
  }
  return fault;
}

std::vector<FaultKind> FaultDraws::swarm(const std::function<bool(FaultKind)>& fits) const {
  const auto share = draw::one_of({25U, 50U, 100U});
  std::vector<FaultKind> urn;
  while (urn.empty() && std::ranges::any_of(scenario.faults, fits, &FaultSpec::kind)) {
    for (const FaultSpec& fault : scenario.faults) {
      if (fits(fault.kind) && draw::percent(share)) urn.insert(urn.end(), fault.weight, fault.kind);
    }
  }
  return urn;
}

void FaultDraws::aim(FaultPlan& fault, Aim step) const {
  if (is_handoff_step(step) && !moves.empty()) {
    const FaultPlan cause = draw::one_of(moves);
    fault.at = cause.at;
    fault.on_catalog =
        cause.kind != FaultKind::handoff && step != Aim::replica_removal && draw::percent(50);
  } else if (step != Aim::sync && step != Aim::wide_sync && step != Aim::acknowledgement &&
             !is_handlers_step(step)) {
    // The step is rare, so wait for it from early on.
    fault.at = draw::between(0s, fault.at / 2);
  }
  fault.aim = step;
  fault.skip = draw::one_of({0U, 0U, 1U, 2U});
  if (draw::percent(50)) {
    const Duration round = 2 * (plan.disk.sync + plan.disk.access + plan.network.latency);
    fault.lag = Duration(draw::below(static_cast<std::uint64_t>(round.count())));
  }
}

}  // namespace weir::sim
