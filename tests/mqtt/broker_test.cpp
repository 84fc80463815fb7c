// MQTT beside the rest of the broker: native clients, queues, users, limits and failures.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

Hello as_user(Hello hello, const std::string& user, const std::string& password = "secret") {
  hello.user = user;
  hello.password = password;
  return hello;
}

TEST_F(Five, NativeClientsAndMqttClientsHearEachOther) {
  create_log();
  Peer& away = connect(lasting("s"));
  away.subscribe({{"in/+", 2}});
  away.leave();
  Peer& publisher = connect("p", 2);
  natively([&](Client& client) {
    const Message message{.topic = "in/a",
                          .payload = "native",
                          .headers = {{"k", "v"}, {"raw", "\xff"}, {"weir-content-type", "a/b"}}};
    EXPECT_EQ(client.publish(message).get().value().copies.size(), 2);
    EXPECT_EQ(client.publish({.topic = "elsewhere", .payload = ""}).get().value().copies.size(), 1);
    Subscription live = client.subscribe({{"out"}}).value();
    publisher.send(
        speech.publish({"out", "mqtt", 0, 0, false, false, u8(0x26) + text("a") + text("b")}));
    EXPECT_THAT(live.receive(10s).get().value(),
                ElementsAre(Message{.topic = "out", .payload = "mqtt", .headers = {{"a", "b"}}}));
  });
  const Heard heard = connect(lasting("s"), 3).next(Kind::publish);
  EXPECT_EQ(std::tie(heard.payload, heard.qos), std::tuple("native", 2));
  EXPECT_EQ(heard.properties, u8(0x26) + text("k") + text("v") + u8(0x03) + text("a/b"));
  EXPECT_THAT(logged(), ElementsAre("native", "", "mqtt"));
}

TEST_P(Both, AQueuesJobsComeBackInOrderUntilPubackSettlesThem) {
  natively([](Client& client) { ASSERT_TRUE(client.create_queue({"jobs", {"jobs/#"}})); });
  Peer& publisher = connect("p");
  for (const char* payload : {"1", "2", "3"}) publisher.publish({"jobs/a", payload, 1});
  Peer& quitter = connect(lasting("w"), 2);
  EXPECT_THAT(quitter.subscribe({{"$queue/jobs", 2}}), ElementsAre(1));
  const std::vector<Heard> taken = quitter.rest();
  ASSERT_EQ(taken.size(), 3);
  EXPECT_EQ(std::tie(taken[0].topic, taken[0].qos), std::tuple("jobs/a", 1));
  quitter.vanish();
  natively([](Client& client) { EXPECT_EQ(client.peek("jobs", 1).value().at(0).deliveries, 1); });

  Peer& worker = connect(lasting("w"), 3);
  EXPECT_THAT(worker.payloads(), ElementsAre("1", "2", "3"));
  publisher.publish({"jobs/a", "4", 1});
  const Heard last = worker.next(Kind::publish);
  worker.send(speech.unsubscribe(1, {"$queue/jobs"}));
  worker.next(Kind::unsuback);
  publisher.publish({"jobs/a", "5", 1});
  worker.send(acknowledgement(Kind::puback, last.id));
  EXPECT_THAT(worker.rest(), IsEmpty());
  natively([](Client& client) {
    EXPECT_EQ(client.queue_counts("jobs").value(), (QueueCounts{.ready = 1, .acknowledged = 4}));
  });
}

TEST_F(Five, AWorkerHoldsItsReceiveMaximumAndCanRefuseAJob) {
  natively([](Client& client) { ASSERT_TRUE(client.create_queue({"jobs", {"jobs"}})); });
  Peer& publisher = connect("p");
  for (const char* payload : {"1", "2"}) publisher.publish({"jobs", payload, 1});
  Peer& worker = connect({"w", true, 0, u8(0x21) + u16(1)});
  worker.subscribe({{"$queue/jobs", 1}});
  const std::vector<Heard> taken = worker.rest();
  ASSERT_EQ(taken.size(), 1);
  worker.send(acknowledgement(Kind::puback, taken[0].id, 0x80));
  EXPECT_THAT(worker.payloads(), ElementsAre("1", "2"));
}

