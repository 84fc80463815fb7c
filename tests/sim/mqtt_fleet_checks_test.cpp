#include <algorithm>

#include "sim/world/host_clock.h"
#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// The publisher p, and the drained subscriber s of "t". Both have been connected throughout.
class MqttFleetChecks : public HistoryTest {
 protected:
  MqttFleetChecks() { mqtt.faults_ended = 50s; }

  MqttSubscriber& subscriber(const std::string& name, std::vector<std::string> filters,
                             unsigned qos = 2) {
    MqttSubscriber& added =
        mqtt.subscribers.emplace_back(MqttSubscriber{name, std::move(filters), qos, {1ms, 0}});
    added.drained = true;
    added.drained_at = 60s;
    added.connections = {{0s, 1ms, 70s}};
    return added;
  }
  /// A session whose filters come and go.
  MqttSubscription& subscribe(const std::string& filter, Duration at) {
    own.filters.clear();
    own.drained = false;
    return own.subscriptions.emplace_back(
        MqttSubscription{filter, {at, 0}, {at + 1ms, 0}, at + 3ms, {at + 2ms, 0}, at + 3ms});
  }
  MqttPublish& publish(const std::string& token, unsigned qos, Duration at,
                       const std::string& topic = "t") {
    return mqtt.publishes.emplace_back(MqttPublish{token,
                                                   topic,
                                                   "p",
                                                   qos,
                                                   false,
                                                   {at, 0},
                                                   1,
                                                   qos > 0,
                                                   qos > 0,
                                                   qos > 0 ? Moment{at + 1ms, 0} : kNever});
  }
  MqttPublish& retain(const std::string& token, Duration at) {
    MqttPublish& added = publish(token, 1, at, "mqtt/kept//p");
    added.retain = true;
    return added;
  }
  MqttArrival& arrive(MqttSubscriber& to, const std::string& token, Duration at) {
    const auto sent = std::ranges::find(mqtt.publishes, token, &MqttPublish::token);
    return to.arrivals.emplace_back(MqttArrival{token, sent->topic, at});
  }
  /// Makes s one of two members of a group, and returns the other.
  MqttSubscriber& share(unsigned qos) {
    own.filters = {"$share/g/t"};
    mqtt.groups_awaited = 60s;
    return subscriber("other", own.filters, qos);
  }
  [[nodiscard]] std::string said() const { return verdict(check_mqtt); }

  MqttRecord& mqtt = evidence.mqtt;
  MqttSubscriber& publisher = subscriber("p", {});
  MqttSubscriber& own = subscriber("s", {"t"});
};

