#include <fmt/core.h>

#include <optional>
#include <utility>

#include "bench/peers/brokers.h"
#include "bench/peers/mqtt_link.h"
#include "tests/process/child.h"

namespace weir::bench {
namespace {

class Mosquitto final : public Relay {
 public:
  Mosquitto(std::optional<std::uint16_t> port, bool no_delay)
      : number_(port.value_or(port_.number())) {
    // By default it drops what waits beyond a thousand messages.
    test::write_file(home_ / "mosquitto.conf",
                     fmt::format("listener {} 127.0.0.1\nallow_anonymous true\n"
                                 "max_queued_messages 0\nset_tcp_nodelay {}\n",
                                 number_, no_delay));
    server_.emplace(test::Words{"/usr/sbin/mosquitto", "-c", home_ / "mosquitto.conf"});
    server_->await(" running");
  }

  traffic::Dial publishers(Environment environment) override {
    return [=, this](const Completion<void>&) {
      return std::make_unique<MqttLink>(environment, address());
    };
  }
  std::unique_ptr<Interface> subscribe(Environment environment, Callback ready,
                                       Sink sink) override {
    auto link = std::make_unique<MqttLink>(environment, address());
    link->subscribe(std::move(ready), std::move(sink));
    return link;
  }

 private:
  [[nodiscard]] std::string address() const { return fmt::format("127.0.0.1:{}", number_); }

  test::Scratch home_;
  test::ReservedPort port_;
  std::uint16_t number_;
  std::optional<test::Child> server_;
};

}  // namespace

std::unique_ptr<Relay> start_mosquitto(std::optional<std::uint16_t> port, bool no_delay) {
  return std::make_unique<Mosquitto>(port, no_delay);
}

}  // namespace weir::bench
