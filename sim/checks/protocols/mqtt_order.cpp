// A client's messages of QoS 1 and 2 arrive in the order sent, and those of QoS 0 in the order of
// their connection and topic. A will comes before all that its client's later connections publish.

#include <algorithm>
#include <set>
#include <tuple>

#include "sim/checks/protocols/mqtt_ledger.h"

namespace weir::sim {
namespace {

/// Whether a member's connection may have ended, and so have given the message back to its group.
bool may_have_been_returned(const MqttLedger& ledger, const Readership& readers,
                            const MqttPublish& publish, Duration came) {
  const auto spans = [&](const MqttConnection& connection) {
    return connection.accepted <= publish.sent.time && surely_lasted(ledger, connection, came);
  };
  const auto unsteady = [&](const MqttSubscriber* member) {
    return std::ranges::none_of(member->connections, spans);
  };
  return readers.kind == Readership::Kind::group && std::ranges::any_of(readers.members, unsteady);
}

void check_publish_order(const MqttLedger& ledger, const Readership& readers,
                         const std::vector<const MqttArrival*>& arrivals, bool reliable,
                         Judge& judge) {
  // By publisher, and for QoS 0 also by connection and topic.
  std::map<std::tuple<std::string_view, std::size_t, std::string_view>, std::size_t> latest;
  for (const MqttArrival* arrival : arrivals) {
    const std::size_t place = ledger.place(arrival->token);
    const MqttPublish& publish = ledger.record.publishes[place];
    const bool live = publish.qos == 0;
    if (publish.publisher.empty()) continue;
    if (live ? readers.kind != Readership::Kind::session : !reliable) continue;
    std::size_t& furthest = live ? latest[{publish.publisher, publish.connection, publish.topic}]
                                 : latest[{publish.publisher, 0, {}}];
    // A message that had to be sent again may have been overtaken in the meantime.
    judge.expect(furthest <= place || publish.sends > 1 || (!live && !readers.promised(publish)) ||
                     may_have_been_returned(ledger, readers, publish, arrival->time),
                 {}, "{} sent {} before {}, and they reached {} the other way round.",
                 publish.publisher, publish.token, ledger.record.publishes[furthest].token,
                 readers.name);
    furthest = std::max(furthest, place);
  }
}

void check_will_order(const MqttLedger& ledger, const Readership& readers,
                      const std::vector<const MqttArrival*>& arrivals, Judge& judge) {
  // By client, a message of the newest connection that has been heard from.
  std::map<std::string_view, const MqttPublish*> newest;
  for (const MqttArrival* arrival : arrivals) {
    const MqttPublish& publish = *ledger.find(arrival->token);
    if (const auto later = newest.find(publish.will_of);
        !publish.will_of.empty() && later != newest.end()) {
      judge.expect(later->second->connection <= publish.connection, {},
                   "The will {} of {} reached {} after {}, which a later connection published.",
                   publish.token, publish.will_of, readers.name, later->second->token);
    }
    // At a subscriber, QoS 0 may overtake the backlog.
    if (publish.publisher.empty() || (publish.qos == 0 && readers.uses_sessions())) continue;
    const MqttPublish*& known = newest[publish.publisher];
    if (known == nullptr || known->connection < publish.connection) known = &publish;
  }
}

}  // namespace

void check_mqtt_order(const MqttLedger& ledger, Judge& judge) {
  for (const Readership& readers : ledger.readerships) {
    if (readers.kind == Readership::Kind::workers) continue;
    const bool reliable = std::ranges::count(readers.members, 0U, &MqttSubscriber::qos) == 0;
    for (const MqttSubscriber* member : readers.members) {
      std::set<std::string_view> seen;
      std::vector<const MqttArrival*> firsts;
      for (const MqttArrival& arrival : member->arrivals) {
        if (seen.insert(arrival.token).second && !arrival.retained &&
            matches_any(readers.filters, arrival.topic)) {
          firsts.push_back(&arrival);
        }
      }
      check_publish_order(ledger, readers, firsts, reliable, judge);
      if (reliable && readers.kind != Readership::Kind::group) {
        check_will_order(ledger, readers, firsts, judge);
      }
    }
  }
}

}  // namespace weir::sim
