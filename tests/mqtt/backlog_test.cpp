// Absent sessions, backlogs and retained messages, at sizes that put them in the table's files.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

/// Retained messages under "r/". Each payload is its topic, and they are sorted.
std::vector<Note> retained_notes(std::size_t count) {
  std::vector<Note> notes;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string topic = fmt::format("r/{:05}", i);
    notes.push_back({topic, topic, 1, 0, /*retain=*/true});
  }
  return notes;
}

TEST_P(Both, AnAbsentDeviceKeepsItsMessagesAndOnlyThoseWhileOthersAreBusy) {
  constexpr std::size_t kRounds = 64;
  const std::string bulk(100'000, 'x');
  shrink_tables();
  Peer& away = connect(lasting("device"));
  away.subscribe({{"commands", 1}});
  away.leave();
  Peer& busy = connect("busy", 2);
  busy.subscribe({{"bulk", 1}});
  Peer& publisher = connect("p");
  for (const std::string& command : numerals(kRounds)) {
    publisher.publish({"commands", command, 1});
    publisher.publish({"bulk", bulk, 1, 0, /*retain=*/true});
    busy.receive(1);
    busy.subscribe({{"bulk", 1}});
    busy.receive(1);
  }
  world.run_for(30s);
  std::uint64_t held = 0;
  for (const FileInfo& file : hosts[0]->drive().list()) held += file.size;
  EXPECT_LT(held, kRounds * bulk.size() / 2);

  restart_all();
  Peer& back = connect(lasting("device"), 3);
  EXPECT_TRUE(back.welcome.present);
  EXPECT_EQ(back.payloads(), numerals(kRounds));
}

TEST_P(Both, ALongBacklogSlowsNobodyAndArrivesInOrderThroughRestarts) {
  shrink_tables();
  Peer& away = connect(lasting("away"));
  away.subscribe({{"t", 1}});
  away.leave();
  connect(lasting("stuck"), 2).subscribe({{"t", 1}});
  Peer& brisk = connect("brisk", 3);
  brisk.subscribe({{"t", 1}});
  const Strings sent = numerals(2000);
  connect("p").publish_all(notes_on("t", sent));
  EXPECT_EQ(payloads_of(brisk.receive(sent.size())), sent);

  restart_all();
  Peer& first = connect(lasting("away"), 2);
  Strings got = payloads_of(first.receive(700));
  world.run_for(1s);
  restart_all();
  const std::vector<Heard> remainder = connect(lasting("away"), 3).receive(1300);
  for (const Heard& heard : remainder) got.push_back(heard.payload);
  EXPECT_EQ(got, sent);
  EXPECT_EQ(payloads_of(connect(lasting("stuck")).receive(sent.size())), sent);
}

TEST_P(Both, AbandonedSessionsKeepNoNewClientOut) {
  shrink_tables();
  std::vector<Peer*> crowd;
  for (const std::string& name : numerals(60)) {
    std::vector<Wish> wishes;
    for (const std::string& leaf : numerals(100)) wishes.emplace_back("d/" + name + "/" + leaf, 1);
    crowd.push_back(&offer(lasting(name)));
    crowd.back()->send(speech.subscribe(1, wishes));
  }
  for (Peer* peer : crowd) {
    ASSERT_EQ(peer->next(Kind::connack).code, 0);
    ASSERT_EQ(peer->next(Kind::suback).codes, std::vector<unsigned>(100, 1));
    peer->send(packet(Kind::disconnect, 0, ""));
  }
  world.run_for(1s);
  restart_all();
  Peer& newcomer = connect(lasting("new"), 2);
  EXPECT_THAT(newcomer.subscribe({{"n", 1}}), ElementsAre(1));
  for (const std::string name : {"0", "31", "59"}) {
    newcomer.publish({"d/" + name + "/99", name, 1});
    EXPECT_THAT(connect(lasting(name), 3).payloads(), ElementsAre(name));
  }
}

TEST_P(Both, AbsentSessionsMatchByWildcardsAndGetOneCopyForOverlappingFilters) {
  struct Absentee {
    std::vector<Wish> wishes;
    /// Each message's topic and QoS.
    Strings due;
  };
  const std::vector<Absentee> absentees{
      {{{"a/b", 1}}, {"a/b 1"}},
      {{{"a/+", 2}}, {"a/b 2", "a/ 2"}},
      {{{"a/#", 1}}, {"a 1", "a/b 1", "a/ 1", "a/b/c 1"}},
      {{{"+/b", 1}}, {"a/b 1", "/b 1"}},
      {{{"+", 1}}, {"a 1", "ab 1"}},
      {{{"+/+/c", 1}, {"ab", 2}}, {"a/b/c 1", "ab 2"}},
      {{{"#", 1}}, {"a 1", "a/b 1", "a/ 1", "a/b/c 1", "/b 1", "ab 1"}},
      {{{"a/#", 1}, {"a/+", 1}, {"+/b", 2}}, {"a 1", "a/b 2", "a/ 1", "a/b/c 1", "/b 2"}},
      {{{"$event/#", 1}}, {"$event 1"}},
      {{{"a/b/c/+", 1}}, {}}};
  shrink_tables();
  // The copies outnumber the sessions that stay in memory.
  const std::size_t count = 3 * absentees.size();
  for (std::size_t i = 0; i < count; ++i) {
    Peer& peer = connect(lasting(std::to_string(i)));
    peer.subscribe(absentees[i % absentees.size()].wishes);
    peer.send(packet(Kind::disconnect, 0, ""));
  }
  world.run_for(1s);
  for (const Strings& topics :
       {Strings{"a", "a/b", "a/"}, Strings{"a/b/c", "/b", "ab", "$event"}}) {
    restart_all();
    Peer& publisher = connect("p", 2);
    for (const std::string& topic : topics) publisher.publish({topic, std::string(3000, 'x'), 2});
  }
  restart_all();
  for (std::size_t i = 0; i < count; ++i) {
    Strings got;
    for (const Heard& heard : connect(lasting(std::to_string(i)), 3).rest()) {
      got.push_back(fmt::format("{} {}", heard.topic, heard.qos));
    }
    EXPECT_EQ(got, absentees[i % absentees.size()].due) << i;
  }
}

TEST_F(Five, AbsentSessionsExpireAndTheirDelayedWillsComeOnceThroughARestart) {
  shrink_tables();
  natively([](Client& client) { ASSERT_TRUE(client.create_stream({"log", {"wills"}})); });
  Peer& watcher = connect(lasting("w"));
  watcher.subscribe({{"wills", 1}});
  watcher.leave();
  // Even ones end after a minute, which is before their wills are due. Odd ones stay.
  const auto device = [](std::size_t i) {
    Hello hello{std::to_string(i), false, 0, u8(0x11) + u32(i % 2 == 0 ? 60 : 100'000)};
    hello.will = {"wills", hello.client, 1, 0, false, false, u8(0x18) + u32(120)};
    return hello;
  };
  Strings early;
  Strings late;
  for (std::size_t i = 0; i < 30; ++i) {
    Peer& peer = connect(device(i), 2);
    peer.subscribe({{"t", 1}});
    peer.vanish();
    if (i >= 2) (i % 2 == 0 ? early : late).push_back(std::to_string(i));
  }
  connect("p").publish({"t", std::string(20'000, 'x'), 1});
  restart_all();
  // These two return in time, which withdraws their wills.
  for (const std::size_t i : {0, 1}) {
    Peer& back = connect(device(i));
    EXPECT_TRUE(back.welcome.present);
    back.receive(1);
    back.leave();
  }
  EXPECT_THAT(logged(), IsEmpty());
  world.run_for(80s);
  EXPECT_THAT(logged(), testing::UnorderedElementsAreArray(early));
  restart_all();
  world.run_for(70s);
  late.insert(late.end(), early.begin(), early.end());
  EXPECT_THAT(logged(), testing::UnorderedElementsAreArray(late));
  EXPECT_THAT(connect(lasting("w")).payloads(), testing::UnorderedElementsAreArray(late));
  for (const std::size_t i : {2, 3, 28, 29}) {
    Peer& back = connect(device(i), 3);
    EXPECT_EQ(back.welcome.present, i % 2 == 1);
    EXPECT_EQ(back.payloads().size(), i % 2);
  }
}

TEST_P(Both, ThousandsOfRetainedMessagesComeOnceAndBeforeLaterOnesThroughAReconnect) {
  shrink_tables();
  config.max_in_flight = 20;
  Hello hello = lasting("s");
  hello.properties += u8(0x21) + u16(20);
  std::vector<Note> notes = retained_notes(2500);
  Strings due;
  for (const Note& note : notes) due.push_back(note.payload);
  notes.push_back({"q", "before the filter", 1, 0, true});
  notes.push_back({"r/01000/deeper", "within its range", 1, 0, true});
  notes.push_back({"s", "after the filter", 1, 0, true});
  connect("p").publish_all(notes);
  restart_all();

  Peer& first = connect(hello, 2);
  first.subscribe({{"r/+", 1}});
  connect("p").publish({"r/later", "later", 1});
  std::vector<Heard> got = first.receive(1100);
  const std::vector<Heard> unacknowledged = first.rest();
  ASSERT_EQ(unacknowledged.size(), 20);
  first.vanish();
  restart_all();
  Peer& second = connect(hello, 3);
  for (const Heard& heard : second.receive(1400)) got.push_back(heard);
  for (std::size_t i = 0; i < unacknowledged.size(); ++i) {
    const Heard& again = got[1100 + i];
    EXPECT_EQ(std::tie(again.id, again.payload, again.duplicate),
              std::tuple(unacknowledged[i].id, unacknowledged[i].payload, true));
  }
  EXPECT_EQ(std::ranges::count(got, true, &Heard::retain), 2500);
  Strings topics = payloads_of(got);
  std::ranges::sort(topics);
  EXPECT_EQ(topics, due);
  EXPECT_THAT(second.payloads(), ElementsAre("later"));
}

TEST_P(Both, ARetainedMessageThatChangesWhileOthersAreSentEndsWithItsLatestValue) {
  shrink_tables();
  config.max_in_flight = 1;
  Peer& publisher = connect("p");
  publisher.publish_all(retained_notes(1500));
  Peer& slow = connect({"s", true, 0, u8(0x21) + u16(1)}, 2);
  slow.subscribe({{"r/#", 1}});
  publisher.publish({"r/01498", "replaced", 1, 0, true});
  publisher.publish({"r/01499", "", 1, 0, true});
  publisher.publish({"r/new", "added", 1, 0, true});
  EXPECT_EQ(std::ranges::count(slow.receive(1498), true, &Heard::retain), 1498);
  const std::vector<Heard> changes = slow.receive(3);
  EXPECT_THAT(payloads_of(changes), ElementsAre("replaced", "", "added"));
  EXPECT_EQ(std::ranges::count(changes, true, &Heard::retain), 0);
  EXPECT_THAT(slow.rest(), IsEmpty());
}

TEST_P(Both, BroadcastsToManySessionsArriveOnceAndInOrderAndReachNoLaterSubscriber) {
  // Several times what one entry gives out.
  const Strings names = numerals(100);
  shrink_tables();
  for (const std::string& name : names) {
    Peer& peer = connect(lasting(name));
    peer.subscribe({{"all", 1}, {"+", 1}});
    peer.send(packet(Kind::disconnect, 0, ""));
  }
  Peer& late = connect("late", 2);
  const Strings sent = numerals(30);
  connect("p").publish_all(notes_on("all", sent));
  late.subscribe({{"all", 1}});
  EXPECT_EQ(payloads_of(connect(lasting("50"), 3).receive(sent.size())), sent);
  EXPECT_THAT(late.rest(), IsEmpty());
  restart_all();
  for (const std::string& name : names) {
    EXPECT_EQ(connect(lasting(name), 2).payloads(), name == "50" ? Strings() : sent) << name;
  }
}

TEST_P(Both, ANewSubscriptionsRetainedMessageWaitsBehindTheBroadcastsBeforeIt) {
  shrink_tables();
  for (const std::string& name : numerals(100)) {
    Peer& peer = connect(lasting(name));
    peer.subscribe({{"all", 1}});
    peer.send(packet(Kind::disconnect, 0, ""));
  }
  Peer& twice = connect("twice", 2);
  twice.subscribe({{"all", 1}});
  Strings due = numerals(30);
  std::vector<Note> notes = notes_on("all", due);
  for (Note& note : notes) note.retain = true;
  connect("p").publish_all(notes);
  twice.send(speech.subscribe(9, {{"+", 1}}));
  due.push_back(due.back());
  EXPECT_EQ(twice.payloads(), due);
}

TEST_P(Both, AnUnacknowledgedMessageKeepsNothingBackAfterAWildcardSubscription) {
  Peer& publisher = connect("p");
  publisher.publish_all(retained_notes(3));
  Peer& slow = connect(lasting("slow"));
  slow.subscribe({{"t", 1}});
  publisher.publish({"t", "first", 1});
  slow.next(Kind::publish);
  slow.subscribe({{"r/#", 1}, {"none/#", 1}});
  publisher.publish({"t", "last", 1});
  const auto ids_of = [](const std::vector<Heard>& messages) {
    std::vector<unsigned> ids;
    ids.reserve(messages.size());
    for (const Heard& heard : messages) ids.push_back(heard.id);
    return ids;
  };
  const std::vector<Heard> later = slow.rest();
  EXPECT_THAT(payloads_of(later), ElementsAre("r/00000", "r/00001", "r/00002", "last"));
  EXPECT_THAT(ids_of(later), ElementsAre(2, 3, 4, 5));
  slow.send(acknowledgement(Kind::puback, 1));
  slow.vanish();
  EXPECT_EQ(ids_of(connect(lasting("slow"), 2).rest()), ids_of(later));
}

TEST_P(Both, ARetainedMessageThatIsReplacedAtQos0WhileItsClientIsAwayStillArrives) {
  Peer& publisher = connect("p");
  publisher.publish_all(retained_notes(3));
  Peer& hasty = connect(lasting("hasty"));
  hasty.subscribe({{"r/#", 1}});
  hasty.vanish();
  publisher.publish({"r/00001", "newer", 0, 0, /*retain=*/true});
  publisher.expect_open();
  EXPECT_THAT(connect(lasting("hasty"), 2).payloads(), ElementsAre("r/00000", "r/00002", "newer"));
}

}  // namespace
}  // namespace weir::test
