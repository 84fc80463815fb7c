#include "sim/plan/generate/tracking.h"

#include <algorithm>

#include "sim/plan/generate/draw.h"

namespace weir::sim {

std::vector<Aim> tracking_aims() {
  return {Aim::handling,        Aim::handling, Aim::handling,        Aim::handling,
          Aim::acknowledgement, Aim::sync,     Aim::election,        Aim::checkpoint,
          Aim::image_install,   Aim::freeze,   Aim::handoff_decided, Aim::activation};
}

void draw_tracking_tuning(node::Tuning& tuning) {
  using namespace std::chrono_literals;
  tuning.claim_timeout = draw::one_of<Duration>({1s, 1s, 1s, 1500ms, 10s});
  // The five logs make each checkpoint several times as dear as in other plans.
  tuning.log_file_bytes = std::max<std::uint64_t>(tuning.log_file_bytes, 65536);
}

void draw_consumers(const Family& scenario, Plan& plan) {
  using namespace std::chrono_literals;
  for (const ConsumerSpec& spec : scenario.consumers) {
    if (!draw::percent(spec.percent)) continue;
    ConsumerPlan& consumer = plan.consumers.emplace_back(ConsumerPlan{spec.name, spec.feed});
    consumer.threads = draw::one_of({1U, 1U, 1U, 2U, 3U});
    consumer.max_fetch_size = draw::one_of({2U, 8U, 1024U, 1024U});
    consumer.max_wait = draw::one_of<Duration>({500ms, 3s, 60s});
    consumer.single_tracker = draw::percent(25);
    consumer.filtered = draw::percent(30);
    consumer.effort = draw::one_of<Duration>({0ms, 5ms, 30ms, 60ms});
    consumer.stumble_percent = draw::one_of({0U, 0U, 3U, 10U});
    consumer.retry_pause = draw::one_of<Duration>({0ms, 5ms, 50ms});
    consumer.once = draw::percent(spec.once_percent);
    consumer.publishes = draw::percent(spec.publish_percent);
    if (!plan.states.empty()) consumer.access = draw::one_of(spec.accesses);
  }
}

void draw_tracking_task(Duration busy, TaskPlan& task) {
  if (task.workload == Workload::track) {
    task.mischief_percent = draw::one_of({0U, 0U, 30U, 60U});
    if (draw::percent(25)) task.stall = draw::between({}, busy / 2);
  } else if (task.workload == Workload::instance) {
    task.mischief_percent = draw::one_of({0U, 0U, 0U, 30U});
  } else if (task.workload == Workload::oversee) {
    task.mischief_percent = draw::one_of({0U, 0U, 5U, 15U});
  } else if (task.workload != Workload::custom) {
    task.pipeline = task.workload == Workload::emit ? draw::one_of({2U, 4U, 8U, 16U})
                                                    : draw::one_of({1U, 4U, 8U});
    task.key_percent = draw::one_of({70U, 100U, 100U});
    task.mischief_percent = draw::one_of({0U, 5U, 20U});
  }
}

}  // namespace weir::sim
