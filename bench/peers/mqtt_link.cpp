#include "bench/peers/mqtt_link.h"

#include <stdexcept>
#include <utility>

#include "bench/peers/mqtt_packets.h"

namespace weir::bench {

using namespace std::string_view_literals;

MqttLink::MqttLink(Environment environment, const std::string& address, Completion<void> settled)
    : settled_(std::move(settled)),
      pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {
  // A clean session with no keep-alive, under a name that the server chooses.
  send_packet(pipe_, MqttType::connect, "\0\4MQTT\4\2\0\0"sv, length_prefixed(""));
}

void MqttLink::publish_on(std::string_view topic, std::string_view payload) {
  const std::string length = two_bytes(topic.size());
  if (!settled_) return send_packet(pipe_, MqttType::publish_qos0, length, topic, payload);
  send_packet(pipe_, MqttType::publish_qos1, length, topic, packet_id(published_++), payload);
}

void MqttLink::subscribe(Callback ready, Sink sink) {
  ready_ = std::move(ready);
  sink_ = std::move(sink);
  send_packet(pipe_, MqttType::subscribe, packet_id(0), length_prefixed(kTopic), "\0"sv);
}

std::size_t MqttLink::parse(std::string_view input) {
  const std::optional<MqttPacket> packet = first_packet(input);
  if (!packet) return 0;
  const auto [type, body, size] = *packet;
  if (type == MqttType::publish_qos0) sink_(body.substr(2 + kTopic.size()));
  if (type == MqttType::suback) ready_();
  if (type == MqttType::connack && body != "\0\0"sv) {
    throw std::runtime_error("a broker has refused a connection");
  }
  if (type == MqttType::puback) {
    if (body != packet_id(acknowledged_++)) throw std::runtime_error("a PUBACK is out of order");
    settled_({});
  }
  return size;
}

traffic::Dial mqtt_publishers(Environment environment, std::string address) {
  return [environment, address = std::move(address)](Completion<void> settled) {
    return std::make_unique<MqttLink>(environment, address, std::move(settled));
  };
}

traffic::Dial MqttBroker::publishers(Environment environment) {
  return [environment, this](const Completion<void>&) {
    return std::make_unique<MqttLink>(environment, address());
  };
}

std::unique_ptr<Interface> MqttBroker::subscribe(Environment environment, Callback ready,
                                                 Sink sink) {
  auto link = std::make_unique<MqttLink>(environment, address());
  link->subscribe(std::move(ready), std::move(sink));
  return link;
}

}  // namespace weir::bench
