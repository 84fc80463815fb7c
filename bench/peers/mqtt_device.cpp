#include "bench/peers/mqtt_device.h"

#include <fmt/core.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include "bench/peers/mqtt_packets.h"

namespace weir::bench {

using namespace std::string_view_literals;

std::string device_topic(std::uint64_t device) { return "fleet/" + std::to_string(device); }

void write_label(std::string& payload, const traffic::Label& label) {
  std::memcpy(payload.data(), &label, sizeof label);
}

MqttDevice::MqttDevice(Environment environment, const std::string& address, const Options& options,
                       Admission expected, Callback admitted)
    : number_(options.number),
      topic_(length_prefixed(device_topic(number_))),
      payload_(options.size, traffic::kFiller),
      expected_(expected),
      admitted_(std::move(admitted)),
      pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {
  // Neither the flag for a clean session nor a keep-alive.
  const std::string_view flags = options.login ? "\xc0\0\0"sv : "\0\0\0"sv;
  std::string names = length_prefixed(fmt::format("device-{}", number_));
  if (options.login) {
    names += length_prefixed(options.login->user) + length_prefixed(options.login->password);
  }
  send_packet(pipe_, MqttType::connect, "\0\4MQTT\4"sv, flags, names);
  if (expected == Admission::refused) pipe_.expect_close([] {});
}

void MqttDevice::subscribe(Callback granted) {
  granted_ = std::move(granted);
  send_packet(pipe_, MqttType::subscribe, packet_id(0), topic_, "\1"sv);
}

void MqttDevice::drain(std::uint64_t waiting, Callback done) {
  last_ = waiting;
  drained_ = std::move(done);
  write_label(payload_, {number_, waiting});
  send_packet(pipe_, MqttType::publish_qos1, topic_, packet_id(1), payload_);
}

void MqttDevice::leave(Callback closed) {
  pipe_.expect_close(std::move(closed));
  send_packet(pipe_, MqttType::disconnect);
}

std::size_t MqttDevice::parse(std::string_view input) {
  const std::optional<MqttPacket> packet = first_packet(input);
  if (!packet) return 0;
  if (packet->type == MqttType::publish_qos1) {
    receive(packet->body);
  } else if (packet->type == MqttType::connack) {
    admit(packet->body);
  } else if (packet->type == MqttType::suback && packet->body == packet_id(0) + '\1') {
    granted_();
  } else if (packet->type != MqttType::puback) {
    // That includes a refused subscription, and a message that is marked as sent before.
    throw std::runtime_error(
        fmt::format("device {} got an unexpected packet that starts with {:#x}", number_,
                    static_cast<unsigned>(packet->type)));
  }
  return packet->size;
}

void MqttDevice::admit(std::string_view connack) {
  const int present = static_cast<unsigned char>(connack.at(0));
  const int code = static_cast<unsigned char>(connack.at(1));
  const Admission accepted = present == 0 ? Admission::new_session : Admission::resumed_session;
  if ((code == 0 ? accepted : Admission::refused) != expected_) {
    throw std::runtime_error(
        fmt::format("device {} got an unexpected CONNACK, with code {} and session present {}",
                    number_, code, present));
  }
  admitted_();
}

void MqttDevice::receive(std::string_view publish) {
  constexpr std::size_t kIdBytes = 2;
  write_label(payload_, {number_, received_});
  if (!last_ || received_ > *last_ ||
      publish.size() != topic_.size() + kIdBytes + payload_.size() ||
      !publish.starts_with(topic_) || !publish.ends_with(payload_)) {
    throw std::runtime_error(fmt::format(
        "message {} of device {} is wrong, missing or one too many", received_, number_));
  }
  send_packet(pipe_, MqttType::puback, publish.substr(topic_.size(), kIdBytes));
  if (received_++ == *last_) drained_();
}

}  // namespace weir::bench
