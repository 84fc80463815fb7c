// What was acknowledged at QoS 1 arrives at least once, and at QoS 2 exactly once. QoS 0 arrives at
// most once, and does arrive while nothing is wrong. Nothing arrives that was not subscribed to,
// and no session ends early.

#include <algorithm>
#include <functional>
#include <set>

#include "sim/checks/checks.h"
#include "sim/checks/protocols/mqtt_ledger.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

class MqttCheck {
 public:
  MqttCheck(const MqttLedger& ledger, Judge& judge)
      : ledger_(ledger), record_(ledger.record), judge_(judge) {}

  void run() {
    for (const MqttSubscriber& subscriber : record_.subscribers) {
      const std::vector<bool>& resumed = subscriber.resumptions;
      judge_.expect(
          resumed.empty() || std::find(resumed.begin() + 1, resumed.end(), false) == resumed.end(),
          {}, "{} connected again, and its session had gone.", subscriber.name);
      check_origins(subscriber);
      if (!subscriber.subscriptions.empty()) check_subscriptions(subscriber);
    }
    for (const MqttReturn& each : record_.returns) check_return(each);
    for (const Readership& readers : ledger_.readerships) {
      if (readers.kind == Readership::Kind::stream) check_origins(*readers.members.front());
      check_losses(readers);
      if (readers.kind != Readership::Kind::workers) check_copies(readers);
      if (readers.kind == Readership::Kind::session) check_live(readers);
    }
  }

 private:
  struct Received {
    const MqttSubscriber* member;
    const MqttArrival* arrival;
  };

  void check_origins(const MqttSubscriber& subscriber) {
    for (const MqttArrival& arrival : subscriber.arrivals) {
      const MqttPublish* publish = ledger_.find(arrival.token);
      const auto wants = [&](const Readership& readers) {
        return std::ranges::count(readers.members, &subscriber) > 0 &&
               matches_any(readers.filters, arrival.topic);
      };
      judge_.expect(publish != nullptr && publish->topic == arrival.topic &&
                        std::ranges::any_of(ledger_.readerships, wants),
                    {}, "{} got {} on {}, which does not match, or which nobody published.",
                    subscriber.name, arrival.token, arrival.topic);
    }
  }

  void check_subscriptions(const MqttSubscriber& session) {
    std::set<std::string_view> seen;
    for (const MqttArrival& arrival : session.arrivals) {
      // The store may have missed the acknowledgement of what came before a marker.
      if (!seen.insert(arrival.token).second) continue;
      const MqttPublish& publish = *ledger_.find(arrival.token);
      const auto explains = [&](const MqttSubscription& each) {
        return each.asked.time <= arrival.time && arrival.time <= each.gone &&
               (arrival.retained || each.asked < publish.acknowledged) &&
               matches_any({each.filter}, arrival.topic);
      };
      judge_.expect(std::ranges::any_of(session.subscriptions, explains), {},
                    "{} got {} on {} at {}, from before its subscription or after its end.",
                    session.name, arrival.token, arrival.topic, format_time(arrival.time));
    }
  }

  void check_return(const MqttReturn& back) {
    constexpr std::chrono::milliseconds kRounding(100);
    judge_.expect(!back.present || !back.clean, {},
                  "{} was given an old session at {}, though it asked for a clean start.",
                  back.client, format_time(back.time));
    judge_.expect(back.present || back.clean ||
                      back.longest_absence + kRounding >= ledger_.evidence.shortest(back.expiry),
                  {}, "{} was away for at most {}, and at {} its session of {} had expired.",
                  back.client, format_time(back.longest_absence), format_time(back.time),
                  format_time(back.expiry));
    // For the node to notice the close, and the session store to hear of it.
    constexpr std::chrono::seconds kNoticing(1);
    judge_.expect(!back.present || back.shortest_absence < back.expiry + kNoticing ||
                      !undisturbed_until(back.time),
                  {}, "{} was away for at least {}, and at {} still had its session of {}.",
                  back.client, format_time(back.shortest_absence), format_time(back.time),
                  format_time(back.expiry));
  }

