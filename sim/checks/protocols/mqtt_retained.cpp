// A topic retains its last message, a new subscription gets it, and an older one never follows it.
//
// Each retained topic has one publisher, whose messages take effect in the order of the record, if
// they do at all.

#include <algorithm>

#include "sim/checks/protocols/mqtt_ledger.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

class RetainedCheck {
 public:
  RetainedCheck(const MqttLedger& ledger, Judge& judge) : ledger_(ledger), judge_(judge) {
    for (const MqttPublish& publish : ledger.record.publishes) {
      if (publish.retain) topics_[publish.topic].push_back(&publish);
    }
  }

  void run() {
    for (const MqttSubscriber& session : ledger_.record.subscribers) {
      check_arrivals(session);
      for (const MqttSubscription& each : session.subscriptions) check_start(session, each);
    }
    if (ledger_.record.retained) check_end(*ledger_.record.retained);
  }

 private:
  void check_arrivals(const MqttSubscriber& session) {
    std::map<std::string_view, std::size_t> latest;
    for (const MqttArrival& arrival : session.arrivals) {
      const MqttPublish& publish = *ledger_.find(arrival.token);
      judge_.expect(!arrival.retained || was_current(session, publish), {},
                    "{} got {} as the retained message of {}, which it no longer was, or never.",
                    session.name, publish.token, publish.topic);
      if (!publish.retain || !publish.topic.starts_with(kRetainedTopics)) continue;
      std::size_t& furthest = latest[publish.topic];
      const std::size_t place = ledger_.place(publish.token);
      judge_.expect(furthest <= place || arrival.duplicate, {},
                    "{} got {} on {} at {}, after a later message of that topic.", session.name,
                    publish.token, publish.topic, format_time(arrival.time));
      furthest = std::max(furthest, place);
    }
  }

  /// Whether the topic may have retained it when the session made a subscription that matches.
  [[nodiscard]] bool was_current(const MqttSubscriber& session, const MqttPublish& publish) const {
    if (!publish.retain) return false;
    Moment replaced = kNever;
    for (const MqttPublish* other : topics_.at(publish.topic)) {
      if (other->sent > publish.sent) replaced = std::min(replaced, other->acknowledged);
    }
    return std::ranges::any_of(session.subscriptions, [&](const MqttSubscription& each) {
      return each.asked < replaced && matches_any({each.filter}, publish.topic);
    });
  }

  void check_start(const MqttSubscriber& session, const MqttSubscription& subscription) {
    if (!subscription.settled) return;
    for (const auto& [topic, publishes] : topics_) {
      if (!matches_any({subscription.filter}, topic)) continue;
      // If a message may have been replaced meanwhile, its successor is owed as any message is.
      const MqttPublish* last = nullptr;
      for (const MqttPublish* publish : publishes) {
        if (publish->sent.time <= *subscription.settled) last = publish;
      }
      if (last == nullptr || last->erases || subscription.asked < last->acknowledged) continue;
      const auto brings_it = [&](const MqttArrival& arrival) {
        return arrival.retained && arrival.token == last->token &&
               arrival.time >= subscription.asked.time && arrival.time <= *subscription.settled;
      };
      judge_.expect(std::ranges::any_of(session.arrivals, brings_it), {},
                    "{} subscribed to {} at {}, and did not get {}, which {} retained.",
                    session.name, subscription.filter, format_time(subscription.asked.time),
                    last->token, topic);
    }
  }

  void check_end(const std::map<std::string, std::string>& retained) {
    for (const auto& [topic, token] : retained) {
      const MqttPublish* publish = ledger_.find(token);
      judge_.expect(publish != nullptr && publish->retain && publish->topic == topic, {},
                    "{} retains {}, which nobody asked it to.", topic, token);
    }
    for (const auto& [topic, publishes] : topics_) {
      const auto kept = retained.find(topic);
      // Whether what the topic retains is the work of the latest promise so far, or of a successor.
      bool explained = true;
      const MqttPublish* promised = publishes.front();
      for (const MqttPublish* publish : publishes) {
        if (publish->for_sessions) {
          promised = publish;
          explained = false;
        }
        explained |= kept == retained.end() ? publish->erases : kept->second == publish->token;
      }
      judge_.expect(explained, {},
                    "{} was acknowledged, yet {} retains nothing, or an earlier message.",
                    promised->token, topic);
    }
  }

  const MqttLedger& ledger_;
  Judge& judge_;
  std::map<std::string, std::vector<const MqttPublish*>> topics_;
};

}  // namespace

void check_mqtt_retained(const MqttLedger& ledger, Judge& judge) {
  RetainedCheck(ledger, judge).run();
}

}  // namespace weir::sim
