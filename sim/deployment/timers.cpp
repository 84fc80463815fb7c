#include "sim/deployment/timers.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "sim/workloads/workloads.h"

namespace weir::sim {

std::vector<PartitionInfo> open_schedule(Session& session) {
  persist(session, [&] { return session.client().cancel("no such timer"); });
  return await_partitions(session, words(kSchedule), 1);
}

std::vector<PendingTimer> pending_timers(Session& session) {
  std::vector<PendingTimer> all;
  for (std::optional<std::string> from = ""; from;) {
    TimerPage page = *persist(session, [&] { return session.client().timers(*from); });
    std::ranges::move(page.timers, std::back_inserter(all));
    from = std::move(page.next);
  }
  return all;
}

Duration time_until(Stage& stage, WallTime due) {
  Duration longest{};
  for (const Server& server : stage.cluster.servers())
    longest = std::max(longest, due - server.host().clock().wall(stage.world.now()));
  return longest;
}

std::optional<std::string> overdue_timers(Stage& stage, Client& client) {
  Result<TimerPage> page = client.timers();
  while (page && page->undelivered == 0 && page->timers.empty() && page->next)
    page = client.timers(std::string(*page->next));
  if (!page) return page.error().message;
  if (page->undelivered > 0)
    return fmt::format("{} messages of timers are on their way", page->undelivered);
  if (page->timers.empty() || time_until(stage, page->timers.front().due) > Duration())
    return std::nullopt;
  return fmt::format("the timer '{}' is due", page->timers.front().id);
}

bool sleep_through_timers(Stage& stage, Session& session) {
  std::vector<PendingTimer> timers = pending_timers(session);
  std::erase_if(timers, [](const PendingTimer& each) { return !each.cron.empty(); });
  if (timers.empty()) return false;
  const Duration wait = time_until(stage, timers.back().due);
  stage.rollout.timers_end = stage.world.now() + wait;
  stage.journal.note(session.task(), fmt::format("waits for the timer '{}'", timers.back().id));
  session.process().sleep(wait);
  return true;
}

}  // namespace weir::sim