TEST_P(Both, AFullQueueIsNeverAcknowledged) {
  natively([](Client& client) {
    ASSERT_TRUE(client.create_queue({.name = "jobs", .bindings = {"jobs"}, .max_messages = 1}));
  });
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"jobs", 2}});
  Peer& publisher = connect("p");
  EXPECT_EQ(publisher.publish({"jobs", "fits", 1}), 0);
  publisher.send(speech.publish({"jobs", "refused", 1, 1}));
  speech.v5 ? [&] { EXPECT_EQ(publisher.next(Kind::puback).code, 0x97); }()
            : publisher.expect_closed(0);

  // Sent again under its id, a publish of QoS 2 completes the rest and repeats nothing.
  Peer& first = connect(lasting("q"));
  first.send(speech.publish({"jobs", "late", 2, 77}));
  first.expect_closed(0x97);
  natively([](Client& client) { ASSERT_TRUE(client.purge("jobs")); });
  EXPECT_EQ(connect(lasting("q")).publish({"jobs", "late", 2, 77, false, true}), 0);
  EXPECT_THAT(subscriber.payloads(), ElementsAre("fits", "refused", "late"));
  natively([](Client& client) { EXPECT_EQ(client.queue_counts("jobs").value().ready, 1); });
}

TEST_P(Both, UsersAreHeldToTheirRightsInTheirHomes) {
  Peer& anonymous = connect(as_user({"a"}, "anyone"));
  natively([](Client& client) {
    ASSERT_TRUE(client.create_queue({"jobs", {"#"}}));
    ASSERT_TRUE(client.add_user({"root", "default", {{Right::admin, "*"}}}, std::nullopt));
  });
  anonymous.expect_closed(0x87);
  world.fabric().certify(outside.host().id(), "root");
  natively([](Client& client) {
    const std::vector<Grant> own{{Right::publish, "default", "devices/{user}/#"},
                                 {Right::consume, "default", "devices/{user}/#"}};
    ASSERT_TRUE(client.add_user({"lamp", "default", own}, "secret"));
    ASSERT_TRUE(client.add_user({"guest", "away", {{Right::admin, "away"}}}, "secret"));
  });
  EXPECT_EQ(offer(as_user({"a"}, "lamp", "wrong")).next(Kind::connack).code, speech.v5 ? 0x86 : 4);
  Hello overreaching = as_user({"a"}, "lamp");
  overreaching.will = {"devices/other", "x"};
  EXPECT_EQ(offer(overreaching).next(Kind::connack).code, speech.v5 ? 0x87 : 5);

  Peer& root = connect(lasting("same"), 3);
  root.subscribe({{"#", 0}});
  Peer& guest = connect(as_user({"same"}, "guest"), 2);
  guest.subscribe({{"#", 0}});
  Peer& lamp = connect(as_user({"lamp"}, "lamp"));
  const unsigned denied = speech.v5 ? 0x87 : 0x80;
  EXPECT_THAT(
      lamp.subscribe(
          {{"devices/#", 0}, {"$share/g/#", 0}, {"$queue/jobs", 1}, {"devices/lamp/in", 1}}),
      ElementsAre(denied, denied, denied, 1));
  lamp.publish({"devices/lamp/out", "allowed", 1});
  lamp.send(speech.publish({"devices/other", "forbidden", 1, 1}));
  speech.v5 ? [&] { EXPECT_EQ(lamp.next(Kind::puback).code, 0x87); }() : lamp.expect_closed(0);
  EXPECT_THAT(root.payloads(), ElementsAre("allowed"));
  EXPECT_THAT(guest.payloads(), IsEmpty());

  root.expect_open();
  natively([](Client& client) { ASSERT_TRUE(client.remove_user("guest")); });
  guest.expect_closed(0x87);
}

