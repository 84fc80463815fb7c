// MQTT 3.1, bridges, and the edges of the mapping between properties and headers.

#include "core/frontends/mqtt/packets.h"
#include "core/routing/topics.h"
#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

/// A CONNECT of 3.1 or 3.1.1, as the low bits of `level` say.
std::string connect_at_level(unsigned level, unsigned flags, const std::string& payload) {
  return packet(
      Kind::connect, 0,
      text(level % 128 == 3 ? "MQIsdp" : "MQTT") + u8(level) + u8(flags) + u16(0) + payload);
}

std::string user_pair(std::string_view name, std::string_view value) {
  return u8(0x26) + text(name) + text(value);
}

std::string mapped_properties() {
  return u8(0x01) + u8(1) + u8(0x03) + text("a/b") + u8(0x08) + text("r") + u8(0x09) + text("c");
}

TEST_F(Three, AClientOf31KeepsItsSessionUnannouncedAndMayMarkRepeats) {
  Peer& first = dial();
  first.send(connect_at_level(3, 0x00, text("old")));
  EXPECT_EQ(first.next(Kind::connack).code, 0);
  first.send(packet(Kind::subscribe, 0x0a, u16(1) + text("t") + u8(1)));
  EXPECT_THAT(first.next(Kind::suback).codes, ElementsAre(1));
  first.send(speech.publish({"other", "x", 2, 5}));
  first.next(Kind::pubrec);
  first.send(packet(Kind::pubrel, 0x0a, u16(5)));
  EXPECT_EQ(first.next(Kind::pubcomp).id, 5);
  first.leave();
  Peer& newer = connect("new");
  newer.publish({"t", "kept", 1});

  Peer& second = dial(2);
  second.send(connect_at_level(3, 0x00, text("old")));
  const Heard welcome = second.next(Kind::connack);
  EXPECT_EQ(std::tie(welcome.code, welcome.present), std::tuple(0, false));
  EXPECT_THAT(second.payloads(), ElementsAre("kept"));
  second.send(packet(Kind::unsubscribe, 0x0a, u16(2) + text("t")));
  EXPECT_EQ(second.next(Kind::unsuback).id, 2);

  newer.send(packet(Kind::subscribe, 0x0a, u16(1) + text("t") + u8(1)));
  newer.expect_closed(0);
}

TEST_F(Three, AClientOf31NeedsAnIdButNotTheLoginThatItsFlagsAnnounce) {
  Peer& nameless = dial();
  nameless.send(connect_at_level(3, 0x02, text("")));
  EXPECT_EQ(nameless.next(Kind::connack).code, 2);
  EXPECT_THAT(nameless.until_closed(), IsEmpty());
  // The last sets the reserved flag, and a will's flags without a will.
  for (const unsigned flags : {0x82U, 0xc2U, 0x2bU}) {
    Peer& peer = dial();
    peer.send(connect_at_level(3, flags, text("a")));
    EXPECT_EQ(peer.next(Kind::connack).code, 0) << flags;
  }
}

TEST_F(Three, ABridgeGetsNoEchoKeepsTheRetainFlagAndMayHaveAWillOnSys) {
  Peer& local = connect("local", 2);
  local.subscribe({{"in", 1}, {"$SYS/#", 1}});
  for (const unsigned level : {0x83U, 0x84U}) {
    SCOPED_TRACE(level);
    Peer& bridge = dial();
    bridge.send(connect_at_level(level, 0x2e,
                                 text("b") + text("$SYS/broker/connection/b/state") + text("0")));
    ASSERT_EQ(bridge.next(Kind::connack).code, 0);
    bridge.publish({"$SYS/broker/connection/b/state", "1", 1, 0, /*retain=*/true});
    bridge.subscribe({{"#", 1}});
    for (const unsigned qos : {0U, 1U}) {
      bridge.publish({"in", "from the bridge", qos});
      EXPECT_THAT(local.payloads(), ElementsAre("from the bridge"));
      EXPECT_THAT(bridge.rest(), IsEmpty());
      for (const bool retain : {false, true}) {
        local.publish({"out", "", qos, 0, retain});
        EXPECT_EQ(bridge.receive(1).at(0).retain, retain);
      }
    }
    bridge.vanish();
    EXPECT_THAT(local.rest(), IsEmpty());
  }
}

TEST_F(Five, UserPropertiesNamedLikeTheMappedHeadersArriveAsSent) {
  const std::string twins =
      user_pair("weir-payload-format", "0") + user_pair("weir-content-type", "c/d") +
      user_pair("weir-response-topic", "s") + user_pair("weir-correlation-data", "d") +
      user_pair("weir-properties", "");
  const std::string real = mapped_properties();
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"t", 1}});
  Peer& publisher = connect("p");
  for (const std::string& properties : {twins, twins + real, real + twins, twins + real + twins}) {
    for (const unsigned qos : {0U, 1U}) {
      publisher.publish({"t", "x", qos, 0, false, false, properties});
      EXPECT_EQ(subscriber.receive(1).at(0).properties, properties);
    }
    Hello hello{"w"};
    hello.will = {"t", "x", 1, 0, false, false, properties};
    connect(hello).vanish();
    EXPECT_EQ(subscriber.receive(1).at(0).properties, properties);
  }
}

