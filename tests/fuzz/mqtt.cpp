#include "tests/fuzz/mqtt.h"

#include "core/base/assert.h"
#include "core/frontends/mqtt/packets.h"
#include "core/frontends/mqtt/server.h"
#include "sim/mqtt/line.h"
#include "tests/fuzz/specimen.h"

namespace weir::fuzz {
namespace {

using sim::mqtt::Kind;
using sim::mqtt::Line;
using sim::mqtt::Speech;

/// The first two bits of an input.
constexpr unsigned kLevel5 = 1;
constexpr unsigned kOwnConnect = 2;

}  // namespace

std::vector<std::string> mqtt_seeds() {
  using namespace sim::mqtt;
  std::vector<std::string> seeds;
  const std::string properties = u8(0x02) + u32(9) + u8(0x03) + text("a/b") + u8(0x08) + text("r") +
                                 u8(0x09) + text("c") + u8(0x26) + text("k") + text("v");
  for (const unsigned version : {0U, kLevel5}) {
    const Speech speech{version == kLevel5};
    const std::string subscribe = speech.subscribe(
        1, {{"a/#", 2}, {"$share/g/+", 1}, {"$queue/q", 1}}, u8(0x0b) + varint(300));
    const Hello hello{"x",
                      false,
                      1,
                      u8(0x11) + u32(1) + u8(0x21) + u16(1) + u8(0x27) + u32(99),
                      Note{"a", "will", 1, 0, true, false, properties},
                      "user",
                      "password"};
    seeds.push_back(u8(version + kOwnConnect) + speech.connect(hello) + subscribe);
    seeds.push_back(u8(version) + subscribe +
                    speech.publish({"a", "x", 2, 2, true, false, properties + u8(0x23) + u16(1)}) +
                    speech.publish({"a/b", "y", 1, 3}) + acknowledgement(Kind::pubrel, 2) +
                    acknowledgement(Kind::pubrec, 1) + acknowledgement(Kind::pubcomp, 1) +
                    acknowledgement(Kind::puback, 2) + speech.unsubscribe(4, {"a/#"}) +
                    packet(Kind::pingreq, 0, "") + packet(Kind::disconnect, 0, ""));
  }
  // A bridge that speaks 3.1, and repeats its SUBSCRIBE.
  seeds.push_back(
      u8(kOwnConnect) +
      packet(Kind::connect, 0, text("MQIsdp") + u8(0x83) + u8(0xc0) + u16(1) + text("x")) +
      packet(Kind::subscribe, 0x0a, u16(1) + text("a/+") + u8(1)));
  // More properties than a message has headers, with a name that needs escaping at each end.
  const std::string escaped = u8(0x26) + text("weir-content-type") + text("v");
  std::string many = escaped;
  for (int i = 0; i < 1024; ++i) many += u8(0x26) + text("") + text("");
  seeds.push_back(u8(kLevel5) + Speech{true}.publish(
                                    {"a", "x", 1, 1, false, false, many + properties + escaped}));
  return seeds;
}

void try_mqtt(std::string_view input) {
  if (input.empty()) return;
  const auto mode = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  const bool own_connect = (mode & kOwnConnect) != 0;
  const Speech speech{own_connect ? mqtt::protocol_level(input) == 5 : (mode & kLevel5) != 0};

  Bench bench({});
  const Environment environment = bench.process.environment();
  auto& node = bench.process.make<node::Node>(
      environment, bench.process.disk(), node::NodeConfig{.listen = "n1:1"}, trace::Tracer(),
      node::Node::Events{nullptr, [&bench](const Error& why) { bench.failure = why; }});
  auto& server = *bench.process.make<std::unique_ptr<frontends::FrontEnd>>(
      mqtt::make_server(environment, node, mqtt::Config{"n1:2"}, trace::Tracer()));
  WEIR_ASSERT(server.listen().has_value());

  Kind awaited = Kind::suback;
  const auto on_heard = [&awaited](const sim::mqtt::Heard& heard) {
    if (heard.kind == awaited) awaited = Kind::none;
  };
  const auto answered = [&awaited] { return awaited == Kind::none; };
  const Speech modern{true};
  Line bystander(environment.network, "n1:2", modern, {on_heard, [] {}});
  bystander.send(modern.connect({""}) + modern.subscribe(1, {{"#", 0}}));
  WEIR_ASSERT(bench.world.run_until(answered));

  Line client(environment.network, "n1:2", speech, {[](const sim::mqtt::Heard&) {}, [] {}});
  if (!own_connect)
    client.send(speech.connect({"x", false, 0, sim::mqtt::u8(0x11) + sim::mqtt::u32(1)}));
  // In two parts, so that the second can answer what the first has brought.
  for (const std::string_view part :
       {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    client.send(std::string(part));
    bench.world.run_for(std::chrono::milliseconds(200));
  }
  awaited = Kind::puback;
  bystander.send(modern.publish({"a", "still", 1, 1}));
  WEIR_ASSERT(bench.world.run_until(answered) && !bench.failure);
}

}  // namespace weir::fuzz