TEST_P(Both, AnotherUsersClientIdNamesAnotherSession) {
  natively([](Client& client) {
    ASSERT_TRUE(client.add_user({"root", "default", {{Right::admin, "*"}}}, std::nullopt));
  });
  world.fabric().certify(outside.host().id(), "root");
  natively([](Client& client) {
    const std::vector<Grant> all{{Right::publish, "default", "#"},
                                 {Right::consume, "default", "#"}};
    for (const char* user : {"owner", "other"}) {
      ASSERT_TRUE(client.add_user({user, "default", all}, "secret"));
    }
  });
  world.run_for(1s);
  Peer& first = connect(as_user(lasting("same"), "owner"));
  first.subscribe({{"t", 1}});
  Peer& stranger = connect(as_user(lasting("same"), "other"), 2);
  EXPECT_FALSE(stranger.welcome.present);
  first.expect_open();
  first.leave();
  stranger.publish({"t", "kept", 1});
  EXPECT_THAT(stranger.rest(), IsEmpty());
  Peer& cleaner = connect(as_user({"same"}, "other"), 3);
  stranger.expect_closed(0x8e);

  Peer& back = connect(as_user(lasting("same"), "owner"), 2);
  EXPECT_TRUE(back.welcome.present);
  EXPECT_THAT(back.payloads(), ElementsAre("kept"));
  cleaner.expect_open();
}

TEST_P(Both, ARightThatIsTakenAwayTakesTheWillAndTheTurnsInAShare) {
  const auto grant = [this](const std::string& user, const std::vector<Grant>& grants) {
    natively(
        [&](Client& client) { ASSERT_TRUE(client.add_user({user, "default", grants}, "secret")); });
    world.run_for(1s);
  };
  grant("root", {{Right::admin, "*"}});
  world.fabric().certify(outside.host().id(), "root");
  for (const char* user : {"lamp", "worker"})
    grant(user, {{Right::publish, "default", "t"}, {Right::consume, "default", "t"}});
  Peer& root = connect("root");
  Peer& worker = connect(as_user({"worker"}, "worker"));
  for (Peer* member : {&root, &worker}) member->subscribe({{"$share/g/t", 1}});
  grant("worker", {{Right::publish, "default", "t"}});
  Peer& publisher = connect("p");
  for (const char* payload : {"a", "b"}) publisher.publish({"t", payload, 1});
  EXPECT_THAT(root.payloads(), testing::UnorderedElementsAre("a", "b"));
  EXPECT_THAT(worker.rest(), IsEmpty());

  Hello hello = as_user({"lamp"}, "lamp");
  hello.will = {"t", "will"};
  Peer& lamp = connect(hello);
  grant("lamp", {{Right::consume, "default", "t"}});
  lamp.expect_closed(0x87);
  for (const char* payload : {"1", "2", "3"}) publisher.publish({"t", payload, 1});
  EXPECT_THAT(root.payloads(), ElementsAre("1", "2", "3"));
}

TEST_P(Both, ATopicOfTooManyLevelsIsNeverAcknowledgedAsSafe) {
  Peer& publisher = connect("p");
  publisher.send(speech.publish({std::string(128, '/'), "x", 1, 1}));
  speech.v5 ? [&] { EXPECT_EQ(publisher.next(Kind::puback).code, 0x90); }()
            : publisher.expect_closed(0);
}

TEST_F(Three, AJobComesBackIfItsWorkersEarlierPublishIsRefused) {
  natively([](Client& client) {
    ASSERT_TRUE(client.create_queue({"jobs", {"jobs"}}));
    ASSERT_TRUE(
        client.create_queue({.name = "results", .bindings = {"results"}, .max_messages = 1}));
  });
  Peer& worker = connect("w");
  for (const char* topic : {"jobs", "results"}) worker.publish({topic, "1", 1});
  worker.subscribe({{"$queue/jobs", 1}});
  const Heard job = worker.next(Kind::publish);
  worker.send(speech.publish({"results", "2", 1, 9}) + acknowledgement(Kind::puback, job.id));
  worker.expect_closed(0);
  Peer& next = connect("w");
  next.subscribe({{"$queue/jobs", 1}});
  EXPECT_THAT(next.payloads(), ElementsAre("1"));
}

