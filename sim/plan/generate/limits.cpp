#include "sim/plan/generate/limits.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"

namespace weir::sim {

using namespace std::chrono_literals;

void draw_retention(Duration& age, std::uint64_t& max_bytes) {
  const bool by_age = draw::percent(60);
  if (by_age) age = draw::one_of<Duration>({300ms, 1s, 3s});
  if (!by_age || draw::percent(30)) max_bytes = draw::one_of({4096U, 8192U, 32'768U});
}

void draw_receipts(Duration& window, std::uint32_t& capacity) {
  if (!draw::percent(45)) return;
  window = draw::one_of<Duration>({100ms, 400ms, 1s, 5s});
  // A small capacity stays used up for a whole window, so with a long one nothing would be stored.
  if (window <= 1s && draw::percent(40)) capacity = draw::one_of({4U, 16U});
}

QueueRules draw_queue_rules(bool limited, bool dead_letters) {
  QueueRules rules{.ack_timeout =
                       draw::one_of<Duration>({100ms, 300ms, 300ms, 1s, 1s, 3s, 12s, 12s})};
  if (dead_letters) rules.max_deliveries = draw::one_of({1U, 2U, 2U, 3U});
  if (limited) {
    rules.max_messages = draw::one_of({3U, 12U, 40U});
    rules.when_full = draw::one_of({WhenFull::refuse, WhenFull::drop_oldest});
  }
  return rules;
}

std::vector<std::string> draw_filters(const Family& scenario) {
  std::vector<std::string> filters;
  for (auto left = draw::within({1, 3}); left > 0; --left) {
    std::string filter = draw::one_of(scenario.filters);
    if (std::ranges::count(filters, filter) == 0) filters.push_back(std::move(filter));
  }
  return filters;
}

void draw_edit(const Family& scenario, const DestinationPlan& target, FaultPlan& fault) {
  fault.edit = draw::one_of(
      {Edit::bind, Edit::unbind, Edit::set_bindings, Edit::set_limits, Edit::recreate});
  fault.lasts = std::min<Duration>(fault.lasts, 500ms);
  switch (fault.edit) {
    case Edit::bind:
      fault.filters = {draw::one_of(scenario.filters)};
      break;
    case Edit::unbind:
      fault.filters = {draw::one_of(target.options.bindings)};
      break;
    case Edit::set_bindings:
      fault.filters = draw_filters(scenario);
      break;
    case Edit::set_limits:
      if (target.queue) {
        const bool limited = draw::percent(50);
        fault.rules = draw_queue_rules(limited, draw::percent(50));
      } else if (draw::percent(70)) {
        draw_retention(fault.retention, fault.max_bytes);
      }
      break;
    case Edit::recreate:
    case Edit::set_receipts:
      break;
  }
}

}  // namespace weir::sim
