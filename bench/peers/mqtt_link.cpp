#include "bench/peers/mqtt_link.h"

#include <stdexcept>
#include <utility>

namespace weir::bench {
namespace {

using namespace std::string_view_literals;

constexpr char kMqttConnect = '\x10';
constexpr char kMqttConnected = '\x20';
constexpr char kMqttPublish = '\x30';
constexpr char kMqttPublishQos1 = '\x32';
constexpr char kMqttPublished = '\x40';
constexpr char kMqttSubscribe = '\x82';
constexpr char kMqttSubscribed = '\x90';
constexpr std::string_view kMqttTopic = "\0\5bench"sv;

std::string packet_id(std::uint64_t number) {
  const std::uint64_t id = number % 0xffff + 1;
  return {static_cast<char>(id >> 8U), static_cast<char>(id)};
}

}  // namespace

MqttLink::MqttLink(Environment environment, const std::string& address, Completion<void> settled)
    : settled_(std::move(settled)),
      pipe_(environment, address, [this](std::string_view input) { return parse(input); }) {
  // A clean session with no keep-alive, under a name that the server chooses.
  send(kMqttConnect, "\0\4MQTT\4\2\0\0"sv, "\0\0"sv);
}

void MqttLink::publish(std::string payload) {
  if (!settled_) return send(kMqttPublish, kMqttTopic, payload);
  send(kMqttPublishQos1, std::string(kMqttTopic) + packet_id(published_++), payload);
}

void MqttLink::subscribe(Callback ready, Sink sink) {
  ready_ = std::move(ready);
  sink_ = std::move(sink);
  send(kMqttSubscribe, "\0\1"sv, std::string(kMqttTopic) + '\0');
}

void MqttLink::send(char type, std::string_view header, std::string_view body) {
  std::string start(1, type);
  std::size_t size = header.size() + body.size();
  for (; size >= 0x80; size >>= 7U) start += static_cast<char>(size | 0x80U);
  start += static_cast<char>(size);
  pipe_.send(start, header, body);
}

std::size_t MqttLink::parse(std::string_view input) {
  std::size_t size = 0;
  std::size_t at = 1;
  for (bool more = true; more; ++at) {
    if (at == input.size()) return 0;
    const std::size_t byte = static_cast<unsigned char>(input[at]);
    size |= (byte & 0x7fU) << (7 * (at - 1));
    more = byte >= 0x80;
  }
  if (at + size > input.size()) return 0;
  const std::string_view body = input.substr(at, size);
  if (input[0] == kMqttPublish) sink_(body.substr(kMqttTopic.size()));
  if (input[0] == kMqttSubscribed) ready_();
  if (input[0] == kMqttConnected && body != "\0\0"sv) {
    throw std::runtime_error("a broker has refused a connection");
  }
  if (input[0] == kMqttPublished) {
    if (body != packet_id(acknowledged_++)) throw std::runtime_error("a PUBACK is out of order");
    settled_({});
  }
  return at + size;
}

traffic::Dial mqtt_publishers(Environment environment, std::string address) {
  return [environment, address = std::move(address)](Completion<void> settled) {
    return std::make_unique<MqttLink>(environment, address, std::move(settled));
  };
}

}  // namespace weir::bench
