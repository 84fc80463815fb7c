// The exchanges of each QoS, flow control, and 5.0's properties.

#include <algorithm>
#include <set>

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

TEST_P(Both, EachPublishOfQos1IsNewWhateverItsIdAndDup) {
  create_log();
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 1}});
  Peer& publisher = connect(lasting("p"));
  publisher.publish({"t", "1", 1});
  publisher.publish({"t", "2", 1, 0, false, true});
  publisher.publish({"t", "3", 2, 0, false, true});
  const std::vector<Heard> heard = subscriber.rest();
  ASSERT_EQ(heard.size(), 3);
  EXPECT_THAT(heard, testing::Each(testing::Field(&Heard::duplicate, false)));
  EXPECT_EQ((std::set{heard[0].id, heard[1].id, heard[2].id}).size(), 3);
  EXPECT_THAT(logged(), ElementsAre("1", "2", "3"));
}

TEST_P(Both, APublishOfQos2IsTakenOnceUntilItIsReleased) {
  create_log();
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 2}});
  for (const Hello& hello : {Hello{"p"}, lasting("p")}) {
    Peer& publisher = connect(hello);
    for (const char* payload : {"first", "second"}) {
      for (const bool duplicate : {false, true}) {
        publisher.send(speech.publish({"t", payload, 2, 5, false, duplicate}));
        EXPECT_EQ(publisher.next(Kind::pubrec).id, 5);
      }
      publisher.send(acknowledgement(Kind::pubrel, 5));
      const Heard complete = publisher.next(Kind::pubcomp);
      EXPECT_EQ(std::tie(complete.id, complete.code), std::tuple(5, 0));
    }
    publisher.send(acknowledgement(Kind::pubrel, 5));
    EXPECT_EQ(publisher.next(Kind::pubcomp).code, speech.v5 ? 0x92 : 0);
  }
  EXPECT_THAT(subscriber.payloads(), ElementsAre("first", "second", "first", "second"));
  EXPECT_THAT(logged(), ElementsAre("first", "second", "first", "second"));
}

TEST_P(Both, APublishOfQos2IsKnownAtAnotherNodeLongAfterACrash) {
  create_log();
  Peer& subscriber = connect("s", 3);
  subscriber.subscribe({{"t", 2}});
  Peer& first = connect(lasting("p"));
  first.send(speech.publish({"t", "once", 2, 5}));
  first.next(Kind::pubrec);
  crash(1);
  world.run_for(5min);
  Peer& second = connect(lasting("p"), 2);
  second.send(speech.publish({"t", "once", 2, 5, false, true}));
  second.next(Kind::pubrec);
  EXPECT_THAT(subscriber.payloads(), ElementsAre("once"));
  EXPECT_THAT(logged(), ElementsAre("once"));
}

TEST_P(Both, WhatIsUnacknowledgedIsSentAgainInOrderAndOnlyOnReconnecting) {
  Peer& first = connect(lasting("s"));
  first.subscribe({{"t", 2}});
  Peer& publisher = connect("p");
  for (const unsigned qos : {1U, 2U, 1U, 2U, 2U, 0U}) publisher.publish({"t", "x", qos});
  std::vector<Heard> sent = first.rest();
  ASSERT_EQ(sent.size(), 6);
  // QoS 0 has no place in the order of the others.
  ASSERT_EQ(std::erase_if(sent, [](const Heard& heard) { return heard.qos == 0; }), 1);
  first.send(acknowledgement(Kind::puback, sent[2].id) + acknowledgement(Kind::pubrec, sent[4].id) +
             acknowledgement(Kind::pubrec, sent[3].id));
  EXPECT_EQ(first.next(Kind::pubrel).id, sent[4].id);
  EXPECT_EQ(first.next(Kind::pubrel).id, sent[3].id);
  first.send(acknowledgement(Kind::pubcomp, sent[4].id));
  world.run_for(2min);
  EXPECT_THAT(first.rest(), IsEmpty());
  first.vanish();
  publisher.publish({"t", "new", 1});

  Peer& second = connect(lasting("s"), 2);
  for (const std::size_t i : {0, 1}) {
    const Heard again = second.next(Kind::publish);
    EXPECT_EQ(std::tie(again.id, again.qos, again.duplicate),
              std::tuple(sent[i].id, sent[i].qos, true));
  }
  EXPECT_EQ(second.next(Kind::pubrel).id, sent[3].id);
  const Heard fresh = second.next(Kind::publish);
  EXPECT_EQ(std::tie(fresh.payload, fresh.duplicate), std::tuple("new", false));
  EXPECT_THAT(second.rest(), IsEmpty());
}

