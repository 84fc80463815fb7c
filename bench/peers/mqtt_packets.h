#pragma once

// The framing of MQTT 3.1.1. It is not the front end's codec, so that a benchmark checks that too.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bench/peers/pipe.h"

namespace weir::bench {

/// A packet's first byte.
enum class MqttType : std::uint8_t {
  connect = 0x10,
  connack = 0x20,
  publish_qos0 = 0x30,
  publish_qos1 = 0x32,
  puback = 0x40,
  subscribe = 0x82,
  suback = 0x90,
  disconnect = 0xe0,
};

struct MqttPacket {
  MqttType type{};
  std::string_view body;
  /// With the fixed header.
  std::size_t size = 0;
};

/// The packet at the front of `input`, if all of it is there.
inline std::optional<MqttPacket> first_packet(std::string_view input) {
  std::size_t size = 0;
  std::size_t at = 1;
  for (bool more = true; more; ++at) {
    if (at >= input.size()) return std::nullopt;
    const std::size_t byte = static_cast<unsigned char>(input[at]);
    size |= (byte & 0x7fU) << (7 * (at - 1));
    more = byte >= 0x80;
  }
  if (at + size > input.size()) return std::nullopt;
  return MqttPacket{static_cast<MqttType>(input[0]), input.substr(at, size), at + size};
}

/// Sends a packet whose body is these strings.
template <class... Parts>
void send_packet(Pipe& pipe, MqttType type, const Parts&... parts) {
  std::string header(1, static_cast<char>(type));
  std::size_t size = (std::size_t{0} + ... + parts.size());
  for (; size >= 0x80; size >>= 7U) header += static_cast<char>(size | 0x80U);
  header += static_cast<char>(size);
  pipe.send(header, parts...);
}

inline std::string two_bytes(std::uint64_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

inline std::string length_prefixed(std::string_view text) {
  return two_bytes(text.size()).append(text);
}

/// The packet identifier of a connection's publish with this number, counted from zero.
inline std::string packet_id(std::uint64_t number) { return two_bytes(number % 0xffff + 1); }

}  // namespace weir::bench
