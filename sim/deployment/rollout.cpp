#include "sim/deployment/rollout.h"

#include <algorithm>
#include <utility>

namespace weir::sim {
namespace {

std::optional<Status> status_of(TrackingEvent::Step step) {
  using enum TrackingEvent::Step;
  if (step == handled || step == sent || step == responded) return Status::ok;
  if (step == rejected || step == failed) return Status::failed;
  return step == timed_out ? std::optional(Status::unknown) : std::nullopt;
}

}  // namespace

void WatchedTasks::start(Callback body) {
  if (!counting) return tasks_.start(std::move(body));
  ++unfinished_;
  ++counted_;
  // The token also counts down for a task that is killed, or never runs.
  std::shared_ptr<void> token(nullptr, [this](void* /*nothing*/) { excuse_one(); });
  tasks_.start([token = std::move(token), body = std::move(body)]() mutable {
    const std::shared_ptr<void> held = std::move(token);
    body();
  });
}

void WatchedTasks::excuse_one() {
  if (counted_ == 0) return;
  --counted_;
  --unfinished_;
}

Programs Rollout::programs() const {
  Programs all;
  for (const Deployed::State& state : parts.states) {
    const auto same = [&state](const auto& other) {
      return other->fingerprint() == state.program->fingerprint();
    };
    if (std::ranges::none_of(all, same)) all.push_back(state.program);
  }
  return all;
}

void Rollout::replace_instance(const std::string& host, const std::string& instance) {
  trackers_.erase(std::exchange(instances_[host], instance));
  trackers_[instance];
}

void Rollout::observe(const TrackingEvent& event) {
  using enum TrackingEvent::Step;
  if (const std::optional<Status> status = status_of(event.step)) count_operation(*status);
  if (event.step != paused && (event.step != fetched || event.count > 0)) ++activity_;
  const auto present = trackers_.find(event.instance);
  if (present == trackers_.end() || event.consumer.empty()) return;
  Progress& progress =
      present->second[{event.stream, event.consumer, event.partition, event.tracker}];
  if (event.step == claimed) progress = {event.count};
  if (event.step == fetched) progress = {progress.segments, event.index};
  if (event.step == failed) progress.failed = true;
  if (event.step == stopped && progress.failed) halted = event.consumer;
  if (event.step == stopped) progress.stopped = true;
}

bool Rollout::is_excused(const ConsumerSettings& consumer, std::uint32_t partition,
                         Offset goal) const {
  std::uint64_t segments = 0;
  for (const auto& [instance, trackers] : trackers_) {
    for (std::uint32_t number = 0; number < consumer.threads; ++number) {
      const auto found = trackers.find({consumer.stream, consumer.name, partition, number});
      if (found == trackers.end()) continue;
      if (found->second.stopped) return true;
      if (found->second.fetched >= goal) segments += found->second.segments;
    }
  }
  return consumer.store_position_manually && segments >= kSegments;
}

}  // namespace weir::sim