TEST_P(Both, OnePublishersMessagesAndAcknowledgementsKeepTheirOrder) {
  create_log();
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"#", 2}});
  Peer& publisher = connect(lasting("p"));
  Strings sent;
  for (std::uint16_t id = 1; id <= 1500; ++id) {
    publisher.send(speech.publish({id % 2 == 0 ? "a" : "b", sent.emplace_back(std::to_string(id)),
                                   id % 50 == 0 ? 2U : 1U, id}));
  }
  for (std::uint16_t id = 1; id <= 1500; ++id) {
    ASSERT_EQ(publisher.next(id % 50 == 0 ? Kind::pubrec : Kind::puback).id, id);
  }
  EXPECT_EQ(subscriber.payloads(), sent);
  EXPECT_EQ(logged(), sent);
}

TEST_F(Three, NoPacketIdIsUsedAgainWhileItIsUnacknowledged) {
  config.max_in_flight = 1024;
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 1}});
  Peer& publisher = connect("p");
  publisher.publish({"t", "withheld", 1});
  const std::uint16_t withheld = subscriber.next(Kind::publish).id;
  // These use up all the other ids that a backlog has.
  publisher.publish_all(std::vector<Note>(49'151, Note{"t"}));
  publisher.publish({"t", "beyond", 1});
  EXPECT_EQ(std::ranges::count(subscriber.receive(49'151), withheld, &Heard::id), 0);
  EXPECT_THAT(subscriber.rest(), IsEmpty());
  subscriber.send(acknowledgement(Kind::puback, withheld));
  EXPECT_EQ(subscriber.next(Kind::publish).payload, "beyond");
}

TEST_F(Three, AClientWithALargeBacklogGetsASmallWindowThatCanBeSet) {
  Peer& away = connect(lasting("s"));
  away.subscribe({{"t", 1}});
  away.leave();
  connect("p").publish_all(notes_on("t", numerals(200)));
  EXPECT_EQ(payloads_of(connect(lasting("s")).rest()), numerals(32));

  config.max_in_flight = 3;
  restart_all();
  Peer& small = connect(lasting("s"), 2);
  const std::vector<Heard> sent = small.rest();
  ASSERT_EQ(payloads_of(sent), numerals(3));
  small.send(acknowledgement(Kind::puback, sent[1].id));
  EXPECT_THAT(payloads_of(small.rest()), ElementsAre("3"));
}

TEST_F(Five, AClientWithoutAReceiveMaximumIsNotHeldToTheSmallWindow) {
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 1}});
  connect("p").publish_all(notes_on("t", numerals(200)));
  EXPECT_EQ(payloads_of(subscriber.rest()), numerals(200));
}

TEST_F(Five, TheReceiveMaximumHoldsBackOnlyPublishes) {
  Peer& subscriber = connect({"s", true, 0, u8(0x21) + u16(2)});
  subscriber.subscribe({{"t", 2}});
  Peer& publisher = connect("p");
  for (const unsigned qos : {2U, 1U, 1U, 2U, 1U}) publisher.publish({"t", "x", qos});
  const std::vector<Heard> sent = subscriber.rest();
  ASSERT_EQ(sent.size(), 2);
  subscriber.expect_open();
  EXPECT_EQ(subscriber.publish({"other", "x", 1}), 0x10);
  subscriber.send(acknowledgement(Kind::pubrec, sent[0].id));
  subscriber.next(Kind::pubrel);
  EXPECT_THAT(subscriber.rest(), IsEmpty());
  subscriber.send(acknowledgement(Kind::pubcomp, sent[0].id));
  EXPECT_EQ(subscriber.rest().size(), 1);
  subscriber.send(acknowledgement(Kind::puback, sent[1].id));
  EXPECT_EQ(subscriber.rest().size(), 1);
}

TEST_F(Five, AMessageThatTheClientRefusesIsNotSentAgain) {
  Peer& first = connect(lasting("s"));
  first.subscribe({{"t", 2}});
  Peer& publisher = connect("p");
  for (const Kind answer : {Kind::puback, Kind::pubrec}) {
    publisher.publish({"t", "x", answer == Kind::puback ? 1U : 2U});
    first.send(acknowledgement(answer, first.next(Kind::publish).id, 0x80));
  }
  first.leave();
  EXPECT_THAT(connect(lasting("s")).rest(), IsEmpty());
}

TEST_F(Five, NoPacketIsLargerThanTheClientTakes) {
  Hello hello = lasting("s");
  hello.properties += u8(0x27) + u32(20);
  Peer& small = connect(hello);
  small.subscribe({{"t", 1}});
  Peer& publisher = connect("p");
  // A packet is eight bytes more than its payload.
  for (const std::size_t size : {13, 12}) publisher.publish({"t", std::string(size, 'x'), 1});
  EXPECT_THAT(small.payloads(), ElementsAre(std::string(12, 'x')));
  for (const std::size_t size : {15, 14}) publisher.publish({"t", std::string(size, 'x'), 0});
  EXPECT_THAT(small.payloads(), ElementsAre(std::string(14, 'x')));
  for (const unsigned qos : {1U, 2U}) {
    small.send(speech.publish({"$SYS/x", "", qos, 1}));
    const Heard refusal = small.next(qos == 1 ? Kind::puback : Kind::pubrec);
    EXPECT_EQ(std::tie(refusal.code, refusal.properties), std::tuple(0x90, ""));
  }
  small.send(speech.subscribe(1, std::vector<Wish>(30, {"u", 0})));
  const Heard farewell = small.next(Kind::disconnect);
  EXPECT_EQ(std::tie(farewell.code, farewell.properties), std::tuple(0x95, ""));
  EXPECT_THAT(connect(lasting("s")).rest(), IsEmpty());

  const Heard tiny = offer({"tiny", true, 0, u8(0x27) + u32(8)}).next(Kind::connack);
  EXPECT_EQ(std::tie(tiny.code, tiny.properties), std::tuple(0x95, ""));
}

TEST_F(Five, AFailureIsExplainedUnlessTheClientAsksOtherwiseAndFreesItsId) {
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 0}});
  for (const bool explains : {true, false}) {
    Peer& peer = connect({"a", true, 0, u8(0x17) + u8(explains ? 1 : 0)});
    peer.send(speech.publish({"$SYS/x", "", 2, 77}));
    const Heard refusal = peer.next(Kind::pubrec);
    EXPECT_EQ(refusal.code, 0x90);
    EXPECT_EQ(refusal.properties.find("kept for the broker") != std::string::npos, explains);
    peer.publish({"t", "new", 2});
    EXPECT_THAT(subscriber.payloads(), ElementsAre("new"));
  }
}

