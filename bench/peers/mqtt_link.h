#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/peers/brokers.h"
#include "bench/peers/pipe.h"

namespace weir::bench {

/// As much of MQTT 3.1.1 as one topic needs: publishes of QoS 0 or 1, and a subscription of QoS 0.
class MqttLink final : public traffic::Publisher {
 public:
  /// With `settled`, its publishes have QoS 1.
  MqttLink(Environment environment, const std::string& address, Completion<void> settled = nullptr);

  void publish(std::string payload) override;
  void subscribe(Callback ready, Sink sink);

 private:
  void send(char type, std::string_view header, std::string_view body);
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