TEST_F(Three, ARetainedMessageIsNotCopiedForItsSubscribers) {
  const std::string payload(200'000, 'x');
  Peer& peer = connect("p");
  peer.publish({"t", payload, 1, 0, /*retain=*/true});
  world.run_for(5s);
  const std::uint64_t before = bytes_written();
  peer.subscribe(std::vector<Wish>(20, {"t", 1}));
  EXPECT_TRUE(peer.payloads() == Strings(20, payload));
  // Over three nodes, twenty copies would take sixty times its size.
  EXPECT_LT(bytes_written() - before, 6 * payload.size());
}

TEST_F(Five, APublishThatMatchesNothingIsToldSo) {
  Peer& publisher = connect("p");
  EXPECT_EQ(publisher.publish({"t", "x", 1}), 0x10);
  EXPECT_EQ(publisher.publish({"t", "x", 1, 0, /*retain=*/true}), 0x10);
  for (const Hello& hello : {Hello{"q"}, lasting("q")}) {
    Peer& peer = connect(hello);
    peer.send(speech.publish({"t", "x", 2, 5}));
    EXPECT_EQ(peer.next(Kind::pubrec).code, 0x10);
    peer.send(acknowledgement(Kind::pubrel, 5));
    EXPECT_EQ(peer.next(Kind::pubcomp).code, 0);
  }

  Peer& away = connect(lasting("away"), 2);
  away.subscribe({{"session/+", 1}, {"$share/g/group", 1}});
  away.leave();
  natively([](Client& client) {
    ASSERT_TRUE(client.create_stream({"kept", {"stream"}}));
    ASSERT_TRUE(client.create_queue({"jobs", {"queue"}}));
  });
  for (const char* topic : {"session/a", "group", "stream", "queue"}) {
    EXPECT_EQ(publisher.publish({topic, "x", 1}), 0) << topic;
  }
  EXPECT_EQ(publisher.publish({"session/a/b", "x", 1}), 0x10);
}

TEST_P(Both, RefusalsAreAllCountedAndLoggedAtALimitedRate) {
  config.limits.max_connections = 1;
  connect("a");
  EXPECT_EQ(metric(1, "weir_mqtt_connections"), 1);
  const auto logged_refusals = [this] {
    return std::ranges::count_if(notices.lines, [](const std::string& line) {
      return line.find("max-connections") != std::string::npos;
    });
  };
  const auto refuse_one = [this] {
    EXPECT_EQ(offer({"b"}).next(Kind::connack).code, speech.v5 ? 0x89 : 3);
  };
  refuse_one();
  EXPECT_EQ(logged_refusals(), 1);
  for (int i = 1; i < 200; ++i) refuse_one();
  EXPECT_EQ(metric(1, "weir_mqtt_refusals_total"), 200);
  const auto in_the_burst = logged_refusals();
  EXPECT_LT(in_the_burst, 50);
  world.run_for(61s);
  refuse_one();
  EXPECT_GT(logged_refusals(), in_the_burst);
}

TEST_F(Three, ARefusalThatTheClientCannotBeToldOfIsLogged) {
  Hello hello{"a"};
  hello.will = {"t/#", "x"};
  offer(hello).expect_closed(0);
  EXPECT_THAT(notices.lines, testing::Contains(HasSubstr("wildcard")));
}

TEST_F(Five, ClientsThatHoardTheNodesBuffersAreShed) {
  config.limits.max_total_buffered_bytes = 1 << 20;
  Peer& bystander = connect("b");
  Peer& modest = connect("modest");
  Peer& hoarder = connect("hoarder");
  const std::string head = u8(0x30) + varint(4 << 20) + text("t") + u8(0);
  modest.send(head + std::string(300 << 10, 'x'));
  world.run_for(1s);
  hoarder.send(head + std::string(900 << 10, 'x'));
  hoarder.expect_closed(0x97);
  EXPECT_FALSE(modest.closed);
  bystander.expect_open();
}

TEST_P(Both, AConnackWaitsThroughAnElectionAndALostNodesWillsArePublished) {
  create_log();
  for (int lost = 1; lost <= 3; ++lost) {
    Hello hello = lasting("lost");
    hello.will = {"wills", std::to_string(lost), 1};
    connect(hello, lost);
    hosts[lost - 1]->cut_power(0);
    Peer& watcher = connect("w", lost % 3 + 1);
    watcher.subscribe({{"wills", 0}});
    EXPECT_EQ(watcher.next(Kind::publish).payload, std::to_string(lost));
    watcher.leave();
    start(lost);
    world.run_for(10s);
  }
  EXPECT_THAT(logged(), ElementsAre("1", "2", "3"));
}

TEST_P(Both, ANodeThatWasCutOffStoresNothingOfAConnectionThatEndedMeanwhile) {
  create_log();
  Strings due;
  for (const unsigned qos : {0, 1, 2}) {
    const int lost = static_cast<int>(qos) + 1;
    Hello hello{"device"};
    hello.will = {"presence", "offline", 1};
    Peer& old = connect(hello, lost);
    old.publish({"presence", "first", 1});
    const auto for_each_link = [&](void (sim::Fabric::*change)(sim::HostId, sim::HostId)) {
      for (const sim::Host* other : hosts) {
        if (other == hosts[qos]) continue;
        (world.fabric().*change)(hosts[qos]->id(), other->id());
        (world.fabric().*change)(other->id(), hosts[qos]->id());
      }
    };
    for_each_link(&sim::Fabric::cut);
    world.run_for(1s);
    old.send(speech.publish({"presence", "stale", qos, 9}));
    Peer& fresh = connect("device", lost % 3 + 1);
    fresh.publish({"presence", "online", 1});
    fresh.leave();
    for_each_link(&sim::Fabric::heal);
    world.run_for(20s);
    due.insert(due.end(), {"first", "offline", "online"});
    EXPECT_EQ(logged(), due);
  }
}

TEST_P(Both, SessionsAndRetainedMessagesOutliveAHandoffAndAPowerCut) {
  Peer& away = connect(lasting("s"));
  away.subscribe({{"t", 1}});
  away.leave();
  Peer& publisher = connect("p");
  publisher.publish({"t", "before", 1, 0, true});
  natively([](Client& client) {
    ASSERT_TRUE(client.await_handoff(client.begin_handoff("$mqtt", 0, {NodeId(3)}).value()).get());
    EXPECT_FALSE(client.bind("$mqtt", "$dead/#"));
  });
  publisher.publish({"t", "after", 1});
  restart_all();
  Peer& back = connect(lasting("s"), 2);
  EXPECT_THAT(back.payloads(), ElementsAre("before", "after"));
  back.subscribe({{"t", 1}});
  EXPECT_THAT(back.payloads(), ElementsAre("before"));
}

TEST_P(Both, WithoutAQuorumNothingIsAcknowledgedAndClientsAreSentAway) {
  Peer& publisher = connect("p");
  crash(2);
  crash(3);
  publisher.send(speech.publish({"t", "x", 1, 1}));
  Peer& newcomer = offer({"n"});
  world.run_for(29s);
  publisher.expect_closed(0x89);
  EXPECT_EQ(newcomer.next(Kind::connack).code, speech.v5 ? 0x88 : 3);
}

TEST_P(Both, AStoppingServerSendsItsClientsAway) {
  Peer& peer = connect("a");
  bool stopped = false;
  servers[1]->stop([&stopped] { stopped = true; });
  peer.expect_closed(0x8b);
  EXPECT_TRUE(stopped);
}

}  // namespace
}  // namespace weir::test
