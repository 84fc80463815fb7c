#include "sim/plan/lulls.h"

#include <algorithm>

#include "sim/plan/generate/draw.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kDay = 24h;

/// Moves each time after `from` by `by`, though not to before `from`.
void shift_times(Plan& plan, Duration from, Duration by) {
  const auto shift = [=](Duration& time) {
    if (time > from) time = std::max(time + by, from);
  };
  for (FaultPlan& fault : plan.faults) shift(fault.at);
  for (Lull& lull : plan.lulls) shift(lull.at);
  for (DestinationPlan& stream : plan.streams) shift(stream.create_at);
  for (DestinationPlan& queue : plan.queues) shift(queue.create_at);
  for (StatePlan& state : plan.states) shift(state.upgrade_at);
  shift(plan.upgrade_at);
  shift(plan.backup_at);
  shift(plan.duration);
}

/// Under the others a cluster may never be idle: it restarts a node, or elects, again and again.
bool allows_rest(const FaultPlan& fault) {
  using enum FaultKind;
  const FaultKind kind = fault.kind;
  return !changes_destination(kind) && kind != disk_full && kind != slow_disk && kind != delay &&
         kind != slow_reader && fault.shape != Shape::flapping;
}

void insert_lull(Plan& plan, Lull lull) {
  for (FaultPlan& fault : plan.faults) {
    const bool in_force = fault.at <= lull.at && lull.at < fault.at + fault.lasts;
    if (in_force && allows_rest(fault) && draw::percent(50)) fault.lasts += lull.lasts;
  }
  shift_times(plan, lull.at, lull.lasts);
  plan.lulls.insert(plan.lulls.begin(), lull);
}

void draw_long_limits(Plan& plan) {
  const auto draw_window = [](auto& options) {
    options.receipt_capacity = 0;
    if (options.receipt_window > 0s)
      options.receipt_window = draw::one_of<Duration>({2min, 1h, kDay});
  };
  const auto draw_age = [](Duration& retention) {
    if (retention > 0s) retention = draw::one_of<Duration>({1h, kDay, 7 * kDay});
  };
  for (StatePlan& state : plan.states) draw_window(state.options);
  for (DestinationPlan& stream : plan.streams) {
    draw_window(stream.options);
    draw_age(stream.options.retention);
  }
  for (QueuePlan& queue : plan.queues) {
    draw_window(queue.options);
    queue.queue->ack_timeout = draw::one_of<Duration>({QueueOptions().ack_timeout, 1h});
  }
  for (FaultPlan& fault : plan.faults) {
    draw_window(fault);
    draw_age(fault.retention);
  }
}

}  // namespace

void shorten_lull(Plan& plan, std::size_t lull, Duration cut) {
  const Duration at = plan.lulls[lull].at;
  for (FaultPlan& fault : plan.faults) {
    if (fault.at <= at && fault.at + fault.lasts >= at + cut) fault.lasts -= cut;
  }
  plan.lulls[lull].lasts -= cut;
  shift_times(plan, at, -cut);
  std::erase_if(plan.lulls, [](const Lull& each) { return each.lasts == 0s; });
}

void draw_days(const Family& scenario, Plan& plan) {
  plan.tuning = {};
  plan.mixed_tables = false;
  plan.limits = {};
  plan.mqtt = {};
  plan.kafka.timeout = KafkaPlan().timeout;
  plan.processor = {};
  for (ClientPlan& client : plan.clients)
    client.options = {.namespace_name = client.options.namespace_name};
  draw_long_limits(plan);

  // Each is a little longer than one of the broker's constants, or than a limit drawn above.
  std::vector<Duration> lengths{scenario.lasts};
  for (auto left = draw::within({1, 3}); left > 0; --left)
    lengths.push_back(draw::one_of<Duration>({2min, 10min, 1h, kDay, kDay, 30 * kDay}));
  std::vector<Lull> lulls;
  for (const Duration length : lengths) {
    const Duration at = draw::between(0s, plan.duration * 9 / 10);
    lulls.push_back({at, draw::between(length, length * 5 / 4)});
  }
  // The last first, so that each is put at a time that no other has moved.
  std::ranges::stable_sort(lulls, std::greater(), &Lull::at);
  for (const Lull& lull : lulls) insert_lull(plan, lull);
}

}  // namespace weir::sim