TEST_F(Five, AMessagesPropertiesArriveUnchanged) {
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"t", 0}});
  const std::string properties = u8(0x26) + text("b") + text("1") + u8(0x01) + u8(1) + u8(0x03) +
                                 text("text/plain") + u8(0x08) + text("replies/7") + u8(0x09) +
                                 text(std::string("\0\xff", 2)) + u8(0x26) + text("a") + text("") +
                                 u8(0x26) + text("b") + text("1");
  connect("p").publish({"t", "x", 1, 0, true, false, properties});
  EXPECT_EQ(subscriber.next(Kind::publish).properties, properties);
  subscriber.subscribe({{"t", 0}});
  EXPECT_EQ(subscriber.next(Kind::publish).properties, properties);
}

Note expiring(const char* payload, std::size_t seconds, unsigned qos, bool retain = false) {
  return {"t", payload, qos, 0, retain, false, u8(0x02) + u32(seconds)};
}

/// For a message whose only property is its expiry.
auto has_seconds_left(std::size_t least, std::size_t most) {
  Strings any;
  for (std::size_t left = least; left <= most; ++left) any.push_back(u8(0x02) + u32(left));
  return testing::Field(&Heard::properties, testing::AnyOfArray(any));
}

TEST_F(Five, AMessageExpiresWhileItsClientIsAwayAndItsPublishersExchangeGoesOn) {
  Peer& first = connect(lasting("s"));
  first.subscribe({{"t", 2}});
  first.leave();
  Peer& publisher = connect("p");
  publisher.publish(expiring("expired", 5, 2, /*retain=*/true));
  publisher.publish(expiring("aged", 100, 2));
  publisher.send(speech.publish({"other", "x", 2, 9, false, false, u8(0x02) + u32(1)}));
  publisher.next(Kind::pubrec);
  world.run_for(30'500ms);

  Peer& second = connect(lasting("s"));
  const Heard aged = second.next(Kind::publish);
  EXPECT_EQ(std::tie(aged.payload, aged.properties), std::tuple("aged", u8(0x02) + u32(70)));
  second.subscribe({{"t", 2}});
  EXPECT_THAT(second.rest(), IsEmpty());
  publisher.send(acknowledgement(Kind::pubrel, 9));
  EXPECT_EQ(publisher.next(Kind::pubcomp).code, 0);
}

TEST_F(Five, AMessageAgesAndExpiresBehindTheReceiveMaximum) {
  Peer& subscriber = connect({"s", true, 0, u8(0x21) + u16(1)});
  subscriber.subscribe({{"t", 1}});
  Peer& publisher = connect("p", 2);
  publisher.publish(expiring("first", 2, 1));
  publisher.publish(expiring("expired", 2, 1));
  publisher.publish(expiring("aged", 60, 1));
  const Heard first = subscriber.next(Kind::publish);
  EXPECT_THAT(first, has_seconds_left(2, 2));
  world.run_for(6'300ms);
  subscriber.send(acknowledgement(Kind::puback, first.id));
  const Heard aged = subscriber.receive(1).at(0);
  EXPECT_EQ(aged.payload, "aged");
  EXPECT_THAT(aged, has_seconds_left(54, 54));
  EXPECT_THAT(subscriber.rest(), IsEmpty());
}

TEST_F(Five, MessagesAgeAndExpireWhileAllNodesAreDown) {
  Peer& away = connect(lasting("s"));
  away.subscribe({{"t", 1}, {"$share/g/t", 1}});
  away.leave();
  Peer& publisher = connect("p");
  publisher.publish(expiring("expired", 30, 1, /*retain=*/true));
  publisher.publish(expiring("aged", 1000, 1));
  restart_all(100s);
  Peer& back = connect(lasting("s"), 2);
  const std::vector<Heard> heard = back.receive(2);
  EXPECT_THAT(payloads_of(heard), ElementsAre("aged", "aged"));
  EXPECT_THAT(heard, testing::Each(has_seconds_left(885, 900)));
  back.subscribe({{"t", 1}});
  EXPECT_THAT(back.rest(), IsEmpty());
}

TEST_F(Five, AnExpiredMessageIsNotSentAgainButAnExchangeThatHasBegunCanEnd) {
  Peer& first = connect(lasting("s"));
  first.subscribe({{"t", 2}});
  Peer& publisher = connect("p");
  publisher.publish(expiring("received late", 5, 2));
  publisher.publish(expiring("unacknowledged", 5, 1));
  publisher.publish(expiring("unreceived", 5, 2));
  const std::vector<Heard> sent = first.rest();
  ASSERT_EQ(sent.size(), 3);
  world.run_for(10s);
  first.send(acknowledgement(Kind::pubrec, sent[0].id));
  EXPECT_EQ(first.next(Kind::pubrel).id, sent[0].id);
  first.vanish();

  Peer& second = connect(lasting("s"), 2);
  EXPECT_EQ(second.next(Kind::pubrel).id, sent[0].id);
  // The client may hold this id, which only a release frees.
  EXPECT_EQ(second.next(Kind::pubrel).id, sent[2].id);
  EXPECT_THAT(second.rest(), IsEmpty());
}

TEST_F(Five, AliasesLastForTheirConnectionAndAreNeverSent) {
  Peer& subscriber = connect({"s", true, 0, u8(0x22) + u16(10)});
  subscriber.subscribe({{"#", 0}});
  const auto aliased = [](const char* topic, std::size_t alias) {
    return Note{.topic = topic, .properties = u8(0x23) + u16(alias)};
  };
  Peer& publisher = connect(lasting("p"));
  for (const Note& note : {aliased("a", 1), aliased("b", 64), aliased("", 1), aliased("c", 1),
                           aliased("", 64), aliased("", 1)}) {
    publisher.publish(note);
  }
  std::string topics;
  for (const Heard& heard : subscriber.rest()) topics += heard.topic + heard.properties;
  EXPECT_EQ(topics, "abacbc");
  Peer& again = connect(lasting("p"));
  again.send(speech.publish(aliased("", 1)));
  again.expect_closed(0x82);
}

}  // namespace
}  // namespace weir::test
