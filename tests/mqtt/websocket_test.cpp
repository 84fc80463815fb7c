// MQTT over WebSocket, and listeners that share a front end, in a simulated world.

#include "core/frontends/http/websocket.h"

#include <algorithm>

#include "tests/mqtt/rig.h"
#include "tests/mqtt/web_frames.h"

namespace weir::test {
namespace {

using testing::StartsWith;

/// One end of a connection, which keeps all that it hears.
struct Recorder final : Socket::Handler {
  void adopt(std::unique_ptr<Socket> made) {
    socket = std::move(made);
    socket->start(*this);
  }
  void on_bytes(std::string_view bytes) override { received += bytes; }
  void on_drained() override { ++drains; }
  void on_closed(Error /*why*/) override { closed = true; }

  [[nodiscard]] std::vector<web::Frame> frames() const {
    std::string_view rest = std::string_view(received).substr(received.find("\r\n\r\n") + 4);
    std::vector<web::Frame> all;
    while (auto frame = web::take_frame(rest)) all.push_back(std::move(*frame));
    return all;
  }
  [[nodiscard]] Strings payloads(unsigned opcode) const {
    Strings all;
    for (const web::Frame& frame : frames()) {
      if (frame.first == (web::kFinal | opcode)) all.push_back(frame.payload);
    }
    return all;
  }

  std::unique_ptr<Socket> socket;
  std::string received;
  int drains = 0;
  bool closed = false;
};

class WebWorld : public testing::Test {
 protected:
  ~WebWorld() override { world.shut_down(); }

  Recorder& call(const std::string& address, const std::string& bytes) {
    Recorder& client = clients.emplace_back();
    outside.environment().network.connect(address, [&client](Result<std::unique_ptr<Socket>> made) {
      client.adopt(std::move(made.value()));
    });
    EXPECT_TRUE(world.run_until([&client] { return client.socket != nullptr; }));
    send(client, bytes);
    return client;
  }

  void send(Recorder& client, const std::string& bytes) {
    client.socket->write(Bytes(std::string(bytes)));
    world.run_for(100ms);
  }

  sim::World world;
  sim::Host& host = world.add_host("n1");
  sim::Process& inside = host.spawn();
  sim::Process& outside = world.add_host("outside").spawn();
  std::deque<Recorder> clients;
};

/// The socket alone.
class WebSocketFraming : public WebWorld {
 protected:
  Recorder& open(const std::string& bytes = web::upgrade()) { return call("n1:80", bytes); }
  Recorder& server() { return servers.back(); }

