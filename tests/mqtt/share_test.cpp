// Shared subscriptions, and what becomes of the messages of a member that goes.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

using testing::UnorderedElementsAreArray;

/// A window of one message in 5.0. For 3.1.1, set `max_in_flight`.
Hello one_at_a_time(Hello hello) {
  hello.properties += u8(0x21) + u16(1);
  return hello;
}

TEST_P(Both, ASharedSubscriptionGivesEachMessageToOneMemberOnAnyNode) {
  Peer& first = connect("a", 1);
  Peer& second = connect("b", 2);
  Peer& away = connect(lasting("c"), 3);
  Peer& apart = connect("d", 3);
  first.subscribe({{"$share/g/t/+", 0}});
  second.subscribe({{"$share/g/t/+", 1}});
  away.subscribe({{"$share/g/t/+", 1}});
  away.leave();
  apart.subscribe({{"$share/h/t/+", 1}});
  Peer& publisher = connect("p");
  for (const unsigned qos : {0U, 1U, 2U}) {
    SCOPED_TRACE(qos);
    for (const std::string& payload : numerals(20)) publisher.publish({"t/x", payload, qos});
    Strings all;
    for (Peer* member : {&first, &second}) {
      const std::vector<Heard> own = member->rest();
      EXPECT_FALSE(own.empty());
      for (const Heard& heard : own) {
        EXPECT_EQ(heard.qos, member == &first ? 0 : std::min(qos, 1U));
        if (heard.qos == 1) member->send(acknowledgement(Kind::puback, heard.id));
        all.push_back(heard.payload);
      }
    }
    EXPECT_THAT(all, UnorderedElementsAreArray(numerals(20)));
    EXPECT_EQ(apart.payloads(), numerals(20));
  }
}

TEST_P(Both, AMemberThatDiesTakesOnlyTheQos2ThatItWasSent) {
  config.max_in_flight = 1;
  Peer& publisher = connect("p");
  for (const unsigned qos : {1U, 2U}) {
    for (const bool stays : {false, true}) {
      const std::string topic = fmt::format("{}-{}", qos, stays);
      SCOPED_TRACE(topic);
      const Hello hello = one_at_a_time(stays ? lasting(topic) : Hello{topic});
      Peer& doomed = connect(hello, 2);
      doomed.subscribe({{"$share/g/" + topic, qos}});
      publisher.publish({topic, "held", qos});
      const Heard held = doomed.next(Kind::publish);
      Peer& survivor = connect("survivor", 3);
      survivor.subscribe({{"$share/g/" + topic, qos}});
      for (const std::string& payload : numerals(50)) publisher.publish({topic, payload, qos});
      // The member without room is given no more, even while it lives.
      EXPECT_EQ(payloads_of(survivor.receive(50)), numerals(50));
      EXPECT_THAT(doomed.rest(), IsEmpty());

      doomed.vanish();
      EXPECT_EQ(survivor.payloads(), qos == 1 ? Strings{"held"} : Strings());
      const std::vector<Heard> again = connect(hello).rest();
      ASSERT_EQ(again.size(), stays && qos == 2 ? 1 : 0);
      if (again.empty()) continue;
      EXPECT_EQ(std::tie(again[0].payload, again[0].id, again[0].duplicate),
                std::tuple("held", held.id, true));
    }
  }
}

TEST_P(Both, Qos0GoesToTheMembersThatAreLeft) {
  Peer& doomed = connect(lasting("a"), 2);
  Peer& survivor = connect("b", 3);
  for (Peer* member : {&doomed, &survivor}) member->subscribe({{"$share/g/t", 0}});
  doomed.vanish();
  Peer& publisher = connect("p");
  for (const std::string& payload : numerals(20)) publisher.publish({"t", payload});
  EXPECT_EQ(survivor.payloads(), numerals(20));
}

