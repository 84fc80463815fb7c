#include "sim/workloads/subscribers.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "sim/workloads/pace.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// A subscriber's task. The object lives outside the client's process, and goes on after a crash.
class SubscriberTask {
 public:
  SubscriberTask(Stage& stage, const TaskPlan& task)
      : task_(task), pace_(stage, task), rounds_to_stall_(pace_.rng.below(task.rounds / 2 + 1)) {}

  void operator()(Session& session) {
    Rng& rng = pace_.rng;
    std::optional<Handle> subscription;
    while (pace_.next_round(session)) {
      if (!subscription) {
        const Result<Handle> made = session.subscribe({task_.filters, task_.share});
        if (!made) continue;
        subscription = *made;
      }
      if (rounds_to_stall_-- == 0) session.sleep(task_.stall);
      const Duration wait = rng.percent(50) ? rng.between(0us, task_.rest / 2) : 0us;
      if (!session.receive(*subscription, wait) || rng.percent(task_.mischief_percent)) {
        session.unsubscribe(*std::exchange(subscription, std::nullopt));
      }
    }
  }

 private:
  const TaskPlan& task_;
  Pace pace_;
  std::uint64_t rounds_to_stall_;
};

/// `callers` counts the clients that have yet to publish.
void listen(Session& session, Handle subscription, const std::size_t& callers) {
  for (;;) {
    const bool last_call_made = callers == 0;
    const Result<std::vector<Message>> messages = session.receive(subscription, kLiveDelay);
    if (!messages || (messages->empty() && last_call_made)) return;
  }
}

}  // namespace

Application::Job subscriber_task(Stage& stage, const TaskPlan& task) {
  return SubscriberTask(stage, task);
}

void start_last_round(Stage& stage) {
  const auto callers = std::make_shared<std::size_t>(stage.clients.size());
  Duration rest{};
  for (const FaultWindow& window : stage.journal.evidence.fault_windows) {
    rest = std::max(rest, window.to - stage.world.now() + 1ms);
  }
  rest = std::min(rest, stage.journal.recovery_time);
  for (Application& client : stage.clients) {
    for (const auto& entry : client.handles().subscriptions) {
      client.start(
          fmt::format("listen{}", entry.first),
          [callers, handle = entry.first](Session& session) { listen(session, handle, *callers); });
    }
    client.start("roll-call", [&stage, callers, rest](Session& session) {
      session.sleep(rest);
      const Handle member = *persist(session, [&] { return session.subscribe({{"#"}, "pool"}); });
      for (const std::string& topic : stage.plan.topics) {
        auto pending = session.publish({.topic = topic, .payload = unique_payload(stage)});
        session.finish(pending);
      }
      --*callers;
      listen(session, member, *callers);
    });
  }
}

}  // namespace weir::sim
