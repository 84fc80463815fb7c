#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using testing::HasSubstr;

/// A device has published a, b and c, with each QoS in turn, and all is well.
class MqttChecks : public HistoryTest {
 protected:
  MqttChecks() {
    for (const unsigned qos : {0U, 1U, 2U}) {
      const std::string token(1, static_cast<char>('a' + qos));
      mqtt.publishes.push_back({token, "t", "p", qos, false, {{}, 5}, 1, qos > 0, qos > 0});
    }
    mqtt.subscribers.push_back({"s", {"t"}, 2, {{}, 1}, came("abc"), {false, true}, true});
    mqtt.stream = came("abc");
  }

  static std::vector<MqttArrival> came(std::string_view tokens, const std::string& topic = "t") {
    std::vector<MqttArrival> all;
    for (const char token : tokens) all.push_back({{token}, topic});
    return all;
  }
  std::string verdict_if_it_got(std::string_view tokens) {
    mqtt.subscribers[0].arrivals = came(tokens);
    return verdict(check_mqtt);
  }

  MqttRecord& mqtt = evidence.mqtt;
};

TEST_F(MqttChecks, EachQosAllowsItsOwnLossesAndRepeats) {
  EXPECT_EQ(verdict_if_it_got("bbcb"), "");
  EXPECT_THAT(verdict_if_it_got("ac"), HasSubstr("acknowledged and never reached s"));
  EXPECT_THAT(verdict_if_it_got("ab"), HasSubstr("acknowledged and never reached s"));
  EXPECT_THAT(verdict_if_it_got("aabc"), HasSubstr("a, of QoS 0, reached s twice"));
  EXPECT_THAT(verdict_if_it_got("abcc"), HasSubstr("c, of QoS 2, reached s twice"));
  mqtt.subscribers[0].qos = 1;
  EXPECT_EQ(verdict_if_it_got("abcc"), "");
  mqtt.subscribers[0].subscribed = {{}, 9};
  EXPECT_EQ(verdict_if_it_got(""), "");
}

TEST_F(MqttChecks, TheStreamHasEachMessageOfQos2Once) {
  mqtt.stream = came("abcc");
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("reached the stream twice"));
  mqtt.stream = came("ac");
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("never reached the stream"));
}

TEST_F(MqttChecks, OnlyAMessageThatWasSentAgainMayBeOvertaken) {
  EXPECT_THAT(verdict_if_it_got("cb"), HasSubstr("p sent b before c"));
  mqtt.publishes[1].sends = 2;
  EXPECT_EQ(verdict_if_it_got("cb"), "");
}

TEST_F(MqttChecks, NothingArrivesUnpublishedOrUnwanted) {
  EXPECT_THAT(verdict_if_it_got("abcz"), HasSubstr("s got z on t"));
  mqtt.subscribers[0].filters = {"u"};
  EXPECT_THAT(verdict_if_it_got("a"), HasSubstr("s got a on t"));
}

TEST_F(MqttChecks, ASessionMustBeThereOnReconnecting) {
  mqtt.subscribers[0].resumptions.push_back(false);
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("its session had gone"));
}

TEST_F(MqttChecks, AGroupGetsEachMessageThroughOneMember) {
  mqtt.subscribers[0].filters = {"$share/g/t"};
  mqtt.subscribers.push_back({"other", {"$share/g/t"}, 2, {{}, 1}, came("b"), {}, true});
  for (MqttSubscriber& member : mqtt.subscribers) member.connections.resize(1);
  mqtt.groups_awaited = std::chrono::seconds(1);
  EXPECT_EQ(verdict_if_it_got("ac"), "");
  EXPECT_THAT(verdict_if_it_got("a"), HasSubstr("never reached $share/g/t"));
  EXPECT_THAT(verdict_if_it_got("abc"), HasSubstr("b reached two members"));
}

TEST_F(MqttChecks, EveryJobReachesAWorker) {
  mqtt = {{{"j", std::string(kDeviceJobs), "p", 2, false, {{}, 5}, 1, true, true}},
          {{"w", {"$queue/q"}, 1}},
          /*queue_drained=*/true};
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("never reached $queue/q"));
  mqtt.subscribers[0].arrivals = came("jj", std::string(kDeviceJobs));
  EXPECT_EQ(verdict(check_mqtt), "");
}

TEST_F(MqttChecks, ATopicRetainsItsLastMessage) {
  mqtt.publishes[1].retain = mqtt.publishes[2].retain = true;
  mqtt.retained.emplace()["t"] = "c";
  EXPECT_EQ(verdict(check_mqtt), "");
  mqtt.retained.emplace()["t"] = "b";
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("or an earlier message"));
  mqtt.retained.emplace()["t"] = "a";
  EXPECT_THAT(verdict(check_mqtt), HasSubstr("which nobody asked it to"));
}

}  // namespace
}  // namespace weir::sim
