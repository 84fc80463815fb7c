// Packets that no client may send. Each closes its own connection, and harms nothing else.

#include "tests/mqtt/rig.h"

namespace weir::test {
namespace {

struct Offence {
  const char* what;
  std::string bytes;
  unsigned reason = 0x81;
};

const std::string kSurrogate = "a\xed\xa0\x80";
const std::string kWithNul("a\0b", 3);

TEST_P(Both, AMalformedConnectIsRefused) {
  const std::string none = speech.v5 ? u8(0) : "";
  const auto with = [&](unsigned flags, const std::string& payload, unsigned fixed = 0) {
    return packet(Kind::connect, fixed,
                  text("MQTT") + u8(speech.v5 ? 5 : 4) + u8(flags) + u16(0) + none + payload);
  };
  const std::string id = text("a");
  const std::string will = none + text("t") + text("x");
  std::vector<Offence> offences{
      {"fixed flags", with(0x02, id, 1)},
      {"reserved flag", with(0x03, id)},
      {"no client id", with(0x02, "")},
      {"client id is not UTF-8", with(0x02, text(kSurrogate))},
      {"will flag, no will", with(0x06, id)},
      {"will, no will flag", with(0x02, id + will)},
      {"will QoS, no will", with(0x0a, id)},
      {"will retain, no will", with(0x22, id)},
      {"will QoS 3", with(0x1e, id + will)},
      {"will topic is not UTF-8", with(0x06, id + none + text("\xff") + text("x"))},
      {"will topic has a wildcard", with(0x06, id + none + text("t/#") + text("x")), 0x90},
      {"user flag, no user", with(0x82, id)},
      {"user, no user flag", with(0x02, id + text("u"))},
      {"user is not UTF-8", with(0x82, id + text(kWithNul))},
      {"password flag, no password", with(0xc2, id + text("u"))},
      {"password, no password flag", with(0x82, id + text("u") + text("p"))},
      {"too large", u8(0x10) + varint(1 << 20) + text("MQTT") + u8(speech.v5 ? 5 : 4), 0x95}};
  if (speech.v5) {
    offences.push_back(
        {"receive maximum 0", speech.connect({"a", true, 0, u8(0x21) + u16(0)}), 0x82});
    offences.push_back({"packet size 0", speech.connect({"a", true, 0, u8(0x27) + u32(0)}), 0x82});
  } else {
    offences.push_back({"password without a user", with(0x42, id + text("p"))});
  }
  offences.push_back({"will topic is empty", with(0x06, id + none + text("") + text("x")), 0x90});
  offences.push_back(
      {"ignored will has a wildcard", with(0x06, id + none + text("$SYS/#") + text("x")), 0x90});
  Peer& bystander = connect("a");
  for (const Offence& offence : offences) {
    SCOPED_TRACE(offence.what);
    Peer& peer = dial();
    peer.send(offence.bytes);
    peer.expect_closed(offence.reason);
  }
  bystander.expect_open();
}

TEST_P(Both, AMalformedPacketClosesItsConnectionAlone) {
  const std::string none = speech.v5 ? u8(0) : "";
  const std::string filter = u16(1) + none + text("t");
  std::vector<Offence> offences{
      {"type 0", u8(0) + u8(0)},
      {"a server's packet", packet(Kind::pingresp, 0, ""), 0x82},
      {"length of five bytes", u8(0x30) + "\xff\xff\xff\xff\x01"},
      {"length longer than need be", u8(0xc0) + u8(0x80) + u8(0)},
      {"too large", u8(0x30) + varint(268'435'455), 0x95},
      {"PINGREQ with flags", packet(Kind::pingreq, 1, "")},
      {"PINGREQ with a body", packet(Kind::pingreq, 0, "x")},
      {"DISCONNECT with flags", packet(Kind::disconnect, 2, "")},
      {"PUBACK with flags", packet(Kind::puback, 2, u16(1))},
      {"PUBREL without flags", packet(Kind::pubrel, 0, u16(1))},
      {"SUBSCRIBE without flags", packet(Kind::subscribe, 0, filter + u8(0))},
      {"UNSUBSCRIBE without flags", packet(Kind::unsubscribe, 0, filter)},
      {"QoS 3", speech.publish({"t", "x", 3, 1})},
      {"QoS 0 with DUP", speech.publish({"t", "x", 0, 0, false, true})},
      {"publish with id 0", speech.publish({"t", "x", 1, 0}), 0x82},
      {"topic is cut short", packet(Kind::publish, 0, u16(9) + "t")},
      {"topic is empty", speech.publish({""}), 0x82},
      {"topic has a wildcard", speech.publish({"t/+"}), 0x90},
      {"topic has a surrogate", speech.publish({kSurrogate})},
      {"topic is overlong UTF-8", speech.publish({"\xc0\xaf"})},
      {"topic has a NUL", speech.publish({kWithNul})},
      {"SUBSCRIBE with id 0", speech.subscribe(0, {{"t", 0}}), 0x82},
      {"SUBSCRIBE to nothing", speech.subscribe(1, {}), 0x82},
      {"SUBSCRIBE with QoS 3", speech.subscribe(1, {{"t", 3}}), 0x82},
      {"SUBSCRIBE with reserved bits", speech.subscribe(1, {{"t", speech.v5 ? 0x40 : 0x04}})},
      {"filter is not UTF-8", speech.subscribe(1, {{kSurrogate, 0}})},
      {"UNSUBSCRIBE from nothing", speech.unsubscribe(1, {}), 0x82},
      {"UNSUBSCRIBE with a NUL", speech.unsubscribe(1, {kWithNul})}};
  const auto with = [&](const std::string& properties, const char* topic = "t") {
    return speech.publish({.topic = topic, .properties = properties});
  };
  if (speech.v5) {
    offences.insert(
        offences.end(),
        {{"no property length", packet(Kind::publish, 0, text("t"))},
         {"unknown property", with(u8(0x7f) + u8(0))},
         {"another packet's property", with(u8(0x11) + u32(1))},
         {"property twice", with(u8(0x01) + u8(0) + u8(0x01) + u8(0)), 0x82},
         {"user property is not UTF-8", with(u8(0x26) + text("a") + text("\xff"))},
         {"content type is not UTF-8", with(u8(0x03) + text("\xff"))},
         {"response topic is not UTF-8", with(u8(0x08) + text("\xff"))},
         {"response topic has a wildcard", with(u8(0x08) + text("r/#")), 0x82},
         {"subscription identifier", with(u8(0x0b) + u8(1)), 0x82},
         {"alias 0", with(u8(0x23) + u16(0)), 0x94},
         {"alias 65", with(u8(0x23) + u16(65)), 0x94},
         {"alias that is not set", with(u8(0x23) + u16(1), ""), 0x82},
         {"subscription identifier 0", speech.subscribe(1, {{"t", 0}}, u8(0x0b) + u8(0)), 0x82},
         {"retain handling 3", speech.subscribe(1, {{"t", 0x30}}), 0x82},
         {"shared and no local", speech.subscribe(1, {{"$share/g/t", 0x04}}), 0x82},
         {"AUTH with flags", u8(0xf1) + u8(0)},
         {"unknown reason in PUBACK", acknowledgement(Kind::puback, 1, 0x01), 0x82},
         {"unknown reason in DISCONNECT", packet(Kind::disconnect, 0, u8(0x03)), 0x82}});
  }
  Peer& bystander = connect("b");
  bystander.subscribe({{"#", 0}});
  for (const Offence& offence : offences) {
    SCOPED_TRACE(offence.what);
    Peer& peer = connect("a");
    peer.send(offence.bytes + speech.publish({"t", "behind it"}));
    peer.expect_closed(offence.reason);
  }
  bystander.expect_open();
}

TEST_F(Three, AnEmptyFilterOrAMisplacedWildcardClosesTheConnection) {
  for (const char* filter : {"", "a/#/b", "#/", "a#", "b+", "+b/c", "a/++", "$share/g/a#"}) {
    SCOPED_TRACE(filter);
    for (const std::string& bytes :
         {speech.subscribe(1, {{"t", 0}, {filter, 0}}), speech.unsubscribe(1, {"t", filter})}) {
      Peer& peer = connect("a");
      peer.send(bytes);
      peer.expect_closed(0);
    }
  }
  // No queue can have that name, and a queue that does not exist fails alone.
  EXPECT_THAT(connect("a").subscribe({{"/", 0}, {"+/+/#", 0}, {"a//+", 0}, {"$queue/c++", 1}}),
              ElementsAre(0, 0, 0, 0x80));
}

TEST_P(Both, PacketsAtEachBoundaryOfTheLengthDecodeHoweverTheyAreSplit) {
  Peer& peer = connect("a");
  peer.subscribe({{"t", 0}});
  for (const std::size_t length : {127, 128, 16'383, 16'384, 2'097'151, 2'097'152}) {
    const std::string payload(length - (speech.v5 ? 4 : 3), 'x');
    const std::string bytes = speech.publish({"t", payload});
    ASSERT_TRUE(bytes.starts_with(u8(0x30) + varint(length)));
    for (std::size_t at = 0; at < 8; ++at) {
      peer.send(bytes.substr(at, 1));
      world.run_for(5ms);
    }
    peer.send(bytes.substr(8));
    EXPECT_TRUE(peer.next(Kind::publish).payload == payload) << length;
  }
}

TEST_P(Both, AMessageOverTheLimitClosesItsConnection) {
  config.limits.max_message_bytes = 1000;
  Peer& peer = connect("a");
  EXPECT_EQ(peer.publish({"t", std::string(1000, 'x'), 1}), speech.v5 ? 0x10 : 0);
  peer.send(speech.publish({"t", std::string(1001, 'x'), 1, 1}));
  peer.expect_closed(0x95);
}

}  // namespace
}  // namespace weir::test
