#pragma once

// A client's side of MQTT, for simulated devices and for tests. It shares no code with the
// server's.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weir::sim::mqtt {

enum class Kind : std::uint8_t {
  none,
  connect,
  connack,
  publish,
  puback,
  pubrec,
  pubrel,
  pubcomp,
  subscribe,
  suback,
  unsubscribe,
  unsuback,
  pingreq,
  pingresp,
  disconnect,
};

std::string_view to_string(Kind kind);

// The protocol's kinds of field.
std::string u8(std::size_t value);
std::string u16(std::size_t value);
std::string u32(std::size_t value);
std::string varint(std::size_t value);
std::string text(std::string_view bytes);
std::string packet(Kind kind, unsigned flags, std::string_view body);

/// A message, in either direction. Properties are as they are encoded.
struct Note {
  std::string topic;
  std::string payload{};
  unsigned qos = 0;
  std::uint16_t id = 0;
  bool retain = false;
  bool duplicate = false;
  std::string properties{};
};

struct Hello {
  std::string client;
  bool clean = true;
  std::uint16_t keep_alive = 0;
  std::string properties{};
  std::optional<Note> will{};
  std::optional<std::string> user{};
  std::optional<std::string> password{};
};

/// A filter and its byte of options.
using Wish = std::pair<std::string, unsigned>;

/// What a server has sent.
struct Heard : Note {
  Kind kind = Kind::none;
  /// The return code or the reason code.
  unsigned code = 0;
  bool present = false;
  /// The reason codes of a SUBACK or an UNSUBACK.
  std::vector<unsigned> codes{};
};

/// Writes and reads the packets of one version. 3.1.1 leaves properties out.
struct Speech {
  bool v5 = false;

  [[nodiscard]] std::string connect(const Hello& hello) const;
  [[nodiscard]] std::string publish(const Note& note) const;
  [[nodiscard]] std::string subscribe(std::uint16_t id, const std::vector<Wish>& wishes,
                                      std::string_view properties = {}) const;
  [[nodiscard]] std::string unsubscribe(std::uint16_t id,
                                        const std::vector<std::string>& filters) const;
  /// Removes the first packet, if it is whole. Throws for a packet that no server may send.
  std::optional<Heard> take(std::string_view& input) const;

 private:
  [[nodiscard]] std::string listed(std::string_view properties) const;
};

/// The message expiry interval among the properties of a PUBLISH, in seconds.
std::optional<std::uint32_t> expiry_in(std::string_view properties);

/// PUBACK, PUBREC, PUBREL or PUBCOMP. Only 5.0 has a code other than zero.
std::string acknowledgement(Kind kind, std::uint16_t id, unsigned code = 0);

}  // namespace weir::sim::mqtt