TEST_P(Both, AMemberOnALostNodeGivesItsMessagesBack) {
  Peer& doomed = connect(lasting("a"), 2);
  doomed.subscribe({{"$share/g/t", 1}});
  connect("p").publish_all(notes_on("t", numerals(100)));
  doomed.next(Kind::publish);
  hosts[1]->cut_power(0);
  Peer& survivor = connect("b", 3);
  survivor.subscribe({{"$share/g/t", 1}});
  EXPECT_THAT(payloads_of(survivor.receive(100)), UnorderedElementsAreArray(numerals(100)));
  EXPECT_THAT(survivor.rest(), IsEmpty());
}

TEST_P(Both, AGroupsBacklogWaitsForAnyMemberAndEndsWithTheLast) {
  shrink_tables();
  Peer& away = connect(lasting("a"));
  away.subscribe({{"$share/g/t", 1}});
  away.leave();
  connect("p").publish_all(notes_on("t", numerals(500)));
  restart_all();
  Peer& newcomer = connect("b", 2);
  newcomer.subscribe({{"$share/g/t", 1}});
  EXPECT_EQ(payloads_of(newcomer.receive(500)), numerals(500));
  newcomer.leave();

  Peer& publisher = connect("p");
  publisher.publish({"t", "ends with the session", 1});
  Peer& quitter = connect(one_at_a_time({"a"}));
  quitter.subscribe({{"$share/g/t", 1}});
  EXPECT_THAT(quitter.rest(), IsEmpty());
  // More than its window, so that some wait in the group.
  publisher.publish_all(notes_on("t", numerals(100)));
  EXPECT_EQ(quitter.rest().size(), speech.v5 ? 1 : 32);
  quitter.send(speech.unsubscribe(1, {"$share/g/t"}));
  quitter.next(Kind::unsuback);
  Peer& late = connect("c", 3);
  late.subscribe({{"$share/g/t", 1}});
  EXPECT_THAT(late.rest(), IsEmpty());
}

TEST_F(Five, ASharedMessageThatWasRefusedOrSentAtQos2GoesToNoOtherMember) {
  Peer& chosen = connect(lasting("a"));
  chosen.subscribe({{"$share/g/t", 2}});
  Peer& publisher = connect("p");
  publisher.publish({"t", "refused", 1});
  for (const char* payload : {"refused", "resumed", "abandoned"}) {
    publisher.publish({"t", payload, 2});
  }
  Peer& other = connect("b");
  other.subscribe({{"$share/g/t", 2}});
  for (const Kind answer : {Kind::puback, Kind::pubrec}) {
    chosen.send(acknowledgement(answer, chosen.next(Kind::publish).id, 0x80));
  }
  world.run_for(1s);
  chosen.vanish();
  Peer& again = connect(lasting("a"), 2);
  EXPECT_EQ(again.next(Kind::publish).payload, "resumed");
  connect("a");
  EXPECT_THAT(other.payloads(), IsEmpty());
}

TEST_P(Both, AMemberAtQos2GivesBackWhatWasPublishedAtQos1) {
  Peer& doomed = connect(lasting("a"), 2);
  doomed.subscribe({{"$share/g/t", 2}});
  Peer& publisher = connect("p");
  publisher.publish({"t", "once or more", 1});
  publisher.publish({"t", "once", 2});
  Peer& survivor = connect("b", 3);
  survivor.subscribe({{"$share/g/t", 2}});
  doomed.vanish();
  EXPECT_THAT(survivor.payloads(), ElementsAre("once or more"));
}

TEST_F(Five, ASharedMessageThatIsTooLargeForOneMemberGoesToAnother) {
  Hello hello{"small"};
  hello.properties = u8(0x27) + u32(100);
  Peer& small = connect(hello, 2);
  Peer& large = connect("large", 3);
  for (Peer* member : {&small, &large}) member->subscribe({{"$share/g/t", 1}});
  const Strings sent(6, std::string(1000, 'x'));
  connect("p").publish_all(notes_on("t", sent));
  EXPECT_EQ(large.payloads(), sent);
  EXPECT_THAT(small.rest(), IsEmpty());
}

}  // namespace
}  // namespace weir::test