  void check_losses(const Readership& readers) {
    const MqttPublish* lost = ledger_.first_missing(readers);
    const MqttPublish shown = lost != nullptr ? *lost : MqttPublish();
    judge_.expect(lost == nullptr, {},
                  "{}, sent at {} with QoS {}, was acknowledged and never reached {}.", shown.token,
                  format_time(shown.sent.time), shown.qos, readers.name);
  }

  void check_copies(const Readership& readers) {
    std::map<std::string_view, std::vector<Received>> copies;
    for (const MqttSubscriber* member : readers.members) {
      for (const MqttArrival& each : member->arrivals) {
        if (each.retained || !matches_any(readers.filters, each.topic)) continue;
        copies[each.token].push_back({member, &each});
      }
    }
    for (const auto& [token, came] : copies) {
      if (came.size() > 1) check_repeats(readers, *ledger_.find(token), came);
    }
  }

  void check_repeats(const Readership& readers, const MqttPublish& publish,
                     const std::vector<Received>& came) {
    const auto at_qos_1 = [&publish](const Received& copy) {
      return std::min(publish.qos, copy.member->qos) == 1;
    };
    // Either leg of QoS 1 may repeat it.
    judge_.expect(publish.qos == 1 || std::ranges::count_if(came, std::not_fn(at_qos_1)) < 2, {},
                  "{}, of QoS {}, reached {} twice: at {} and at {}.", publish.token, publish.qos,
                  readers.name, format_time(came[0].arrival->time),
                  format_time(came[1].arrival->time));
    if (came.front().member == came.back().member || (publish.qos == 1 && publish.sends > 1)) {
      return;
    }
    Duration last{};
    for (const Received& copy : came) last = std::max(last, copy.arrival->time);
    const auto was_kept = [&](const Received& copy) {
      return !at_qos_1(copy) ||
             surely_lasted(ledger_, copy.member->connections.at(copy.arrival->connection), last);
    };
    judge_.expect(std::ranges::count_if(came, was_kept) < 2, {},
                  "{} reached two members of {}, though neither gave it back.", publish.token,
                  readers.name);
  }

  /// Whether no fault and no handoff has begun by then. Some nodes stay broken when faults end.
  [[nodiscard]] bool undisturbed_until(Duration time) const {
    const auto hands_off = [time](const Operation& operation) {
      return operation.invoked.time <= time &&
             std::holds_alternative<call::BeginHandoff>(operation.call);
    };
    return time < record_.faults_ended && ledger_.calm({}, time) &&
           std::ranges::none_of(ledger_.evidence.history, hands_off);
  }

  void check_live(const Readership& readers) {
    // A node needs a moment to tell the others of a resumed session's filters.
    constexpr std::chrono::milliseconds kSettling(500);
    const MqttSubscriber& session = *readers.members.front();
    for (const MqttPublish& publish : record_.publishes) {
      if (publish.qos > 0 || publish.sent <= session.subscribed) continue;
      const Duration due = publish.sent.time + kLiveDelay;
      if (publish.expiry != Duration() || !matches_any(readers.filters, publish.topic)) continue;
      if (!undisturbed_until(due)) return;
      const auto refusal = std::ranges::lower_bound(record_.link_refusals, publish.sent.time);
      if (refusal != record_.link_refusals.end() && *refusal <= due) continue;
      const auto spans = [&](const MqttConnection& connection) {
        return connection.accepted <= publish.sent.time - kSettling && connection.ended > due;
      };
      const auto from =
          std::ranges::find(record_.subscribers, publish.publisher, &MqttSubscriber::name);
      if (from == record_.subscribers.end() || std::ranges::none_of(session.connections, spans) ||
          from->connections.at(publish.connection).ended <= due) {
        continue;
      }
      judge_.expect(std::ranges::count(session.arrivals, publish.token, &MqttArrival::token) > 0,
                    {}, "{}, sent at {} with QoS 0, did not reach {}, though nothing was wrong.",
                    publish.token, format_time(publish.sent.time), session.name);
    }
  }

  const MqttLedger& ledger_;
  const MqttRecord& record_;
  Judge& judge_;
};

}  // namespace

void check_mqtt(const Case& run, Judge& judge) {
  const MqttLedger ledger(run.evidence);
  MqttCheck(ledger, judge).run();
  check_mqtt_order(ledger, judge);
  check_mqtt_expiry(ledger, judge);
  check_mqtt_retained(ledger, judge);
}

}  // namespace weir::sim
