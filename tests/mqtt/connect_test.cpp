// CONNECT and DISCONNECT: sessions, takeovers, wills and keep-alive.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

std::string expiry(std::size_t seconds) { return u8(0x11) + u32(seconds); }

Hello with_will(Hello hello, std::size_t delay = 0) {
  hello.will = {"wills/a", "gone", 1};
  if (delay > 0) hello.will->properties = u8(0x18) + u32(delay);
  return hello;
}

TEST_P(Both, TheFirstPacketIsAConnectAndNoLaterOneIs) {
  Peer& rude = dial();
  rude.send(packet(Kind::pingreq, 0, ""));
  EXPECT_THAT(rude.until_closed(), IsEmpty());

  Peer& twice = connect("a");
  twice.send(speech.connect({"a"}));
  twice.expect_closed(0x82);

  Peer& silent = dial();
  world.run_for(9s);
  EXPECT_FALSE(silent.closed);
  EXPECT_THAT(silent.until_closed(), IsEmpty());
}

TEST_P(Both, OtherVersionsAreRefusedAndOtherProtocolsGetNoAnswer) {
  const std::string level = u8(speech.v5 ? 5 : 4);
  // A refusal of the version is in the words of 3.1.1.
  speech.v5 = false;
  for (const std::string& head :
       {text("MQTT") + u8(6), text("MQTT") + u8(3), text("MQIsdp") + u8(4), text("MQTT") + u8(0x83),
        text("MQTT") + u8(0x85)}) {
    Peer& peer = dial();
    peer.send(packet(Kind::connect, 0, head + u8(2) + u16(0) + text("a")));
    EXPECT_EQ(peer.next(Kind::connack).code, 1);
    EXPECT_THAT(peer.until_closed(), IsEmpty());
  }
  Peer& other = dial();
  other.send(packet(Kind::connect, 0, text("AMQP") + level + u8(2) + u16(0) + text("a")));
  EXPECT_THAT(other.until_closed(), IsEmpty());
}

TEST_P(Both, PacketsBehindAConnectWaitForItAndKeepTheirOrder) {
  Peer& peer = offer({"a"});
  peer.send(speech.publish({"t", "early", 1, 1}) + speech.subscribe(2, {{"t", 0}}) +
            speech.publish({"t", "within", 2, 3}) + packet(Kind::pingreq, 0, "") +
            speech.unsubscribe(4, {"t"}) + speech.publish({"t", "late", 1, 5}));
  world.run_for(5s);
  std::vector<Kind> answers;
  Strings payloads;
  for (const Heard& heard : peer.rest()) {
    heard.kind == Kind::publish ? payloads.push_back(heard.payload) : answers.push_back(heard.kind);
  }
  EXPECT_THAT(answers, ElementsAre(Kind::connack, Kind::puback, Kind::suback, Kind::pubrec,
                                   Kind::pingresp, Kind::unsuback, Kind::puback));
  EXPECT_THAT(payloads, ElementsAre("within"));
}

TEST_P(Both, WhatAClientSentBeforeItClosedTakesEffect) {
  create_log();
  Peer& peer = offer(with_will({"a"}));
  peer.send(speech.publish({"t", "said"}) + packet(Kind::disconnect, 0, ""));
  world.run_for(2ms);
  peer.vanish();
  world.run_for(3s);
  EXPECT_THAT(logged(), ElementsAre("said"));
}

TEST_P(Both, NothingBehindARefusedConnectTakesEffect) {
  create_log();
  config.limits.max_connections = 1;
  crash(3);
  start(3);
  connect("a", 3);
  Peer& refused = offer(with_will({"b"}), 3);
  refused.send(speech.publish({"t", "x", 1, 1}));
  EXPECT_EQ(refused.next(Kind::connack).code, speech.v5 ? 0x89 : 3);
  EXPECT_THAT(refused.until_closed(), IsEmpty());
  EXPECT_THAT(logged(), IsEmpty());
}

TEST_P(Both, ASessionStaysUntilACleanStart) {
  Peer& first = connect(lasting("a"));
  EXPECT_FALSE(first.welcome.present);
  first.subscribe({{"t", 2}});
  first.leave();
  Peer& other = connect(lasting("b"));
  EXPECT_FALSE(other.welcome.present);
  for (const unsigned qos : {0U, 1U, 2U}) other.publish({"t", std::to_string(qos), qos});

  Peer& second = connect(lasting("a"), 2);
  EXPECT_TRUE(second.welcome.present);
  EXPECT_THAT(second.payloads(), ElementsAre("1", "2"));
  second.leave();
  other.publish({"t", "discarded", 1});

  Peer& clean = connect("a", 3);
  EXPECT_FALSE(clean.welcome.present);
  other.publish({"t", "unwanted", 1});
  EXPECT_THAT(clean.payloads(), IsEmpty());
  clean.subscribe({{"t", 1}});
  clean.leave();
  EXPECT_FALSE(connect(lasting("a")).welcome.present);
}

