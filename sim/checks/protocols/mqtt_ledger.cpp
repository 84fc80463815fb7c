#include "sim/checks/protocols/mqtt_ledger.h"

#include <algorithm>
#include <set>

namespace weir::sim {

MqttLedger::MqttLedger(const Evidence& all) : evidence(all), record(all.mqtt) {
  using enum Readership::Kind;
  for (const MqttPublish& publish : record.publishes) {
    places_.emplace(publish.token, places_.size());
  }
  const auto join = [this](Readership::Kind kind, const std::string& name, std::string filter,
                           const MqttSubscriber& member) {
    const auto found = std::ranges::find(readerships, name, &Readership::name);
    Readership& readers =
        found != readerships.end() ? *found : readerships.emplace_back(Readership{kind, name});
    readers.filters.push_back(std::move(filter));
    if (std::ranges::count(readers.members, &member) == 0) readers.members.push_back(&member);
  };
  for (const MqttSubscriber& subscriber : record.subscribers) {
    for (const std::string& filter : subscriber.filters) {
      if (filter.starts_with("$queue/")) {
        join(workers, filter, std::string(kDeviceJobs), subscriber);
      } else if (filter.starts_with("$share/")) {
        join(group, filter, filter.substr(filter.find('/', 7) + 1), subscriber);
      } else {
        join(session, subscriber.name, filter, subscriber);
      }
    }
    for (const MqttSubscription& each : subscriber.subscriptions) {
      join(session, subscriber.name, each.filter, subscriber);
    }
  }
  if (!record.stream) return;
  stream_.arrivals = *record.stream;
  join(stream, stream_.name, "#", stream_);
}

const MqttPublish* MqttLedger::find(std::string_view token) const {
  const auto found = places_.find(token);
  return found == places_.end() ? nullptr : &record.publishes[found->second];
}

bool MqttLedger::calm(Duration from, Duration to) const {
  return std::ranges::none_of(evidence.fault_windows, [&](const FaultWindow& window) {
    return window.from <= to && window.to >= from;
  });
}

Duration MqttLedger::age_error() const {
  constexpr std::chrono::milliseconds kRounding(10);
  return record.clock_spread + kRounding;
}

bool MqttLedger::outlives(const MqttPublish& publish, Duration time) const {
  return publish.expiry == Duration() || time + age_error() < publish.sent.time + publish.expiry;
}

const MqttPublish* MqttLedger::first_missing(const Readership& readers) const {
  std::set<std::string_view> came;
  for (const MqttSubscriber* member : readers.members) {
    for (const MqttArrival& arrival : member->arrivals) came.insert(arrival.token);
  }
  for (const MqttPublish& publish : record.publishes) {
    if (readers.promised(publish) && !publish.erases && !came.contains(publish.token) &&
        matches_any(readers.filters, publish.topic) && is_owed(readers, publish)) {
      return &publish;
    }
  }
  return nullptr;
}

bool MqttLedger::is_owed(const Readership& readers, const MqttPublish& publish) const {
  using enum Readership::Kind;
  if (std::ranges::count(readers.members, 0U, &MqttSubscriber::qos) > 0) return false;
  if (readers.kind == session) return is_owed_to_session(readers, publish);
  if (readers.kind == group) return is_owed_to_group(readers, publish);
  return readers.kind == stream || record.queue_drained;
}

bool MqttLedger::is_owed_to_session(const Readership& readers, const MqttPublish& publish) const {
  const MqttSubscriber& session = *readers.members.front();
  // When something came that had entered the backlog behind the message.
  Duration passed = Duration::max();
  if (session.drained && session.subscribed < publish.sent) passed = session.drained_at;
  for (const MqttSubscription& each : session.subscriptions) {
    if (each.granted < publish.sent && publish.acknowledged < each.marker_sent &&
        matches_any({each.filter}, publish.topic)) {
      passed = std::min(passed, each.marker_came);
    }
  }
  if (passed == Duration::max()) return false;
  // A server may drop what waits for a filter that was left, so only fixed filters give more.
  for (const MqttArrival& arrival : session.arrivals) {
    const MqttPublish* later = find(arrival.token);
    if (session.subscriptions.empty() && later != nullptr && later->qos > 0 &&
        later->sent > publish.acknowledged && matches_any(readers.filters, arrival.topic)) {
      passed = std::min(passed, arrival.time);
    }
  }
  return outlives(publish, passed);
}

bool MqttLedger::is_owed_to_group(const Readership& readers, const MqttPublish& publish) const {
  const auto any = [&readers](auto holds) { return std::ranges::any_of(readers.members, holds); };
  // What may have been sent at QoS 2 stays with its member, though that never comes back.
  const auto may_keep = [&](const MqttSubscriber* member) {
    return member->died && member->qos == 2 && publish.qos == 2;
  };
  return record.groups_awaited && outlives(publish, *record.groups_awaited) && !any(may_keep) &&
         any([](const MqttSubscriber* member) { return member->drained; }) &&
         any([&](const MqttSubscriber* member) { return member->subscribed < publish.sent; });
}

// A client learns late that the cluster has given its connection up: soon while there is no fault,
// and otherwise no later than at its marker.
bool surely_lasted(const MqttLedger& ledger, const MqttConnection& connection, Duration time) {
  const std::optional<Duration>& end = ledger.record.groups_awaited;
  if (end && time <= *end && connection.ended >= *end) return true;
  // Some nodes are cut off for good when the faults end.
  const Duration noticed = time + kLiveDelay;
  return connection.ended > noticed && noticed < ledger.record.faults_ended &&
         ledger.calm(connection.began, noticed);
}

}  // namespace weir::sim
