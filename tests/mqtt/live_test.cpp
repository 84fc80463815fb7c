// QoS 0, which goes straight to the subscribers that are connected.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

TEST_P(Both, Qos0ReachesEveryNodeInOrderAndWritesToNoDisk) {
  std::vector<Peer*> subscribers;
  for (int node = 1; node <= 3; ++node) {
    subscribers.push_back(&connect(lasting(std::to_string(node)), node));
    subscribers.back()->subscribe({{"t/+", static_cast<unsigned>(node - 1)}, {"t/#", 0}});
  }
  Peer& away = connect(lasting("away"));
  away.subscribe({{"t/#", 1}});
  away.leave();
  Peer& publisher = connect(lasting("p"));
  world.run_for(30s);

  const std::uint64_t before = bytes_written();
  for (const Note& note : notes_on("t/a", numerals(500))) publisher.send(speech.publish(note));
  for (Peer* subscriber : subscribers) EXPECT_EQ(subscriber->payloads(), numerals(500));
  EXPECT_EQ(bytes_written(), before);
  EXPECT_THAT(connect(lasting("away")).rest(), IsEmpty());
}

TEST_P(Both, Qos0FollowsASubscriptionFromItsSubackToItsUnsubackAndToAnotherNode) {
  Peer& publisher = connect("p");
  publisher.publish({"t", "unheard"});
  world.run_for(1s);
  Peer& first = connect(lasting("s"), 2);
  first.subscribe({{"t", 0}});
  publisher.publish({"t", "subscribed"});
  EXPECT_THAT(first.payloads(), ElementsAre("subscribed"));

  Peer& second = connect(lasting("s"), 3);
  publisher.publish({"t", "resumed"});
  EXPECT_THAT(second.payloads(), ElementsAre("resumed"));
  second.send(speech.unsubscribe(1, {"t"}));
  second.next(Kind::unsuback);
  publisher.publish({"t", "unsubscribed"});
  EXPECT_THAT(second.payloads(), IsEmpty());
}

TEST_F(Five, Qos0HeedsNoLocalAndRetainAsPublished) {
  Peer& own = connect("a");
  own.subscribe({{"t", 0x04}});
  Peer& faithful = connect("b", 2);
  faithful.subscribe({{"t", 0x08}});
  Peer& plain = connect("c", 3);
  plain.subscribe({{"t", 0}});
  for (const bool retain : {false, true}) {
    own.publish({"t", "own", 0, 0, retain});
    EXPECT_EQ(faithful.next(Kind::publish).retain, retain);
    EXPECT_FALSE(plain.next(Kind::publish).retain);
    EXPECT_THAT(own.rest(), IsEmpty());
  }
  plain.send(speech.publish({"t", "other"}));
  EXPECT_THAT(own.payloads(), ElementsAre("other"));

  // Another filter of the same client still brings its own messages.
  own.subscribe({{"u", 0x04}, {"u/#", 0}});
  own.send(speech.publish({"u", "echo"}));
  EXPECT_THAT(own.payloads(), ElementsAre("echo"));
}

TEST_F(Five, Qos0CarriesItsExpiryAndTheIdentifiersOfAllItsFilters) {
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"a/#", 0}}, u8(0x0b) + u8(7));
  subscriber.subscribe({{"a/+", 1}}, u8(0x0b) + u8(8));
  const std::string life = u8(0x02) + u32(60);
  connect("p").publish({"a/b", "x", 0, 0, false, false, life});
  const std::vector<Heard> heard = subscriber.rest();
  ASSERT_EQ(heard.size(), 1);
  const std::string seven = u8(0x0b) + u8(7);
  const std::string eight = u8(0x0b) + u8(8);
  EXPECT_THAT(heard[0].properties, testing::AnyOf(life + seven + eight, life + eight + seven));
}

TEST_P(Both, Qos0KeepsItsOrderAroundRetainedMessages) {
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"t", 0}});
  Peer& publisher = connect("p");
  std::string burst;
  for (std::size_t i = 0; i < 30; ++i) {
    burst += speech.publish({"t", std::to_string(i), 0, 0, /*retain=*/i % 10 == 5});
  }
  publisher.send(burst);
  EXPECT_EQ(subscriber.payloads(), numerals(30));
  subscriber.subscribe({{"t", 0}});
  EXPECT_THAT(subscriber.payloads(), ElementsAre("25"));
}

TEST_P(Both, AStalledSubscriberLosesQos0ButNotItsSessionOrQos1) {
  constexpr std::size_t kFlood = 1000;
  config.limits.max_buffered_bytes = 256 << 10;
  Peer& stalled = connect(lasting("s"), 2);
  stalled.subscribe({{"t", 1}});
  stalled.line->stop_reading(true);
  Peer& publisher = connect("p");
  for (std::size_t i = 0; i < kFlood; ++i) publisher.publish({"t", std::string(8000, 'x')});
  EXPECT_EQ(publisher.publish({"t", "matters", 1}), 0);
  world.run_for(1s);

  stalled.line->stop_reading(false);
  const Strings got = stalled.payloads();
  EXPECT_EQ(std::ranges::count(got, "matters"), 1);
  EXPECT_LT(got.size(), kFlood);
  EXPECT_EQ(got.size() - 1 + metric(2, "weir_mqtt_live_dropped_total"), kFlood);
  stalled.expect_open();
}

}  // namespace
}  // namespace weir::test