  Strings refusals;
  const http::WebSocketPolicy policy{{"mqtt", "mqttv3.1"},
                                     [](const http::Request&, bool) { return std::nullopt; },
                                     [this](const std::string& why) { refusals.push_back(why); }};
  std::deque<Recorder> servers;
  std::unique_ptr<Listener> listener =
      inside.environment()
          .network
          .listen("n1:80",
                  [this](std::unique_ptr<Socket> socket) {
                    servers.emplace_back().adopt(
                        http::accept_websocket(inside.environment(), std::move(socket), policy));
                  })
          .value();
};

TEST_F(WebSocketFraming, TheUpgradeAnswersTheKeyAndChoosesASubprotocol) {
  const std::string response = open(web::upgrade("", "chat, mqttv3.1, mqtt")).received;
  EXPECT_THAT(response, StartsWith("HTTP/1.1 101 "));
  EXPECT_THAT(response, HasSubstr("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  EXPECT_THAT(response, HasSubstr("Sec-WebSocket-Protocol: mqtt\r\n"));
  world.run_for(2 * http::kUpgradeTime);
  EXPECT_FALSE(server().closed);
}

TEST_F(WebSocketFraming, ABadUpgradeIsRefusedWithItsCause) {
  const auto changed = [](const std::string& from, const std::string& to) {
    std::string request = web::upgrade();
    return request.replace(request.find(from), from.size(), to);
  };
  for (const auto& [request, status, cause] :
       std::vector<std::tuple<std::string, std::string, std::string>>{
           {"GET / HTTP/1.1\r\nHost: x\r\n\r\n", "426", "only WebSocket"},
           {changed("GET", "POST"), "400", "is a GET"},
           {changed("Version: 13", "Version: 8"), "426", "version 13"},
           {changed("dGhl", ""), "400", "Sec-WebSocket-Key"},
           {web::upgrade("", "chat"), "400", "must offer mqtt"},
           {web::upgrade("Cookie: " + std::string(9000, 'x') + "\r\n"), "431", "8192 bytes"},
           {Speech().connect({"plain"}), "400", "not HTTP"}}) {
    const std::string response = open(request).received;
    EXPECT_THAT(response, StartsWith("HTTP/1.1 " + status));
    EXPECT_THAT(response, HasSubstr(cause));
    ASSERT_FALSE(refusals.empty());
    EXPECT_THAT(refusals.back(), HasSubstr(cause));
    EXPECT_TRUE(server().closed) << cause;
  }
}

TEST_F(WebSocketFraming, AnUpgradeIsBoundedInTime) {
  const Recorder& client = open("GET / HTTP/1.1\r\n");
  EXPECT_FALSE(server().closed);
  world.run_for(http::kUpgradeTime);
  EXPECT_TRUE(server().closed);
  EXPECT_THAT(client.received, StartsWith("HTTP/1.1 408"));
}

TEST_F(WebSocketFraming, FragmentsAndPingsMayBeSplitAnywhere) {
  const std::string medium(300, 'm');
  const std::string bytes =
      web::upgrade() + web::frame(web::kBinary, "one ") +
      web::frame(web::kFinal | web::kPing, "there?") + web::frame(web::kContinuation, "") +
      web::frame(web::kFinal | web::kPong, "unasked") +
      web::frame(web::kFinal | web::kContinuation, "two ") + web::binary("") + web::binary(medium);
  for (const std::size_t step : {std::size_t{1}, std::size_t{7}, bytes.size()}) {
    Recorder& client = open(bytes.substr(0, step));
    for (std::size_t at = step; at < bytes.size(); at += step) {
      client.socket->write(Bytes(bytes.substr(at, step)));
      world.run_for(10ms);
    }
    world.run_for(1s);
    EXPECT_EQ(server().received, "one two " + medium);
    EXPECT_THAT(client.payloads(web::kPong), ElementsAre("there?"));
  }
}

TEST_F(WebSocketFraming, AHugeFrameIsDeliveredAsItArrives) {
  const std::string start(100'000, 'x');
  open(web::upgrade() + web::frame(web::kFinal | web::kBinary, start, std::size_t{1} << 40U));
  world.run_for(1s);
  EXPECT_EQ(server().received, start);
  EXPECT_FALSE(server().closed);
}

TEST_F(WebSocketFraming, AFrameThatBreaksTheRulesClosesWithItsCode) {
  for (const auto& [bytes, code] : std::vector<std::pair<std::string, std::size_t>>{
           {web::frame(web::kFinal | web::kText, "text"), 1003},
           {u8(web::kFinal | web::kBinary) + u8(1) + "x", 1002},
           {web::frame(web::kFinal | 0x40 | web::kBinary, "x"), 1002},
           {web::frame(web::kFinal | 0x3, "x"), 1002},
           {web::frame(web::kFinal | web::kContinuation, "x"), 1002},
           {web::frame(web::kBinary, "") + web::binary("x"), 1002},
           {web::frame(web::kPing, ""), 1002},
           {web::frame(web::kFinal | web::kPing, std::string(126, 'x')), 1002},
           {web::frame(web::kFinal | web::kClose, u16(1005)), 1002}}) {
    const Recorder& client = open(web::upgrade() + web::binary("a") + bytes + web::binary("b"));
    EXPECT_THAT(client.payloads(web::kClose), ElementsAre(StartsWith(u16(code))));
    EXPECT_EQ(server().received, "a");
    EXPECT_TRUE(server().closed);
  }
}

TEST_F(WebSocketFraming, EitherSideClosesWithACloseFrame) {
  const Recorder& leaver = open(web::upgrade() + web::binary("last") +
                                web::frame(web::kFinal | web::kClose, u16(1001) + "bye"));
  EXPECT_EQ(server().received, "last");
  EXPECT_TRUE(server().closed);
  server().socket.reset();
  const Recorder& stayer = open();
  server().socket.reset();
  world.run_for(1s);
  EXPECT_THAT(leaver.payloads(web::kClose), ElementsAre(u16(1001)));
  EXPECT_THAT(stayer.payloads(web::kClose), ElementsAre(u16(1000)));
  EXPECT_TRUE(stayer.closed);
  EXPECT_THAT(refusals, IsEmpty());
}

TEST_F(WebSocketFraming, BackPressureWorksBothWaysAndPongsDoNotPileUp) {
  Recorder& client = open();
  const std::string large(std::size_t{8} << 20U, 'x');
  server().socket->pause_reading(true);
  send(client, web::binary(large));
  world.run_for(5s);
  EXPECT_THAT(server().received, IsEmpty());
  EXPECT_GT(client.socket->unsent(), 0);
  server().socket->pause_reading(false);
  ASSERT_TRUE(world.run_until([&] { return server().received.size() == large.size(); }));

  client.socket->pause_reading(true);
  server().socket->write(Bytes(std::string(large)));
  world.run_for(5s);
  const std::size_t unsent = server().socket->unsent();
  const int drains = server().drains;
  EXPECT_GT(unsent, 0);
  for (const char* ping : {"1", "2", "3"}) send(client, web::frame(web::kFinal | web::kPing, ping));
  EXPECT_EQ(server().socket->unsent(), unsent);
  client.socket->pause_reading(false);
  ASSERT_TRUE(world.run_until([&] { return server().drains > drains; }));
  world.run_for(5s);
  EXPECT_TRUE(client.payloads(web::kBinary) == Strings{large});
  EXPECT_THAT(client.payloads(web::kPong), ElementsAre("3"));
}

/// A node with listeners of several kinds.
class MqttListeners : public WebWorld {
 protected:
  static constexpr const char* kTcp = "n1:1883";
  static constexpr const char* kLocalWeb = "n1:8083";
  static constexpr const char* kOpenWeb = "n1:8084";
  static constexpr const char* kGuardedWeb = "n1:8085";

  void boot() {
    using weir::mqtt::Scheme;
    config.listen = kTcp;
    config.listen.push_back({kLocalWeb, Scheme::ws});
    config.listen.push_back({.address = kOpenWeb, .scheme = Scheme::ws, .loopback = false});
    config.listen.push_back({.address = kGuardedWeb,
                             .scheme = Scheme::ws,
                             .loopback = false,
                             .admit_anonymous = false});
    auto& made = inside.make<node::Node>(
        inside.environment(), inside.disk(), node::NodeConfig{.listen = "n1:1"}, trace::Tracer(),
        node::Node::Events{nullptr, [](const Error& why) { ADD_FAILURE() << why.message; }});
    auto& server = inside.make<std::unique_ptr<frontends::FrontEnd>>(
        weir::mqtt::make_server(inside.environment(), made, config, trace::Tracer()));
    EXPECT_EQ(server->listen().value(), "n1:1883,ws://n1:8083,ws://n1:8084,ws://n1:8085");
    world.run_for(5s);
  }

  /// All packets that have come, a few seconds from now.
  std::vector<Heard> packets(const Recorder& client) {
    world.run_for(3s);
    std::string bytes;
    for (const std::string& payload : client.payloads(web::kBinary)) bytes += payload;
    std::string_view rest = bytes;
    std::vector<Heard> all;
    while (auto heard = speech.take(rest)) all.push_back(std::move(*heard));
    return all;
  }

  std::string status_for(const char* address, const std::string& origin) {
    return call(address, web::upgrade("Origin: " + origin + "\r\n")).received.substr(9, 3);
  }

  Speech speech{/*v5=*/true};
  weir::mqtt::Config config;
};

TEST_F(MqttListeners, PacketsNeedNotAlignWithFramesAndCrossListeners) {
  boot();
  const std::string packed = speech.connect({"page"}) + speech.subscribe(1, {{"t", 1}});
  Recorder& page = call(
      kLocalWeb, web::upgrade() + web::binary(packed.substr(0, 3)) + web::binary(packed.substr(3)));
  ASSERT_EQ(packets(page).size(), 2);
  const std::string large(70'000, 'x');
  Peer device(world, outside, 1, speech);
  device.send(speech.connect({"device"}));
  device.next(Kind::connack);
  EXPECT_EQ(device.publish({"t", large, 1}), 0);
  const std::vector<Heard> heard = packets(page);
  ASSERT_EQ(heard.size(), 3);
  EXPECT_EQ(heard[2].payload, large);

  device.subscribe({{"back", 1}});
  send(page, web::binary(speech.publish({"back", "from the page", 1, 5})));
  EXPECT_THAT(device.payloads(), ElementsAre("from the page"));
}

TEST_F(MqttListeners, ACloseFrameWithoutDisconnectPublishesTheWill) {
  boot();
  Peer watcher(world, outside, 1, speech);
  watcher.send(speech.connect({"watcher"}));
  watcher.next(Kind::connack);
  watcher.subscribe({{"wills", 1}});
  for (const std::string name : {"polite", "abrupt"}) {
    const Hello hello{.client = name, .will = Note{"wills", name, 1}};
    Recorder& page = call(kLocalWeb, web::upgrade() + web::binary(speech.connect(hello)));
    ASSERT_EQ(packets(page).size(), 1);
    send(page, web::binary(name == "polite" ? packet(Kind::disconnect, 0, "") : "") +
                   web::frame(web::kFinal | web::kClose, ""));
    world.run_for(3s);
    EXPECT_TRUE(page.closed);
  }
  EXPECT_THAT(watcher.payloads(), ElementsAre("abrupt"));
}

TEST_F(MqttListeners, AllShareOneLimitOfConnections) {
  config.limits.max_connections = 1;
  boot();
  call(kTcp, speech.connect({"first"}));
  world.run_for(3s);
  const std::vector<Heard> heard =
      packets(call(kLocalWeb, web::upgrade() + web::binary(speech.connect({"second"}))));
  ASSERT_EQ(heard.size(), 1);
  EXPECT_GE(heard[0].code, 0x80);
}

TEST_F(MqttListeners, WithoutUsersAnotherSitesPageIsRefused) {
  config.origins = {"https://App.example"};
  boot();
  for (const char* origin : {"http://localhost:3000", "http://127.0.0.1", "https://[::1]:8",
                             "http://[::1]", "https://app.example"}) {
    EXPECT_EQ(status_for(kLocalWeb, origin), "101") << origin;
  }
  for (const char* origin :
       {"https://other.example", "null", "http://127.0.0.1.example", "http://localhost.example",
        "http://app.example", "https://app.example:8443", "http://broker.example:8083"}) {
    EXPECT_EQ(status_for(kLocalWeb, origin), "403") << origin;
  }
  EXPECT_EQ(status_for(kOpenWeb, "http://broker.example:3000"), "101");
  EXPECT_EQ(status_for(kOpenWeb, "https://other.example"), "403");
}

TEST_F(MqttListeners, OneThatAdmitsAnonymousClientsDoesNotOpenTheOthers) {
  boot();
  const Recorder& stranger = call(kGuardedWeb, web::upgrade());
  EXPECT_TRUE(stranger.closed);
  EXPECT_THAT(stranger.received, IsEmpty());
}

}  // namespace
}  // namespace weir::test
