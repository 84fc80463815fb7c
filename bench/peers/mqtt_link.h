#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/peers/brokers.h"
#include "bench/peers/pipe.h"

namespace weir::bench {

/// A clean session of MQTT 3.1.1: publishes of QoS 0 or 1, and a subscription of QoS 0. The topic
/// is `bench` unless one is given.
class MqttLink final : public traffic::Publisher {
 public:
  /// With `settled`, its publishes have QoS 1.
  MqttLink(Environment environment, const std::string& address, Completion<void> settled = nullptr);

  void publish(std::string payload) override { publish_on(kTopic, payload); }
  void publish_on(std::string_view topic, std::string_view payload);
  void subscribe(Callback ready, Sink sink);

 private:
  static constexpr std::string_view kTopic = "bench";

  std::size_t parse(std::string_view input);

  Completion<void> settled_;
  std::uint64_t published_ = 0;
  std::uint64_t acknowledged_ = 0;
  Callback ready_;
  Sink sink_;
  Pipe pipe_;
};

/// Publishers of QoS 1.
traffic::Dial mqtt_publishers(Environment environment, std::string address);

}  // namespace weir::bench
