#include "sim/mqtt/packets.h"

#include <array>
#include <stdexcept>

namespace weir::sim::mqtt {
namespace {

void demand(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(std::string("An MQTT server sent ") + otherwise + ".");
}

std::string_view cut(std::string_view& from, std::size_t size) {
  demand(size <= from.size(), "a packet that ends within a field");
  return std::exchange(from, from.substr(size)).substr(0, size);
}

unsigned cut_u8(std::string_view& from) { return static_cast<std::uint8_t>(cut(from, 1)[0]); }

std::uint16_t cut_u16(std::string_view& from) {
  const unsigned high = cut_u8(from);
  return static_cast<std::uint16_t>(high * 256 + cut_u8(from));
}

/// Nothing if the number is incomplete.
std::optional<std::size_t> cut_varint(std::string_view& from) {
  std::size_t value = 0;
  for (std::size_t scale = 1; !from.empty(); scale *= 128) {
    const unsigned byte = cut_u8(from);
    demand(byte != 0 || scale == 1, "a length in more bytes than it needs");
    value += byte % 128 * scale;
    if (byte < 128) return value;
  }
  return std::nullopt;
}

}  // namespace

std::string_view to_string(Kind kind) {
  constexpr std::array<std::string_view, 15> kNames{
      "nothing",     "CONNECT",  "CONNACK", "PUBLISH",   "PUBACK",
      "PUBREC",      "PUBREL",   "PUBCOMP", "SUBSCRIBE", "SUBACK",
      "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP",  "DISCONNECT"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string u8(std::size_t value) { return {static_cast<char>(value % 256)}; }
std::string u16(std::size_t value) { return u8(value / 256) + u8(value); }
std::string u32(std::size_t value) { return u16(value / 65'536) + u16(value); }

std::string varint(std::size_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += u8(value % 128 + 128);
  return bytes + u8(value);
}

std::string text(std::string_view bytes) { return u16(bytes.size()).append(bytes); }

std::string packet(Kind kind, unsigned flags, std::string_view body) {
  return (u8(static_cast<unsigned>(kind) * 16 + flags) + varint(body.size())).append(body);
}

std::string acknowledgement(Kind kind, std::uint16_t id, unsigned code) {
  return packet(kind, kind == Kind::pubrel ? 2 : 0, code == 0 ? u16(id) : u16(id) + u8(code));
}

std::optional<std::uint32_t> expiry_in(std::string_view properties) {
  while (!properties.empty()) {
    const unsigned property = cut_u8(properties);
    if (property == 0x02) {
      const std::uint32_t high = cut_u16(properties);
      return high * 65'536 + cut_u16(properties);
    }
    if (property == 0x01 || property == 0x23) {
      cut(properties, property == 0x01 ? 1 : 2);
    } else if (property == 0x0b) {
      cut_varint(properties);
    } else {
      // A user's property is two strings, and any other is one.
      if (property == 0x26) cut(properties, cut_u16(properties));
      cut(properties, cut_u16(properties));
    }
  }
  return std::nullopt;
}

std::string Speech::listed(std::string_view properties) const {
  return v5 ? varint(properties.size()).append(properties) : std::string();
}

std::string Speech::connect(const Hello& hello) const {
  unsigned flags = (hello.clean ? 2U : 0U) + (hello.password ? 64U : 0U) + (hello.user ? 128U : 0U);
  std::string payload = text(hello.client);
  if (const std::optional<Note>& will = hello.will) {
    flags += 4 + will->qos * 8 + (will->retain ? 32U : 0U);
    payload += listed(will->properties) + text(will->topic) + text(will->payload);
  }
  if (hello.user) payload += text(*hello.user);
  if (hello.password) payload += text(*hello.password);
  return packet(Kind::connect, 0,
                text("MQTT") + u8(v5 ? 5 : 4) + u8(flags) + u16(hello.keep_alive) +
                    listed(hello.properties) + payload);
}

std::string Speech::publish(const Note& note) const {
  return packet(Kind::publish, (note.duplicate ? 8U : 0U) + note.qos * 2 + (note.retain ? 1U : 0U),
                text(note.topic) + (note.qos > 0 ? u16(note.id) : "") + listed(note.properties) +
                    note.payload);
}

std::string Speech::subscribe(std::uint16_t id, const std::vector<Wish>& wishes,
                              std::string_view properties) const {
  std::string body = u16(id) + listed(properties);
  for (const auto& [filter, options] : wishes) body += text(filter) + u8(options);
  return packet(Kind::subscribe, 2, body);
}

std::string Speech::unsubscribe(std::uint16_t id, const std::vector<std::string>& filters) const {
  std::string body = u16(id) + listed({});
  for (const std::string& filter : filters) body += text(filter);
  return packet(Kind::unsubscribe, 2, body);
}

std::optional<Heard> Speech::take(std::string_view& input) const {
  if (input.empty()) return std::nullopt;
  std::string_view rest = input;
  const unsigned first = cut_u8(rest);
  const std::optional<std::size_t> length = cut_varint(rest);
  if (!length || *length > rest.size()) return std::nullopt;
  std::string_view body = cut(rest, *length);
  input = rest;

  Heard heard;
  const Kind kind = heard.kind = static_cast<Kind>(first / 16);
  const auto cut_properties = [&] {
    if (v5) heard.properties = cut(body, cut_varint(body).value());
  };
  demand(kind == Kind::publish || first % 16 == (kind == Kind::pubrel ? 2 : 0), "reserved flags");
  if (kind == Kind::publish) {
    heard.qos = first / 2 % 4;
    heard.retain = first % 2 == 1;
    heard.duplicate = first / 8 % 2 == 1;
    heard.topic = cut(body, cut_u16(body));
    if (heard.qos > 0) heard.id = cut_u16(body);
    demand(heard.qos == 0 ? !heard.duplicate : heard.qos < 3 && heard.id != 0, "a bad PUBLISH");
    cut_properties();
    heard.payload = cut(body, body.size());
  } else if (kind == Kind::connack) {
    const unsigned flags = cut_u8(body);
    heard.present = flags == 1;
    heard.code = cut_u8(body);
    demand(flags <= (heard.code == 0 ? 1U : 0U), "a CONNACK with wrong flags");
    cut_properties();
  } else if (kind == Kind::suback || kind == Kind::unsuback) {
    heard.id = cut_u16(body);
    cut_properties();
    while (!body.empty()) heard.codes.push_back(cut_u8(body));
  } else if (kind != Kind::pingresp) {
    const bool acknowledges = kind >= Kind::puback && kind <= Kind::pubcomp;
    demand(acknowledges || (v5 && kind == Kind::disconnect), "a packet that only a client may");
    if (acknowledges) heard.id = cut_u16(body);
    if (v5 && !body.empty()) heard.code = cut_u8(body);
    if (!body.empty()) cut_properties();
  }
  demand(body.empty(), "a packet that goes on after its last field");
  return heard;
}

}  // namespace weir::sim::mqtt
