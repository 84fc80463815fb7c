#include <fmt/core.h>

#include <optional>
#include <stdexcept>
#include <utility>

#include "tests/process/child.h"
#include "tools/bench/peers/brokers.h"
#include "tools/bench/peers/pipe.h"

namespace weir::bench {
namespace {

using namespace std::string_view_literals;

/// As much of MQTT 3.1.1 as one topic at QoS 0 needs.
class MqttLink final : public traffic::Publisher {
 public:
  MqttLink(Environment environment, const std::string& address)
      : pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {
    // A clean session with no keep-alive, under a name that the server chooses.
    send(kConnect, "\0\4MQTT\4\2\0\0"sv, "\0\0"sv);
  }

  void publish(std::string payload) override { send(kPublish, kTopic, payload); }

  void subscribe(Callback ready, Sink sink) {
    ready_ = std::move(ready);
    sink_ = std::move(sink);
    send(kSubscribe, "\0\1"sv, std::string(kTopic) + '\0');
  }

 private:
  static constexpr char kConnect = '\x10';
  static constexpr char kPublish = '\x30';
  static constexpr char kSubscribe = '\x82';
  static constexpr char kSubscribed = '\x90';
  static constexpr std::string_view kTopic = "\0\5bench"sv;

  void send(char type, std::string_view header, std::string_view body) {
    std::string start(1, type);
    std::size_t size = header.size() + body.size();
    for (; size >= 0x80; size >>= 7U) start += static_cast<char>(size | 0x80U);
    start += static_cast<char>(size);
    pipe_.send(start, header, body);
  }

  std::size_t parse(std::string_view input) {
    std::size_t size = 0;
    std::size_t at = 1;
    for (bool more = true; more; ++at) {
      if (at == input.size()) return 0;
      const std::size_t byte = static_cast<unsigned char>(input[at]);
      size |= (byte & 0x7fU) << (7 * (at - 1));
      more = byte >= 0x80;
    }
    if (at + size > input.size()) return 0;
    if (input[0] == kPublish) sink_(input.substr(at, size).substr(kTopic.size()));
    if (input[0] == kSubscribed) ready_();
    return at + size;
  }

  Callback ready_;
  Sink sink_;
  Pipe pipe_;
};

class Mosquitto final : public Relay {
 public:
  Mosquitto() {
    // By default it drops what waits beyond a thousand messages, and delays small packets.
    test::write_file(home_ / "mosquitto.conf",
                     fmt::format("listener {} 127.0.0.1\nallow_anonymous true\n"
                                 "max_queued_messages 0\nset_tcp_nodelay true\n",
                                 port_.number()));
    server_.emplace(test::Words{"/usr/sbin/mosquitto", "-c", home_ / "mosquitto.conf"});
    server_->await(" running");
  }

  traffic::Dial publishers(Environment environment) override {
    return [=, this](const Completion<void>&) {
      return std::make_unique<MqttLink>(environment, port_.address());
    };
  }
  std::unique_ptr<Interface> subscribe(Environment environment, Callback ready,
                                       Sink sink) override {
    auto link = std::make_unique<MqttLink>(environment, port_.address());
    link->subscribe(std::move(ready), std::move(sink));
    return link;
  }

 private:
  test::Scratch home_;
  test::ReservedPort port_;
  std::optional<test::Child> server_;
};

}  // namespace

std::unique_ptr<Relay> start_mosquitto() { return std::make_unique<Mosquitto>(); }

}  // namespace weir::bench
