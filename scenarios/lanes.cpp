// This scenario is written as an application's own would be, with nothing but weir/simulation.h.

#include <fmt/core.h>

#include <map>
#include <set>

#include "scenarios/scenarios.h"

namespace weir::scenarios {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLanes = "lanes";

/// What the producers were told and the workers did. Steps are counted, to put them in order.
struct LaneNotes {
  struct Work {
    std::string job;
    std::uint64_t first_begun = 0;
    /// Zero until a try has succeeded.
    std::uint64_t first_done = 0;
  };
  using Place = std::pair<std::uint32_t, Offset>;

  std::uint64_t steps = 0;
  std::set<std::string> acknowledged;
  /// By key, which is empty for none.
  std::map<std::string, std::map<Place, Work>> works;
};

struct Chore {
  static constexpr Event type{"lanes.Chore"};
  std::string job;
  WEIR_FIELDS(job)
};

void send_jobs(sim::Caller& producer, std::uint64_t round, LaneNotes& notes) {
  std::vector<std::pair<Message, Future<Result<Acknowledgement>>>> calls;
  for (std::uint64_t left = 1 + producer.random(14); left > 0; --left) {
    const std::string job = fmt::format("j{}.{}", round, left);
    Message message{.topic = "lanes/work", .payload = job, .id = job};
    if (producer.random(5) != 0)
      message.key = fmt::format("k{}", producer.random(1 + producer.random(6)));
    calls.emplace_back(message, producer.client().publish(message));
  }
  for (auto& [message, call] : calls) {
    Result<Acknowledgement> answer = call.get();
    if (producer.random(8) == 0) answer = producer.client().publish(message).get();
    if (answer && answer->stored()) notes.acknowledged.insert(*message.payload);
  }
}

Result<void> do_job(sim::Caller& worker, const Delivery& delivery, LaneNotes& notes) {
  const Message& message = delivery.message;
  LaneNotes::Work& work = notes.works[message.key.value_or("")]
                              .try_emplace({message.partition.value(), delivery.offset},
                                           *message.payload, ++notes.steps)
                              .first->second;
  // Now and then past the acknowledgement timeout.
  worker.sleep(worker.random(60) == 0 ? 1200ms : Duration(worker.random(30'000)));
  if (worker.random(8) == 0) return reject("not now");
  if (work.first_done == 0) work.first_done = ++notes.steps;
  return {};
}

void check_lanes(Application& auditor, const LaneNotes& notes) {
  std::set<std::string> done;
  for (const auto& [key, works] : notes.works) {
    const std::pair<const LaneNotes::Place, LaneNotes::Work>* before = nullptr;
    for (const auto& each : works) {
      const LaneNotes::Work& work = each.second;
      sim::expect(work.first_done != 0, work.job + " left the queue before it was done.");
      sim::expect(done.insert(work.job).second, work.job + " was stored twice.");
      if (before != nullptr && !key.empty()) {
        sim::expect(before->first.first == each.first.first, key + " was in two partitions.");
        sim::expect(before->second.first_done < work.first_begun,
                    fmt::format("{} was delivered before {}, of the same key, was done.", work.job,
                                before->second.job));
      }
      before = &each;
    }
  }
  std::set<std::string> owed = notes.acknowledged;
  for (const Chore& each : sim::logged<Chore>(auditor)) owed.insert(each.job);
  for (const std::string& job : owed)
    sim::expect(done.contains(job), job + " was never delivered.");
}

void deploy_lanes(sim::Deployment& deployment) {
  const auto notes = std::make_shared<LaneNotes>();
  // A job with neither key nor id, which a redelivery must send to the same partition.
  const auto build = [](ApplicationBuilder& builder) {
    builder.add([](const Chore& errand, Context& context) {
      context.publish(Message{"lanes/errand", errand.job});
      context.sleep(150ms);
    });
  };
  const auto send_errand = [](Application& sender, std::uint64_t round) {
    sender.publish(Chore{fmt::format("e{}", round)}).get();
  };
  deployment
      .queue({.name = kLanes,
              .bindings = {"lanes/#"},
              .ack_timeout = 1s,
              .segment_bytes = 1024,
              .partitions = 3,
              .ordered = true})
      .worker("hand", {kLanes, 3},
              [=](auto& worker, const auto& delivery) { return do_job(worker, delivery, *notes); },
              {2, 4})
      .application("errands", build, {1, 2})
      .client("producer", [=](auto& producer, auto round) { send_jobs(producer, round, *notes); },
              {10, 20})
      .workload("sender", send_errand, {4, 10})
      .invariant("lanes", [=](Application& auditor) { check_lanes(auditor, *notes); });
}

}  // namespace

sim::Scenario lanes() {
  return {.name = "lanes",
          .deploy = deploy_lanes,
          .summary = "A queue of several partitions that keeps each key's order among its workers",
          .faults = usual_faults({{sim::FaultKind::rebind, 0}, {sim::FaultKind::client_crash, 5}})};
}

}  // namespace weir::scenarios