TEST_F(Five, ASessionEndsWithItsExpiryAndNeverWhileConnected) {
  Peer& first = connect({"a", false, 0, expiry(10)});
  world.run_for(30s);
  first.leave();
  world.run_for(7s);
  Peer& second = connect({"a", false, 0, expiry(10)});
  EXPECT_TRUE(second.welcome.present);
  second.leave();
  world.run_for(10s);
  Peer& third = connect({"a", false, 0, expiry(10)});
  EXPECT_FALSE(third.welcome.present);

  third.send(packet(Kind::disconnect, 0, u8(0) + u8(5) + expiry(0)));
  third.until_closed();
  Peer& fourth = connect(Hello{"a", false});
  EXPECT_FALSE(fourth.welcome.present);
  fourth.send(packet(Kind::disconnect, 0, u8(0) + u8(5) + expiry(5)));
  fourth.expect_closed(0x82);
}

TEST_P(Both, AnyClientIdWillDoAndAnEmptyOneGetsItsOwn) {
  connect("0123456789azAZ012345678");
  connect("时间/+#" + std::string(60'000, 'x'));
  Peer& first = connect("");
  Peer& second = connect("");
  first.expect_open();
  second.expect_open();
  if (!speech.v5) {
    Peer& kept = offer(lasting(""));
    EXPECT_EQ(kept.next(Kind::connack).code, 2);
    EXPECT_THAT(kept.until_closed(), IsEmpty());
    return;
  }
  const std::string& properties = first.welcome.properties;
  const std::string assigned = properties.substr(properties.find("weir"));
  EXPECT_THAT(properties, testing::EndsWith(u8(0x12) + text(assigned)));
  connect(assigned);
  first.expect_closed(0x8e);
  second.expect_open();
}

TEST_F(Five, TheConnackStatesTheLimitsAndNothingElse) {
  // It asks for response information, which a server may leave out.
  EXPECT_EQ(connect({"a", true, 30, u8(0x19) + u8(1)}).welcome.properties,
            u8(0x21) + u16(1024) + u8(0x22) + u16(64) + u8(0x27) + u32((8 << 20) - 60));
}

TEST_F(Five, EnhancedAuthenticationIsRefused) {
  offer({"a", true, 0, u8(0x15) + text("SCRAM-SHA-1")}).expect_closed(0x8c);
  Peer& peer = connect("a");
  peer.send(u8(0xf0) + u8(0));
  peer.expect_closed(0x82);
  // DISCONNECT has no code for a bad method.
  Peer& twice = connect("a");
  twice.send(speech.connect({"a", true, 0, u8(0x15) + text("SCRAM-SHA-1")}));
  twice.expect_closed(0x82);
}

TEST_P(Both, ASecondConnectionTakesTheSessionOverFromAnyNode) {
  Peer& watcher = connect("w");
  watcher.subscribe({{"wills/#", 1}});
  Peer& first = connect(with_will(lasting("a")));
  first.subscribe({{"t", 1}});
  Peer& second = connect(lasting("a"), 2);
  EXPECT_TRUE(second.welcome.present);
  first.expect_closed(0x8e);
  EXPECT_THAT(watcher.payloads(), ElementsAre("gone"));
  watcher.publish({"t", "x", 1});
  EXPECT_THAT(second.payloads(), ElementsAre("x"));
}

TEST_P(Both, AWillIsPublishedOnceUnlessTheClientSaysGoodbye) {
  create_log();
  Peer& watcher = connect("w", 2);
  watcher.subscribe({{"wills/#", 2}});
  connect(with_will(lasting("a"))).leave();
  connect(lasting("a")).vanish();
  EXPECT_THAT(watcher.payloads(), IsEmpty());

  connect(with_will(lasting("a"))).vanish();
  const Heard will = watcher.next(Kind::publish);
  EXPECT_EQ(std::tie(will.topic, will.payload, will.qos), std::tuple("wills/a", "gone", 1));
  connect(lasting("a")).vanish();
  EXPECT_THAT(watcher.payloads(), IsEmpty());
  EXPECT_THAT(logged(), ElementsAre("gone"));

  Peer& faulty = connect(with_will({"b"}));
  faulty.send(u8(0) + u8(0));
  EXPECT_THAT(watcher.payloads(), ElementsAre("gone"));
}

TEST_P(Both, TheWillOfADeadLinkComesBeforeWhatItsClientPublishesNext) {
  constexpr int kDevices = 40;
  create_log();
  Peer& watcher = connect("w", 3);
  watcher.subscribe({{"state/#", 1}});
  std::vector<Hello> devices;
  for (const std::string& name : numerals(kDevices)) {
    Hello& hello = devices.emplace_back(devices.size() % 2 == 0 ? Hello{name} : lasting(name));
    hello.will = {"state/" + name, name + " offline", 1, 0, /*retain=*/true};
    connect(hello);
  }
  for (int i = 0; i < kDevices; ++i) {
    const Hello& hello = devices[static_cast<std::size_t>(i)];
    const Note online{hello.will->topic, hello.client + " online", static_cast<unsigned>(i % 3), 1,
                      true};
    offer(hello, i / 3 % 3 + 1).send(speech.publish(online));
  }
  world.run_for(5s);
  for (const Strings& seen : {watcher.payloads(), logged()}) {
    for (const Hello& hello : devices) {
      Strings own;
      for (const std::string& payload : seen) {
        if (payload.starts_with(hello.client + " ")) own.push_back(payload);
      }
      EXPECT_THAT(own, ElementsAre(hello.client + " offline", hello.client + " online"));
    }
  }
  watcher.subscribe({{"state/#", 1}});
  EXPECT_THAT(payloads_of(watcher.receive(kDevices)), testing::Each(testing::EndsWith(" online")));
}

TEST_P(Both, AStreamThatIsOutOfReachKeepsBackOnlyThePublishesThatItIsBoundTo) {
  connect("opens the session store");
  natively([](Client& client) {
    ASSERT_TRUE(client.create_stream({.name = "log", .bindings = {"near/#"}}));
    ASSERT_TRUE(client.create_stream({.name = "far", .bindings = {"far/#"}, .replicas = 1}));
    const auto ticket = client.begin_handoff("far", 0, {NodeId(3)});
    ASSERT_TRUE(ticket && client.await_handoff(*ticket).get());
  });
  crash(3);
  std::vector<Peer*> back;
  for (const std::string topic : {"far/will", "near/will"}) {
    Hello hello{topic};
    hello.will = {topic, "offline", 1};
    connect(hello);
    back.push_back(&connect(Hello{topic}, 2));
  }
  for (Peer* peer : {back[1], back[0]}) EXPECT_EQ(peer->publish({"near/x", "online", 1}), 0);
  EXPECT_THAT(logged(), ElementsAre("offline", "online", "online"));
}

TEST_P(Both, AWillIsRetainedOnlyIfItAsksToBe) {
  connect(with_will({"a"})).vanish();
  Hello retained{"b"};
  retained.will = {"wills/b", "kept", 2, 0, true};
  connect(retained).vanish();
  Peer& late = connect("late");
  late.subscribe({{"wills/#", 2}});
  const Heard will = late.next(Kind::publish);
  EXPECT_EQ(std::tie(will.payload, will.qos, will.retain), std::tuple("kept", 2, true));
  EXPECT_THAT(late.rest(), IsEmpty());
}

TEST_F(Five, AWillWaitsForItsDelayOrTheSessionsEnd) {
  Peer& watcher = connect("w");
  watcher.subscribe({{"wills/#", 0}});
  connect(with_will(lasting("a"), 10)).vanish();
  world.run_for(5s);
  connect(lasting("a")).leave();
  world.run_for(20s);
  EXPECT_THAT(watcher.payloads(), IsEmpty());

  connect(with_will(lasting("a"), 10)).vanish();
  world.run_for(8s);
  EXPECT_THAT(watcher.rest(), IsEmpty());
  world.run_for(1s);
  EXPECT_THAT(watcher.payloads(), ElementsAre("gone"));

  connect(with_will({"b", true, 0, expiry(3)}, 1000)).vanish();
  EXPECT_THAT(watcher.rest(), IsEmpty());
  world.run_for(2s);
  EXPECT_THAT(watcher.payloads(), ElementsAre("gone"));
}

TEST_F(Five, AWillKeepsItsPropertiesAndADisconnectCanAskForIt) {
  Peer& watcher = connect("w");
  watcher.subscribe({{"wills/#", 0}});
  Hello hello = with_will({"a"});
  hello.will->properties = u8(0x02) + u32(60) + u8(0x26) + text("z") + text("1") + u8(0x26) +
                           text("a") + text("2") + u8(0x03) + text("text/plain");
  connect(hello).send(packet(Kind::disconnect, 0, u8(4)));
  EXPECT_EQ(watcher.next(Kind::publish).properties, hello.will->properties);
}

TEST_P(Both, SilenceForOneAndAHalfKeepAlivesEndsTheConnection) {
  Peer& watcher = connect("w");
  watcher.subscribe({{"wills/#", 0}});
  Peer& peer = connect(with_will({"a", true, 10}));
  for (int i = 0; i < 3; ++i) {
    world.run_for(14s);
    peer.expect_open();
  }
  world.run_for(14'900ms);
  EXPECT_FALSE(peer.closed);
  world.run_for(500ms);
  EXPECT_TRUE(peer.closed);
  peer.expect_closed(0x8d);
  EXPECT_THAT(watcher.payloads(), ElementsAre("gone"));
}

}  // namespace
}  // namespace weir::test