TEST(HostClockErrors, CoverEveryReadingSoFar) {
  HostClock clock;
  EXPECT_EQ(clock.wall_errors(5s), (std::pair<Duration, Duration>()));
  clock.set_drift(5s, -100'000);
  clock.set_drift(15s, 100'000);
  clock.jump_wall(3s);
  EXPECT_EQ(clock.wall_errors(35s), (std::pair<Duration, Duration>(-1s, 4s)));
}

TEST_F(MqttFleetChecks, AnExpiredMessageIsNeverSent) {
  publish("a", 1, 1s).expiry = 2s;
  MqttArrival& arrival = arrive(own, "a", 9s);
  EXPECT_EQ(said(), "");
  arrival.not_before = 4s;
  EXPECT_THAT(said(), HasSubstr("had expired before"));
  mqtt.clock_spread = 3s;
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, AMessageIsOwedUntilItMayHaveExpired) {
  publish("a", 1, 1s).expiry = 4s;
  EXPECT_EQ(said(), "");
  publish("b", 1, 2s);
  arrive(own, "b", 3s);
  EXPECT_THAT(said(), HasSubstr("never reached s"));
  mqtt.clock_spread = 3s;
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, TheExpiryThatArrivesIsTheTimeLeft) {
  own.v5 = true;
  publish("a", 1, 1s).expiry = 10s;
  MqttArrival& arrival = arrive(own, "a", 5500ms);
  arrival.not_before = 5200ms;
  EXPECT_THAT(said(), HasSubstr("without its expiry"));
  arrival.expiry = 6s;
  EXPECT_EQ(said(), "");
  for (const Duration wrong : {10s, 4s}) {
    arrival.expiry = wrong;
    EXPECT_THAT(said(), HasSubstr("not the time it had left"));
  }
}

TEST_F(MqttFleetChecks, ASessionOutlastsAShortAbsenceAndNoCleanStart) {
  mqtt.returns = {{"s", 9s, /*clean=*/false, /*present=*/false, 3s, 2s}};
  EXPECT_EQ(said(), "");
  mqtt.returns[0].longest_absence = 1s;
  EXPECT_THAT(said(), HasSubstr("had expired"));
  mqtt.returns[0].clean = true;
  EXPECT_EQ(said(), "");
  mqtt.returns[0].present = true;
  EXPECT_THAT(said(), HasSubstr("asked for a clean start"));
}

TEST_F(MqttFleetChecks, ASessionEndsInALongAbsence) {
  mqtt.faults_ended = 10s;
  mqtt.returns = {{"s", 9s, /*clean=*/false, /*present=*/true, 5s, 2s, /*shortest_absence=*/2s}};
  EXPECT_EQ(said(), "");
  mqtt.returns[0].shortest_absence = 4s;
  EXPECT_THAT(said(), HasSubstr("still had its session"));
}

TEST_F(MqttFleetChecks, TheLivingGetWhatADeadMemberHadAtQos1) {
  share(2).died = true;
  publish("a", 2, 1s);
  EXPECT_EQ(said(), "");
  publish("b", 1, 2s);
  EXPECT_THAT(said(), HasSubstr("never reached $share/g/t"));
}

TEST_F(MqttFleetChecks, OnlyAnEndedConnectionGivesQos1ToASecondMember) {
  MqttSubscriber& other = share(2);
  MqttPublish& message = publish("a", 1, 1s);
  arrive(other, "a", 2s);
  arrive(own, "a", 4s);
  EXPECT_THAT(said(), HasSubstr("reached two members"));
  other.connections[0].ended = 20s;
  EXPECT_THAT(said(), HasSubstr("reached two members"));
  other.connections[0].ended = 3s;
  EXPECT_EQ(said(), "");
  message.qos = 2;
  EXPECT_THAT(said(), HasSubstr("reached $share/g/t twice"));
}

TEST_F(MqttFleetChecks, OnlyAnEndedConnectionChangesAGroupsOrder) {
  MqttSubscriber& other = share(1);
  publish("a", 1, 1s);
  publish("b", 1, 2s);
  arrive(own, "b", 3s);
  arrive(own, "a", 5s);
  EXPECT_THAT(said(), HasSubstr("p sent a before b"));
  other.connections[0].ended = 4s;
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, AnAbsentSessionGetsAllThatCameBeforeItsMarker) {
  MqttSubscription& subscription = subscribe("t", 1s);
  publish("a", 1, 2s);
  EXPECT_EQ(said(), "");
  subscription.marker_sent = {8s, 0};
  subscription.marker_came = 9s;
  EXPECT_THAT(said(), HasSubstr("never reached s"));
  arrive(own, "a", 8s);
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, NothingArrivesFromBeforeASubscriptionOrAfterItsEnd) {
  MqttSubscription& subscription = subscribe("t", 1s);
  publish("a", 1, 2s);
  arrive(own, "a", 4s);
  EXPECT_EQ(said(), "");
  subscription.gone = 3s;
  EXPECT_THAT(said(), HasSubstr("or after its end"));
  subscribe("t", 3500ms);
  EXPECT_THAT(said(), HasSubstr("from before its subscription"));
}

TEST_F(MqttFleetChecks, ANewSubscriptionGetsTheRetainedMessage) {
  retain("a", 1s);
  MqttPublish& last = retain("b", 2s);
  subscribe("mqtt/kept/+/p", 3s);
  EXPECT_THAT(said(), HasSubstr("did not get b"));
  arrive(own, "b", 3002ms).retained = true;
  EXPECT_EQ(said(), "");
  own.arrivals[0].token = "a";
  EXPECT_THAT(said(), HasSubstr("no longer was"));
  last.erases = true;
  EXPECT_THAT(said(), HasSubstr("no longer was"));
  own.arrivals.clear();
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, ARetainedMessageNeverFollowsItsSuccessor) {
  retain("a", 1s);
  subscribe("mqtt/kept/#", 2s);
  retain("b", 2001ms);
  arrive(own, "b", 2002ms);
  EXPECT_EQ(said(), "");
  arrive(own, "a", 2002ms).retained = true;
  EXPECT_THAT(said(), HasSubstr("after a later message"));
}

TEST_F(MqttFleetChecks, AnErasedTopicRetainsNothing) {
  retain("a", 1s);
  mqtt.retained.emplace();
  EXPECT_THAT(said(), HasSubstr("retains nothing"));
  retain("b", 2s).erases = true;
  EXPECT_EQ(said(), "");
  (*mqtt.retained)["mqtt/kept//p"] = "a";
  EXPECT_THAT(said(), HasSubstr("or an earlier message"));
}

TEST_F(MqttFleetChecks, AWillComesOnceAndBeforeALaterConnectionsMessages) {
  MqttPublish& will = publish("w", 2, 1s);
  will.publisher.clear();
  will.will_of = "p";
  MqttPublish& online = publish("a", 1, 2s);
  arrive(own, "a", 3s);
  arrive(own, "w", 4s);
  EXPECT_EQ(said(), "");
  online.connection = 1;
  EXPECT_THAT(said(), HasSubstr("The will w of p reached s after a"));
  mqtt.stream = own.arrivals;
  std::ranges::reverse(own.arrivals);
  EXPECT_THAT(said(), HasSubstr("reached the stream after a"));
  mqtt.stream = own.arrivals;
  EXPECT_EQ(said(), "");
  mqtt.stream->push_back(own.arrivals[0]);
  EXPECT_THAT(said(), HasSubstr("reached the stream twice"));
}

TEST_F(MqttFleetChecks, Qos0KeepsTheOrderOfItsConnection) {
  publish("a", 0, 1s);
  MqttPublish& second = publish("b", 0, 2s);
  arrive(own, "b", 2s);
  arrive(own, "a", 2s);
  EXPECT_THAT(said(), HasSubstr("p sent a before b"));
  publisher.connections.push_back({1500ms, 1600ms});
  second.connection = 1;
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, Qos0ArrivesWhileNothingIsWrong) {
  publish("a", 0, 1s);
  EXPECT_THAT(said(), HasSubstr("though nothing was wrong"));
  own.connections[0].ended = 2s;
  EXPECT_EQ(said(), "");
  own.connections[0].ended = 70s;
  evidence.fault_windows = {{2s, 9s}};
  EXPECT_EQ(said(), "");
}

TEST_F(MqttFleetChecks, AnotherUserGetsNothingOfADevicesSession) {
  publish("a", 1, 1s);
  arrive(own, "a", 2s);
  arrive(subscriber("namesake", {}), "a", 2s);
  EXPECT_THAT(said(), HasSubstr("namesake got a"));
}

}  // namespace
}  // namespace weir::sim
