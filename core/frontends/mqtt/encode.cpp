// Writes what the server sends.

#include <algorithm>

#include "core/frontends/mqtt/packets.h"

namespace weir::mqtt {
namespace {

template <class Integer>
void put(std::string& out, Integer value) {
  for (std::size_t left = sizeof value; left > 0; --left) {
    out.push_back(static_cast<char>(static_cast<std::uint32_t>(value) >> (8 * (left - 1))));
  }
}

std::string head_of(auto... fields) {
  std::string head;
  (put(head, fields), ...);
  return head;
}

void put_varint(std::string& out, std::size_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

std::size_t varint_bytes(std::size_t value) {
  std::size_t bytes = 1;
  for (; value >= 0x80; value >>= 7U) ++bytes;
  return bytes;
}

void put_binary(std::string& out, std::string_view bytes) {
  put(out, static_cast<std::uint16_t>(bytes.size()));
  out.append(bytes);
}

void put_property(std::string& out, Property property, auto value) {
  put(out, property);
  if constexpr (std::is_same_v<decltype(value), std::string_view>) {
    put_binary(out, value);
  } else {
    put(out, value);
  }
}

/// Writes the fixed header, unless the packet would be too large.
bool begin_packet(std::string& out, const Dialect& dialect, Type type, unsigned flags,
                  std::size_t length) {
  if (1 + varint_bytes(length) + length > dialect.max_packet_bytes) return false;
  out.push_back(static_cast<char>((static_cast<unsigned>(type) << 4U) | flags));
  put_varint(out, length);
  return true;
}

/// A packet whose properties, if it has any, come between `head` and `tail`.
bool put_packet(std::string& out, const Dialect& dialect, Type type, std::string_view head,
                std::string_view properties, std::string_view tail = {}, unsigned flags = 0) {
  const bool v5 = dialect.version == Version::v5;
  const std::size_t listed = v5 ? varint_bytes(properties.size()) + properties.size() : 0;
  if (!begin_packet(out, dialect, type, flags, head.size() + listed + tail.size())) return false;
  out.append(head);
  if (v5) {
    put_varint(out, properties.size());
    out.append(properties);
  }
  out.append(tail);
  return true;
}

void put_explained(std::string& out, const Dialect& dialect, Type type, std::string_view head,
                   std::string_view why) {
  std::string properties;
  if (!why.empty() && is_text(why)) put_property(properties, Property::reason_string, why);
  if (!put_packet(out, dialect, type, head, properties)) put_packet(out, dialect, type, head, {});
}

/// A native message's headers may hold anything, and what MQTT cannot carry is left out. `seen` has
/// a bit for each property that is written already.
void put_header(std::string& out, const MessageView::Header& header, std::uint32_t& seen) {
  const auto first = [&seen](Property property) {
    const std::uint32_t bit = 1U << static_cast<unsigned>(property);
    return (std::exchange(seen, seen | bit) & bit) == 0;
  };
  const std::string_view name = header.name;
  const std::string_view value = header.value.value_or("");
  if (name == kCorrelationDataHeader && value.size() <= 0xffff &&
      first(Property::correlation_data)) {
    return put_property(out, Property::correlation_data, value);
  }
  const bool escaped = std::ranges::find(kEscapedHeaders, name) != kEscapedHeaders.end();
  if (!(escaped || is_text(name)) || !is_text(value)) return;
  if (name == kPayloadFormatHeader && (value == "0" || value == "1") &&
      first(Property::payload_format)) {
    put_property(out, Property::payload_format, static_cast<std::uint8_t>(value == "1"));
  } else if (name == kContentTypeHeader && first(Property::content_type)) {
    put_property(out, Property::content_type, value);
  } else if (name == kResponseTopicHeader && !value.empty() &&
             value.find_first_of("+#") == std::string_view::npos &&
             first(Property::response_topic)) {
    put_property(out, Property::response_topic, value);
  } else {
    put_property(out, Property::user_property, escaped ? unescaped(name) : name);
    put_binary(out, value);
  }
}

void put_headers(std::string& out, const std::vector<MessageView::Header>& headers) {
  std::uint32_t seen = 0;
  const auto put_one = [&](const MessageView::Header& one) { put_header(out, one, seen); };
  for (const MessageView::Header& header : headers) {
    header.name == kPackedHeader ? unpack_headers(header.value.value_or(""), put_one)
                                 : put_one(header);
  }
}

/// CONNACK and DISCONNECT each have only some of the reason codes.
Reason nearest_reason(Type type, Reason reason) {
  switch (reason) {
    case Reason::server_shutting_down:
    case Reason::session_taken_over:
    case Reason::administrative_action:
      return type == Type::connack ? Reason::server_unavailable : reason;
    // After CONNACK, these come only from a second CONNECT.
    case Reason::unsupported_protocol_version:
    case Reason::client_identifier_not_valid:
    case Reason::bad_authentication_method:
      return type == Type::connack ? reason : Reason::protocol_error;
    case Reason::bad_user_name_or_password:
      return type == Type::connack ? reason : Reason::not_authorized;
    case Reason::server_unavailable:
      return type == Type::connack ? reason : Reason::server_busy;
    default:
      return reason;
  }
}

std::optional<std::uint8_t> return_code_of(Reason reason) {
  switch (reason) {
    case Reason::unsupported_protocol_version:
      return 1;
    case Reason::client_identifier_not_valid:
      return 2;
    case Reason::server_unavailable:
    case Reason::server_busy:
    case Reason::quota_exceeded:
      return 3;
    case Reason::bad_user_name_or_password:
      return 4;
    case Reason::not_authorized:
      return 5;
    default:
      return std::nullopt;
  }
}

}  // namespace

bool write_welcome(std::string& out, const Dialect& dialect, const Welcome& welcome) {
  const std::string head =
      head_of(static_cast<std::uint8_t>(welcome.resumed && !dialect.v31), Reason::success);
  std::string properties;
  put_property(properties, Property::receive_maximum, welcome.receive_maximum);
  put_property(properties, Property::topic_alias_maximum, welcome.topic_aliases);
  put_property(properties, Property::maximum_packet_size, welcome.max_packet_bytes);
  if (!welcome.assigned_client.empty()) {
    put_property(properties, Property::assigned_client_identifier, welcome.assigned_client);
  }
  return put_packet(out, dialect, Type::connack, head, properties);
}

bool write_publish(std::string& out, const Dialect& dialect, const Outgoing& publish) {
  std::string head;
  put_binary(head, publish.message.topic);
  if (publish.qos != Qos::at_most_once) put(head, publish.id);
  std::string properties;
  if (dialect.version == Version::v5) {
    if (publish.expiry_seconds) {
      put_property(properties, Property::message_expiry, *publish.expiry_seconds);
    }
    for (const std::uint32_t identifier : publish.identifiers) {
      put(properties, Property::subscription_identifier);
      put_varint(properties, identifier);
    }
    put_headers(properties, publish.message.headers);
  }
  const unsigned flags = (publish.duplicate ? 8U : 0U) |
                         (static_cast<unsigned>(publish.qos) << 1U) | (publish.retain ? 1U : 0U);
  return put_packet(out, dialect, Type::publish, head, properties,
                    publish.message.payload.value_or(""), flags);
}

bool write_codes(std::string& out, const Dialect& dialect, Type type, PacketId id,
                 std::string_view codes) {
  const std::string head = head_of(id);
  if (dialect.version == Version::v5) return put_packet(out, dialect, type, head, {}, codes);
  std::string plain(type == Type::suback ? codes : "");
  std::ranges::replace_if(
      plain, [](char code) { return is_failure(static_cast<Reason>(code)); },
      static_cast<char>(Reason::unspecified_error));
  return put_packet(out, dialect, type, head, {}, plain);
}

void write_ack(std::string& out, const Dialect& dialect, const Ack& ack, std::string_view why) {
  if (dialect.version != Version::v5 || ack.reason == Reason::success) {
    if (begin_packet(out, dialect, ack.type, ack.type == Type::pubrel ? 2 : 0, 2)) put(out, ack.id);
    return;
  }
  put_explained(out, dialect, ack.type, head_of(ack.id, ack.reason), dialect.explains ? why : "");
}

void write_ping_response(std::string& out) { begin_packet(out, {}, Type::pingresp, 0, 0); }

void write_refusal(std::string& out, const Dialect& dialect, Type type, const Refusal& refusal) {
  constexpr std::uint8_t kNoSession = 0;
  const Reason reason = nearest_reason(type, refusal.reason);
  if (dialect.version == Version::v5) {
    const std::string head = type == Type::connack ? head_of(kNoSession, reason) : head_of(reason);
    put_explained(out, dialect, type, head, refusal.why);
  } else if (const auto code = return_code_of(reason); code && type == Type::connack) {
    put_packet(out, dialect, type, head_of(kNoSession, *code), {});
  }
}

}  // namespace weir::mqtt
