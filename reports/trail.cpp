#include "reports/trail.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::reports {
namespace {

class Sorter {
 public:
  void add(const Step& step) {
    using enum TrackingEvent::Step;
    const TrackingEvent& event = step.event;
    if (event.step == requested || event.step == responded || event.step == timed_out) {
      return add_to_requester(step);
    }
    std::vector<Place>& batch = batches_[tracker_key_of(event)];
    if (event.step == invoked && event.count == 1) return batch.push_back(begin_visit(step));
    if (event.step == stored || event.step == refused) {
      for (const Place& place : batch) {
        if (visit(place).tries.front()->event.index < event.index) visit(place).position = &step;
      }
    }
    if (event.step == stored || event.step == refused || event.step == fetched)
      return batch.clear();
    const auto latest = latest_.find({tracker_key_of(event), event.index, event.handler});
    if (latest == latest_.end()) return;
    Visit& found = visit(latest->second);
    if (event.step == invoked) found.tries.push_back(&step);
    if (event.step == handled || event.step == rejected || event.step == failed)
      found.outcome = &step;
    if (event.step == sent || event.step == deduplicated) found.sends.push_back(&step);
    if (!describe_order(event).empty()) found.orders.push_back(&step);
  }

  void add(const OutsideStep& step) {
    const auto caller = callers_.find({step.instance, step.consumer, step.topic, step.index});
    if (caller != callers_.end()) visit(caller->second).outside.push_back(&step);
  }

  std::vector<Trail> trails;

 private:
  /// Of a trail, and of a visit in it.
  using Place = std::pair<std::size_t, std::size_t>;

  Visit& visit(Place place) { return trails[place.first].visits[place.second]; }

  /// The trail of this request or, if it is none or is new, a new one.
  std::size_t trail_for(const Step& step) {
    const std::string& id = step.event.request;
    const std::size_t found =
        id.empty() ? trails.size() : requests_.try_emplace(id, trails.size()).first->second;
    if (found == trails.size()) trails.push_back({&step});
    return found;
  }

  void add_to_requester(const Step& step) {
    const TrackingEvent& event = step.event;
    trails[trail_for(step)].requester.push_back(&step);
    const std::vector<Place>& batch = batches_[tracker_key_of(event)];
    if (!batch.empty()) visit(batch.back()).requests.push_back(&step);
  }

  Place begin_visit(const Step& step) {
    const TrackingEvent& event = step.event;
    const auto [known, is_new] =
        messages_.try_emplace({event.stream, event.partition, event.index});
    if (is_new) known->second = trail_for(step);
    Trail& trail = trails[known->second];
    if (trail.visits.empty()) trail.first = &step;
    const bool repeats = std::ranges::any_of(trail.visits, [&event](const Visit& earlier) {
      return expected_handling_of(earlier.tries.front()->event) == expected_handling_of(event);
    });
    trail.visits.push_back({{&step}, repeats});
    const Place place{known->second, trail.visits.size() - 1};
    latest_[{tracker_key_of(event), event.index, event.handler}] = place;
    callers_[{event.instance, event.consumer, event.topic, event.index}] = place;
    return place;
  }

  std::map<std::tuple<std::string, std::uint32_t, Offset>, std::size_t> messages_;
  std::map<std::string, std::size_t> requests_;
  std::map<TrackerKey, std::vector<Place>> batches_;
  std::map<std::tuple<TrackerKey, Offset, std::string>, Place> latest_;
  std::map<std::tuple<std::string, std::string, std::string, Offset>, Place> callers_;
};

}  // namespace

std::string Trail::place() const {
  if (visits.empty()) return {};
  const TrackingEvent& event = first->event;
  if (event.partition == 0) return fmt::format("{}:{}", event.stream, event.index);
  return fmt::format("{}/{}:{}", event.stream, event.partition, event.index);
}

std::vector<Trail> trails_in(const Recording& recording) {
  Sorter sorter;
  auto outside = recording.outside.begin();
  for (const Step& step : recording.steps) {
    while (outside != recording.outside.end() && outside->at < step.at) sorter.add(*outside++);
    sorter.add(step);
  }
  while (outside != recording.outside.end()) sorter.add(*outside++);
  return std::move(sorter.trails);
}

}  // namespace weir::reports