TEST_F(Five, ANativeReaderCanTellAPropertyFromAUserPropertyOfItsName) {
  create_log();
  const std::string properties =
      user_pair("weir-content-type", "user") + u8(0x03) + text("real") + user_pair("k", "v");
  connect("p").publish({"t", "x", 1, 0, false, false, properties});
  natively([](Client& client) {
    EXPECT_THAT(client.fetch({.stream = "log"}).get().value().at(0).message.headers,
                ElementsAre(Header{"weir-content-type" + u8(0), "user"},
                            Header{"weir-content-type", "real"}, Header{"k", "v"}));
  });
}

TEST_F(Five, AMessageMayHaveMorePropertiesThanHeaders) {
  create_log();
  Peer& subscriber = connect("s", 2);
  subscriber.subscribe({{"t", 1}});
  Peer& publisher = connect("p");
  for (const std::size_t count : {1019, 1020, 1023, 1024, 3000}) {
    std::string many;
    for (const std::string& numeral : numerals(count)) many += user_pair("k", numeral);
    const std::string tail = mapped_properties() + user_pair("weir-content-type", "c/d");
    const std::string alias = u8(0x23) + u16(1);
    EXPECT_EQ(publisher.publish({"t", "x", 1, 0, false, false, many + alias + tail}), 0);
    EXPECT_TRUE(subscriber.receive(1).at(0).properties == many + tail) << count;
  }
  natively([](Client& client) {
    const std::vector<StoredMessage> stored = client.fetch({.stream = "log"}).get().value();
    EXPECT_EQ(stored.at(0).message.headers.at(1023).value, "c/d");
    EXPECT_EQ(stored.at(1).message.headers.at(1023).name, weir::mqtt::kPackedHeader);
  });
}

TEST_F(Five, PackedPropertiesFromANativeClientCannotSpoilAPacket) {
  Peer& subscriber = connect("s");
  subscriber.subscribe({{"t", 1}});
  const std::string good = user_pair("k", "v");
  for (const std::string& bad : {user_pair("k", "\xff"), u8(0x26) + u16(9), u8(0x0b) + u8(1),
                                 u8(0x08) + text("#"), u8(0x01) + u8(2)}) {
    natively([&](Client& client) {
      const Header packed{std::string(weir::mqtt::kPackedHeader), good + bad};
      ASSERT_TRUE(client.publish({.topic = "t", .payload = "x", .headers = {packed}}).get());
    });
    EXPECT_EQ(subscriber.receive(1).at(0).properties, good);
  }
}

TEST_F(Five, EveryPublishWithinTheMaximumOfConnackIsAccepted) {
  config.limits.max_message_bytes = 20'000;
  create_log();
  Peer& peer = connect("a");
  const std::size_t most = weir::mqtt::assured_packet_bytes(20'000);
  EXPECT_THAT(peer.welcome.properties, HasSubstr(u8(0x27) + u32(most)));
  std::string many;
  for (int i = 0; i < 2000; ++i) many += user_pair("", "");
  const std::string real = mapped_properties();
  for (const std::string& topic : {std::string("t"), std::string(5000, 't')}) {
    for (const std::string& properties :
         {std::string(), real, real + user_pair("weir-content-type", ""), real + many}) {
      Note note{topic, std::string(most, 'x'), 1, 1, false, false, properties};
      note.payload.resize(most - (speech.publish(note).size() - most));
      ASSERT_EQ(speech.publish(note).size(), most);
      EXPECT_EQ(peer.publish(note), 0);
    }
  }
}

TEST(AssuredPacketBytes, IsTheLargestSizeThatAlwaysFits) {
  constexpr std::size_t kLimit = 150;
  const auto fits = [](std::size_t size) {
    // The packet that grows most as a message.
    Note note{.topic = "t", .properties = mapped_properties()};
    note.payload.assign(size - Speech{true}.publish(note).size(), 'x');
    const std::string bytes = Speech{true}.publish(note);
    const auto frame = weir::mqtt::next_frame(bytes, size).value().value();
    const auto decoded = weir::mqtt::decode_packet(frame, {weir::mqtt::Version::v5}).value();
    const auto& message = std::get<weir::mqtt::Publish>(decoded).publication.message;
    return routing::check_message(message, kLimit).has_value();
  };
  EXPECT_TRUE(fits(weir::mqtt::assured_packet_bytes(kLimit)));
  EXPECT_FALSE(fits(weir::mqtt::assured_packet_bytes(kLimit) + 1));
  EXPECT_EQ(weir::mqtt::assured_packet_bytes(1), 1);
}

}  // namespace
}  // namespace weir::test
