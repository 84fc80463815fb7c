// Filters, their options, retained messages and shared subscriptions.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

TEST_P(Both, FiltersMatchByLevelAndByteForByte) {
  struct Case {
    std::string filter;
    std::string topic;
    bool matches;
  };
  const std::vector<Case> cases{{"sport/#", "sport", true},
                                {"foo/+/#", "foo/bar", true},
                                {"sport/+", "sport", false},
                                {"a/+/c", "a//c", true},
                                {"a/+", "a/", true},
                                {"a/b", "a//b", false},
                                {"+/+", "/a", true},
                                {"t/时间", "t/时间", true},
                                {"a", "A", false},
                                {"caf\xc3\xa9", "cafe\xcc\x81", false},
                                {"a",
                                 "\xef\xbb\xbf"
                                 "a",
                                 false},
                                {"+",
                                 "\xef\xbb\xbf"
                                 "a",
                                 true},
                                {"+/#", "$event", false},
                                {"#", "$event", false},
                                {"$event/#", "$event", true},
                                {"#", std::string(65'535, 't'), true}};
  Peer& publisher = connect("p", 2);
  for (const auto& [filter, topic, matches] : cases) {
    SCOPED_TRACE(filter + " and " + topic.substr(0, 20));
    Peer& subscriber = connect("s");
    subscriber.subscribe({{filter, 0}});
    publisher.publish({topic, "live", 1, 0, true});
    std::vector<Heard> heard = subscriber.rest();
    ASSERT_EQ(heard.size(), matches ? 1 : 0);
    EXPECT_TRUE(!matches || heard[0].topic == topic);
    // The same rules find retained messages.
    subscriber.subscribe({{filter, 0}});
    EXPECT_EQ(subscriber.rest().size(), matches ? 1 : 0);
    publisher.publish({topic, "", 1, 0, true});
    subscriber.vanish();
  }
}

TEST_P(Both, TheBrokersTopicsNeedAFilterOfTheirOwnAndTakeNoPublishes) {
  Peer& peer = connect("a");
  EXPECT_THAT(peer.subscribe({{"#", 0}, {"$SYS/#", 0}, {"$event/#", 0}}), ElementsAre(0, 0, 0));
  EXPECT_EQ(peer.publish({"$SYS/x", "refused", 1}), speech.v5 ? 0x90 : 0);
  connect("b").publish({"$event", "once", 1});
  EXPECT_THAT(peer.payloads(), ElementsAre("once"));
}

TEST_P(Both, EachFilterGetsItsOwnCodeInOrder) {
  Peer& peer = connect("a");
  const unsigned bad = speech.v5 ? 0x8f : 0x80;
  EXPECT_THAT(peer.subscribe({{"a", 2},
                              {std::string(128, '/'), 1},
                              {"b", 0},
                              {"$share//t", 1},
                              {"$share/g", 1},
                              {"$share/+/t", 1},
                              {"$share/g/", 1},
                              {"$queue/none", 1},
                              {"c", 1}}),
              ElementsAre(2, bad, 0, bad, bad, bad, bad, bad, 1));
  if (speech.v5) {
    EXPECT_THAT(peer.subscribe({{"a/#/b", 1}, {"b+", 1}, {"d", 1}, {"", 1}, {"a#", 1}}),
                ElementsAre(bad, bad, 1, bad, bad));
  }
  Peer& publisher = connect("p");
  for (const char* topic : {"a", "b", "c"}) publisher.publish({topic, topic, 1});
  EXPECT_THAT(peer.payloads(), ElementsAre("a", "b", "c"));
}

TEST_P(Both, AMessageArrivesAtTheLowerOfTheTwoQos) {
  Peer& publisher = connect("p");
  Peer& subscriber = connect("s", 2);
  for (const unsigned granted : {0U, 1U, 2U}) {
    // Each replaces the one before.
    subscriber.subscribe({{"t", granted}});
    for (const unsigned published : {0U, 1U, 2U}) {
      publisher.publish({"t", "x", published});
      const std::vector<Heard> heard = subscriber.rest();
      ASSERT_EQ(heard.size(), 1);
      EXPECT_EQ(heard[0].qos, std::min(granted, published));
    }
  }
}

TEST_P(Both, OverlappingFiltersGiveOneCopyAtTheHighestQos) {
  Peer& peer = connect("s");
  peer.subscribe({{"a/#", 0}}, u8(0x0b) + varint(7));
  peer.subscribe({{"a/+", 2}}, u8(0x0b) + varint(268'435'455));
  peer.subscribe({{"a/b", 1}});
  connect("p").publish({"a/b", "x", 2});
  const std::vector<Heard> heard = peer.rest();
  ASSERT_EQ(heard.size(), 1);
  EXPECT_EQ(heard[0].qos, 2);
  EXPECT_EQ(heard[0].properties,
            speech.v5 ? u8(0x0b) + u8(7) + u8(0x0b) + varint(268'435'455) : "");
}

TEST_P(Both, UnsubscribingRemovesJustThatFilterAndFinishesWhatBegan) {
  Peer& peer = connect("s");
  Peer& publisher = connect("p");
  peer.subscribe({{"a/b", 2}, {"c/#", 1}, {"d", 1}});
  publisher.publish({"a/b", "begun", 2});
  const Heard begun = peer.next(Kind::publish);
  peer.send(speech.unsubscribe(9, {"c/+", "a/b", "d"}));
  const Heard answer = peer.next(Kind::unsuback);
  EXPECT_EQ(answer.id, 9);
  EXPECT_EQ(answer.codes, (speech.v5 ? std::vector{0x11U, 0U, 0U} : std::vector<unsigned>()));
  peer.send(acknowledgement(Kind::pubrec, begun.id));
  EXPECT_EQ(peer.next(Kind::pubrel).id, begun.id);
  for (const char* topic : {"a/b", "c/x", "d"}) publisher.publish({topic, topic, 1});
  EXPECT_THAT(peer.payloads(), ElementsAre("c/x"));
  peer.send(speech.unsubscribe(10, {"never"}));
  EXPECT_EQ(peer.next(Kind::unsuback).id, 10);
}

TEST_P(Both, TheLastRetainedMessageOfATopicGoesToEachNewSubscription) {
  Peer& early = connect("early");
  early.subscribe({{"r/#", 0}});
  Peer& publisher = connect("p");
  publisher.publish({"r/a", "old", 2, 0, true});
  publisher.publish({"r/a", "new", 0, 0, true});
  publisher.publish({"r/a", "passing", 1});
  publisher.publish({"r/b", "two", 2, 0, true});
  publisher.publish({"r/c", "removed", 1, 0, true});
  publisher.publish({"r/c", "", 1, 0, true});
  publisher.leave();
  const std::vector<Heard> live = early.rest();
  EXPECT_EQ(live.size(), 6);
  EXPECT_THAT(live, testing::Each(testing::Field(&Heard::retain, false)));

  Peer& late = connect("late", 3);
  for (int round = 0; round < 2; ++round) {
    late.subscribe({{"r/#", 1}});
    const std::vector<Heard> kept = late.rest();
    ASSERT_EQ(kept.size(), 2);
    EXPECT_EQ(std::tie(kept[0].payload, kept[0].qos, kept[0].retain), std::tuple("new", 0, true));
    EXPECT_EQ(std::tie(kept[1].payload, kept[1].qos, kept[1].retain), std::tuple("two", 1, true));
  }
}

TEST_F(Five, RetainHandlingAndRetainAsPublishedAreHeeded) {
  Peer& publisher = connect("p");
  publisher.publish({"r", "kept", 1, 0, true});
  Peer& peer = connect("s");
  peer.subscribe({{"r", 0x20}, {"$share/g/r", 0}});
  EXPECT_THAT(peer.payloads(), IsEmpty());
  peer.subscribe({{"r", 0x10}});
  EXPECT_THAT(peer.payloads(), IsEmpty());

  Peer& other = connect("o");
  other.subscribe({{"r", 0x18}});
  EXPECT_THAT(other.payloads(), ElementsAre("kept"));
  for (const bool retain : {true, false}) {
    publisher.publish({"r", "x", 1, 0, retain});
    EXPECT_EQ(other.next(Kind::publish).retain, retain);
  }
}

TEST_F(Five, NoLocalLeavesOutTheClientsOwnMessages) {
  Peer& peer = connect("a");
  peer.subscribe({{"t", 0x04}});
  peer.publish({"t", "own", 1});
  connect("b").publish({"t", "other", 1});
  EXPECT_THAT(peer.payloads(), ElementsAre("other"));
}

}  // namespace
}  // namespace weir::test
