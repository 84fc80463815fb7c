// What was acknowledged at QoS 1 arrives at least once, and at QoS 2 exactly once, in the order
// sent. No session is lost, and a topic retains its last message.

#include <algorithm>
#include <set>

#include "sim/checks/checks.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

/// Those who share the messages of some filters: one session, a group, a queue's workers, or the
/// stream.
struct Readership {
  std::string name;
  std::vector<std::string> filters;
  /// Its members' arrivals.
  std::vector<const std::vector<MqttArrival>*> members{};
  unsigned qos = 2;
  /// From when it is owed messages.
  Moment since = kNever;
  bool drained = true;
  bool MqttPublish::* promised = &MqttPublish::for_sessions;
  /// A job may go to one worker after another, and in any order.
  bool works = false;
};

std::map<std::string, Readership> readerships_of(const MqttRecord& record) {
  std::map<std::string, Readership> all;
  for (const MqttSubscriber& subscriber : record.subscribers) {
    for (const std::string& filter : subscriber.filters) {
      const bool works = filter.starts_with("$queue/");
      const bool shares = filter.starts_with("$share/");
      const std::string& name = works || shares ? filter : subscriber.name;
      Readership& readers = all.try_emplace(name, Readership{name, {}}).first->second;
      if (std::ranges::count(readers.members, &subscriber.arrivals) == 0) {
        readers.members.push_back(&subscriber.arrivals);
      }
      readers.filters.push_back(shares ? filter.substr(filter.find('/', 7) + 1) : filter);
      readers.qos = std::min(readers.qos, subscriber.qos);
      readers.since = std::min(readers.since, subscriber.subscribed);
      readers.drained = readers.drained && subscriber.drained;
      if (!works) continue;
      readers.filters = {std::string(kDeviceJobs)};
      readers.since = {};
      readers.drained = record.queue_drained;
      readers.promised = &MqttPublish::for_storage;
      readers.works = true;
    }
  }
  if (record.stream) {
    all[""] = {"the stream", {"#"}, {&*record.stream}, 2, {}, true, &MqttPublish::for_storage};
  }
  return all;
}

class MqttCheck {
 public:
  MqttCheck(const MqttRecord& record, Judge& judge) : record_(record), judge_(judge) {
    for (std::size_t place = 0; place < record.publishes.size(); ++place) {
      places_[record.publishes[place].token] = place;
    }
  }

  void run() {
    const std::map<std::string, Readership> readerships = readerships_of(record_);
    for (const MqttSubscriber& subscriber : record_.subscribers) {
      const std::vector<bool>& resumed = subscriber.resumptions;
      judge_.expect(
          resumed.empty() || std::find(resumed.begin() + 1, resumed.end(), false) == resumed.end(),
          {}, "{} connected again, and its session had gone.", subscriber.name);
      check_origins(subscriber.arrivals, subscriber.name, readerships);
    }
    if (record_.stream) check_origins(*record_.stream, "The stream", readerships);
    for (const auto& [name, readers] : readerships) {
      check_copies(readers);
      if (readers.works || readers.qos == 0) continue;
      for (const auto* arrivals : readers.members) check_order(readers, *arrivals);
    }
    if (record_.retained) check_retained(*record_.retained);
  }

 private:
  [[nodiscard]] const MqttPublish* find(const std::string& token) const {
    const auto found = places_.find(token);
    return found == places_.end() ? nullptr : &record_.publishes[found->second];
  }

  void check_origins(const std::vector<MqttArrival>& arrivals, const std::string& name,
                     const std::map<std::string, Readership>& readerships) {
    for (const MqttArrival& arrival : arrivals) {
      const MqttPublish* publish = find(arrival.token);
      const auto wants = [&](const auto& readers) {
        return std::ranges::count(readers.second.members, &arrivals) > 0 &&
               matches_any(readers.second.filters, arrival.topic);
      };
      judge_.expect(publish != nullptr && publish->topic == arrival.topic &&
                        std::ranges::any_of(readerships, wants),
                    {}, "{} got {} on {}, which does not match, or which nobody published.", name,
                    arrival.token, arrival.topic);
    }
  }

  void check_copies(const Readership& readers) {
    // By token, when it came to which member.
    std::map<std::string_view, std::vector<std::pair<const void*, Duration>>> copies;
    for (const auto* arrivals : readers.members) {
      for (const MqttArrival& each : *arrivals)
        copies[each.token].emplace_back(arrivals, each.time);
    }
    for (const MqttPublish& publish : record_.publishes) {
      if (!matches_any(readers.filters, publish.topic)) continue;
      const auto& came = copies[publish.token];
      const bool owed = readers.qos > 0 && readers.drained && publish.*readers.promised &&
                        readers.since < publish.sent;
      judge_.expect(!owed || !came.empty(), {},
                    "{}, sent at {} with QoS {}, was acknowledged and never reached {}.",
                    publish.token, format_time(publish.sent.time), publish.qos, readers.name);
      if (readers.works || came.size() < 2) continue;
      // Either leg of QoS 1 may repeat it.
      const bool repeats = publish.qos == 1 || (publish.qos == 2 && readers.qos == 1) ||
                           (publish.qos == 2 && readers.members.size() > 1 && readers.qos == 0);
      judge_.expect(repeats, {}, "{}, of QoS {}, reached {} twice: at {} and at {}.", publish.token,
                    publish.qos, readers.name, format_time(came[0].second),
                    format_time(came[1].second));
      judge_.expect(
          (publish.qos == 1 && publish.sends > 1) || came.front().first == came.back().first, {},
          "{} reached two members of {}.", publish.token, readers.name);
    }
  }

  /// A message that had to be sent again may have been overtaken in the meantime.
  void check_order(const Readership& readers, const std::vector<MqttArrival>& arrivals) {
    std::map<std::string_view, std::size_t> latest;
    std::set<std::string_view> seen;
    for (const MqttArrival& arrival : arrivals) {
      const std::size_t place = places_.at(arrival.token);
      const MqttPublish& publish = record_.publishes[place];
      if (publish.publisher.empty() || publish.qos == 0 ||
          !matches_any(readers.filters, publish.topic) || !seen.insert(arrival.token).second) {
        continue;
      }
      std::size_t& furthest = latest[publish.publisher];
      judge_.expect(furthest <= place || publish.sends > 1 || !(publish.*readers.promised), {},
                    "{} sent {} before {}, and they reached {} the other way round.",
                    publish.publisher, publish.token, record_.publishes[furthest].token,
                    readers.name);
      furthest = std::max(furthest, place);
    }
  }

  void check_retained(const std::map<std::string, std::string>& retained) {
    for (const auto& [topic, token] : retained) {
      const MqttPublish* publish = find(token);
      judge_.expect(publish != nullptr && publish->retain && publish->topic == topic, {},
                    "{} retains {}, which nobody asked it to.", topic, token);
    }
    for (const MqttPublish& publish : record_.publishes) {
      if (!publish.retain || !publish.for_sessions) continue;
      const auto kept = retained.find(publish.topic);
      judge_.expect(kept != retained.end() && places_.at(kept->second) >= places_.at(publish.token),
                    {}, "{} was acknowledged, yet {} retains nothing, or an earlier message.",
                    publish.token, publish.topic);
    }
  }

  const MqttRecord& record_;
  Judge& judge_;
  std::map<std::string_view, std::size_t> places_;
};

}  // namespace

void check_mqtt(const Case& run, Judge& judge) { MqttCheck(run.evidence.mqtt, judge).run(); }

}  // namespace weir::sim
