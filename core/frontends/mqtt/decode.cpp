// Reads what clients send, and trusts none of it.

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "core/frontends/mqtt/packets.h"
#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

constexpr std::size_t kMaxFiltersInAPacket = 4096;
constexpr std::uint8_t kLevel31 = 3;

/// Mosquitto's bridges set the top bit of the levels of 3.1 and 3.1.1.
std::uint8_t without_bridge_mark(std::uint8_t level) {
  return level == 0x83 || level == 0x84 ? static_cast<std::uint8_t>(level & 0x7fU) : level;
}

/// Takes fields from the front of a packet. After its first failure it gives zeros.
class Fields {
 public:
  Fields(std::string_view bytes, std::optional<Refusal>& failure)
      : rest_(bytes), failure_(failure) {}

  void require(bool holds, Reason reason, const char* otherwise) {
    if (!holds && !failure_) failure_ = {reason, otherwise};
  }
  void well_formed(bool holds, const char* otherwise) {
    require(holds, Reason::malformed_packet, otherwise);
  }
  void allowed(bool holds, const char* otherwise) {
    require(holds, Reason::protocol_error, otherwise);
  }

  [[nodiscard]] bool more() const { return !rest_.empty() && !failure_; }

  std::string_view take(std::size_t size) {
    well_formed(size <= rest_.size(), "the packet ends within a field");
    if (failure_) return {};
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  std::string_view rest() { return take(rest_.size()); }

  template <class Integer>
  Integer number() {
    std::uint32_t value = 0;
    for (const char byte : take(sizeof(Integer))) {
      value = (value << 8U) | static_cast<std::uint8_t>(byte);
    }
    return static_cast<Integer>(value);
  }
  std::uint8_t byte() { return number<std::uint8_t>(); }
  std::string_view binary() { return take(number<std::uint16_t>()); }

  std::string_view text() {
    const std::string_view found = binary();
    well_formed(is_text(found), "a string is not UTF-8, or holds a NUL character");
    return found;
  }

  std::uint32_t varint() {
    std::uint32_t value = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
      const std::uint8_t next = byte();
      value |= (next & 0x7fU) << shift;
      if (next >= 0x80) continue;
      well_formed(next != 0 || shift == 0, "a variable integer is longer than it need be");
      return value;
    }
    well_formed(false, "a variable integer has more than four bytes");
    return 0;
  }

  PacketId id() {
    const auto found = number<PacketId>();
    allowed(found != 0, "a packet identifier is zero");
    return found;
  }

  bool flag() {
    const std::uint8_t value = byte();
    allowed(value <= 1, "a property that is 0 or 1 has another value");
    return value == 1;
  }

  MessageView::Header user_property() {
    const std::string_view name = text();
    const auto escaped = std::ranges::find(kEscapedHeaders, name, unescaped);
    return {escaped == kEscapedHeaders.end() ? name : *escaped, text()};
  }

  /// Calls `read(property, fields)` for each property; `read` consumes the value or rejects the
  /// property. User properties go to `headers`, unless that is null.
  void properties(Version version, std::vector<MessageView::Header>* headers, auto read) {
    if (version != Version::v5) return;
    std::uint64_t seen = 0;
    // The list from the property on that becomes the last header that a message can have.
    std::string_view last;
    for (Fields list(take(varint()), failure_); list.more();) {
      if (headers != nullptr && headers->size() < routing::kMaxHeaders) last = list.rest_;
      const std::uint8_t code = list.byte();
      if (static_cast<Property>(code) == Property::user_property) {
        const MessageView::Header header = list.user_property();
        // One over the limit is enough to have the rest packed.
        if (headers != nullptr && headers->size() <= routing::kMaxHeaders) {
          headers->push_back(header);
        }
        continue;
      }
      well_formed(read(static_cast<Property>(code), list), "a property does not belong here");
      const std::uint64_t bit = std::uint64_t{1} << (code % 64U);
      allowed((std::exchange(seen, seen | bit) & bit) == 0, "a property is given twice");
    }
    if (headers != nullptr && headers->size() > routing::kMaxHeaders) {
      headers->resize(routing::kMaxHeaders);
      headers->back() = {kPackedHeader, last};
    }
  }

 private:
  std::string_view rest_;
  std::optional<Refusal>& failure_;
};

bool has_wildcard(std::string_view topic) {
  return std::ranges::any_of(topic, [](char c) { return c == '+' || c == '#'; });
}

std::string_view read_topic(Fields& fields) {
  const std::string_view topic = fields.text();
  fields.require(!has_wildcard(topic), Reason::topic_name_invalid,
                 "the topic holds a wildcard; + and # belong in filters");
  return topic;
}

/// Whether the standards' grammar allows `filter`, whatever this server's limits are.
bool is_grammatical(std::string_view filter) {
  if (filter.empty()) return false;
  while (true) {
    const std::size_t end = filter.find('/');
    const std::string_view level = filter.substr(0, end);
    if (level.size() > 1 && has_wildcard(level)) return false;
    if (end == std::string_view::npos) return true;
    if (level == "#") return false;
    filter.remove_prefix(end + 1);
  }
}

/// Before 5.0, a filter against the grammar is a violation. 5.0 has a code for that one filter.
std::string_view read_filter(Fields& fields, Version version) {
  const std::string_view filter = fields.text();
  // A queue's name is no filter, and one that does not exist fails alone.
  fields.allowed(
      version == Version::v5 || filter.starts_with(wire::kQueuePrefix) || is_grammatical(filter),
      "a filter is empty, or has a wildcard in the wrong place");
  return filter;
}

bool read_message_property(Property property, Fields& fields, wire::Publication& publication) {
  auto& headers = publication.message.headers;
  if (property == Property::payload_format) {
    headers.push_back({kPayloadFormatHeader, fields.flag() ? "1" : "0"});
  } else if (property == Property::message_expiry) {
    publication.expiry_seconds = fields.number<std::uint32_t>();
  } else if (property == Property::content_type) {
    headers.push_back({kContentTypeHeader, fields.text()});
  } else if (property == Property::response_topic) {
    const std::string_view topic = fields.text();
    fields.allowed(!topic.empty() && !has_wildcard(topic),
                   "a response topic is empty, or holds a wildcard");
    headers.push_back({kResponseTopicHeader, topic});
  } else if (property == Property::correlation_data) {
    headers.push_back({kCorrelationDataHeader, fields.binary()});
  } else {
    return false;
  }
  return true;
}

bool read_connect_property(Property property, Fields& fields, Connect& connect) {
  if (property == Property::session_expiry) {
    connect.expiry_seconds = fields.number<std::uint32_t>();
  } else if (property == Property::receive_maximum) {
    connect.receive_maximum = fields.number<std::uint16_t>();
    fields.allowed(connect.receive_maximum != 0, "the receive maximum is zero");
  } else if (property == Property::maximum_packet_size) {
    connect.dialect.max_packet_bytes = std::min(fields.number<std::uint32_t>(), kLargestPacket);
    fields.allowed(connect.dialect.max_packet_bytes != 0, "the maximum packet size is zero");
  } else if (property == Property::topic_alias_maximum) {
    fields.number<std::uint16_t>();
  } else if (property == Property::request_response_information) {
    fields.flag();
  } else if (property == Property::request_problem_information) {
    connect.dialect.explains = fields.flag();
  } else if (property == Property::authentication_method ||
             property == Property::authentication_data) {
    fields.require(false, Reason::bad_authentication_method,
                   "there is no enhanced authentication; give a password or a certificate");
  } else {
    return false;
  }
  return true;
}

void read_will(Fields& fields, Connect& connect, wire::Publication& will) {
  fields.properties(connect.dialect.version, &will.message.headers,
                    [&](Property property, Fields& list) {
                      if (property != Property::will_delay) {
                        return read_message_property(property, list, will);
                      }
                      connect.will_delay_seconds = list.number<std::uint32_t>();
                      return true;
                    });
  will.message.topic = read_topic(fields);
  will.message.payload = fields.binary();
}

Connect read_connect(Fields& fields) {
  Connect connect;
  const std::string_view name = fields.binary();
  const std::uint8_t marked = fields.byte();
  const std::uint8_t level = without_bridge_mark(marked);
  const bool v31 = name == "MQIsdp" && level == kLevel31;
  const Version version = v31 ? Version::v3 : static_cast<Version>(level);
  fields.require(v31 || (name == "MQTT" && (version == Version::v3 || version == Version::v5)),
                 Reason::unsupported_protocol_version,
                 "this server speaks MQTT 3.1, 3.1.1 and 5.0");
  connect.dialect.version = version;
  connect.dialect.v31 = v31;
  connect.bridge = marked != level;
  const std::uint8_t flags = fields.byte();
  const auto has = [flags](unsigned bits) { return (flags & bits) != 0; };
  const auto will_qos = static_cast<Qos>((flags >> 3U) & 3U);
  fields.well_formed(v31 || !has(0x01), "the reserved flag is set");
  fields.well_formed(has(0x04) ? will_qos <= Qos::exactly_once : v31 || !has(0x38),
                     "the will's flags are not valid");
  fields.well_formed(version == Version::v5 || has(0x80) || !has(0x40),
                     "a password is given, but no user");
  connect.clean = has(0x02);
  connect.keep_alive_seconds = fields.number<std::uint16_t>();
  if (version == Version::v3 && !connect.clean) connect.expiry_seconds = wire::kForever;
  fields.properties(version, nullptr, [&connect](Property property, Fields& list) {
    return read_connect_property(property, list, connect);
  });
  connect.client = fields.text();
  fields.require(!v31 || !connect.client.empty(), Reason::client_identifier_not_valid,
                 "MQTT 3.1 needs a client id");
  if (has(0x04)) {
    connect.will = {{}, will_qos, has(0x20)};
    read_will(fields, connect, *connect.will);
  }
  // 3.1 lets the packet end before a user or a password that its flags announce.
  if (has(0x80) && (!v31 || fields.more())) connect.user = fields.text();
  if (has(0x40) && (!v31 || fields.more())) connect.password = fields.binary();
  return connect;
}

Publish read_publish(Fields& fields, std::uint8_t flags, Version version) {
  Publish publish;
  wire::Publication& publication = publish.publication;
  publication.qos = static_cast<Qos>((flags >> 1U) & 3U);
  publication.retain = (flags & 0x01U) != 0;
  publish.duplicate = (flags & 0x08U) != 0;
  fields.well_formed(publication.qos <= Qos::exactly_once, "the QoS is 3");
  fields.well_formed(publication.qos != Qos::at_most_once || !publish.duplicate,
                     "a publish of QoS 0 is marked as a duplicate");
  publication.message.topic = read_topic(fields);
  if (publication.qos != Qos::at_most_once) publish.id = fields.id();
  fields.properties(version, &publication.message.headers, [&](Property property, Fields& list) {
    list.allowed(property != Property::subscription_identifier,
                 "a client's publish has a subscription identifier");
    if (property != Property::topic_alias)
      return read_message_property(property, list, publication);
    publish.alias = list.number<std::uint16_t>();
    return true;
  });
  fields.allowed(!publication.message.topic.empty() || publish.alias, "the topic is empty");
  publication.message.payload = fields.rest();
  return publish;
}

/// The optional end of an acknowledgement or a DISCONNECT: a reason, and then properties. `read`
/// gets the properties other than the reason's text.
Reason read_reason(Fields& fields, Version version, std::initializer_list<std::uint8_t> known,
                   auto read) {
  if (version != Version::v5 || !fields.more()) return Reason::success;
  const std::uint8_t code = fields.byte();
  fields.allowed(std::ranges::find(known, code) != known.end(),
                 "the reason code is not one of this packet's");
  if (fields.more()) {
    fields.properties(version, nullptr, [&read](Property property, Fields& list) {
      if (property == Property::reason_string) list.text();
      return property == Property::reason_string || read(property, list);
    });
  }
  return static_cast<Reason>(code);
}

bool no_property(Property /*property*/, Fields& /*list*/) { return false; }

Ack read_ack(Fields& fields, Type type, Version version) {
  const PacketId id = fields.id();
  if (type == Type::pubrel || type == Type::pubcomp)
    return {type, id, read_reason(fields, version, {0x00, 0x92}, no_property)};
  return {type, id,
          read_reason(fields, version, {0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99},
                      no_property)};
}

void check_filter_count(Fields& fields, std::size_t count) {
  fields.allowed(count > 0, "the packet has no filter");
  fields.require(count <= kMaxFiltersInAPacket, Reason::quota_exceeded,
                 "the packet is over the limit of 4096 filters");
}

Subscribe read_subscribe(Fields& fields, Version version) {
  Subscribe subscribe{fields.id()};
  std::uint32_t identifier = 0;
  fields.properties(version, nullptr, [&identifier](Property property, Fields& list) {
    if (property != Property::subscription_identifier) return false;
    identifier = list.varint();
    list.allowed(identifier != 0, "the subscription identifier is zero");
    return true;
  });
  while (fields.more() && subscribe.entries.size() <= kMaxFiltersInAPacket) {
    const std::string_view filter = read_filter(fields, version);
    const std::uint8_t options = fields.byte();
    const Subscribe::Entry entry{filter,
                                 {static_cast<Qos>(options & 3U), (options & 0x04U) != 0,
                                  (options & 0x08U) != 0, identifier},
                                 static_cast<wire::SendRetained>((options >> 4U) & 3U)};
    fields.well_formed((options & (version == Version::v5 ? 0xc0U : 0xfcU)) == 0,
                       "a subscription's reserved bits are set");
    fields.allowed(
        entry.terms.qos <= Qos::exactly_once && entry.retained <= wire::SendRetained::never,
        "a subscription's QoS or retain handling is 3");
    fields.allowed(!entry.terms.no_local || !filter.starts_with(wire::kSharePrefix),
                   "a shared subscription asks for no local messages");
    subscribe.entries.push_back(entry);
  }
  check_filter_count(fields, subscribe.entries.size());
  return subscribe;
}

Unsubscribe read_unsubscribe(Fields& fields, Version version) {
  Unsubscribe unsubscribe{fields.id()};
  fields.properties(version, nullptr, no_property);
  while (fields.more() && unsubscribe.filters.size() <= kMaxFiltersInAPacket) {
    unsubscribe.filters.push_back(read_filter(fields, version));
  }
  check_filter_count(fields, unsubscribe.filters.size());
  return unsubscribe;
}

Disconnect read_disconnect(Fields& fields, Version version) {
  Disconnect disconnect;
  disconnect.reason = read_reason(
      fields, version,
      {0x00, 0x04, 0x80, 0x81, 0x82, 0x83, 0x90, 0x93, 0x94, 0x95, 0x96, 0x97, 0x98, 0x99},
      [&disconnect](Property property, Fields& list) {
        if (property == Property::server_reference) list.text();
        if (property != Property::session_expiry) return property == Property::server_reference;
        disconnect.expiry_seconds = list.number<std::uint32_t>();
        return true;
      });
  return disconnect;
}

Packet read_packet(Fields& fields, const Frame& frame, const Dialect& dialect) {
  const Version version = dialect.version;
  const Type type = frame.type();
  const auto flags = static_cast<std::uint8_t>(frame.first_byte & 0x0fU);
  if (type == Type::publish) return read_publish(fields, flags, version);
  const bool marked = type == Type::pubrel || type == Type::subscribe || type == Type::unsubscribe;
  fields.well_formed(type != Type::reserved && (dialect.v31 || flags == (marked ? 2 : 0)),
                     "the packet's type or its reserved flags are not valid");
  if (type == Type::connect) return read_connect(fields);
  if (type >= Type::puback && type <= Type::pubcomp) return read_ack(fields, type, version);
  if (type == Type::subscribe) return read_subscribe(fields, version);
  if (type == Type::unsubscribe) return read_unsubscribe(fields, version);
  if (type == Type::disconnect) return read_disconnect(fields, version);
  fields.allowed(type == Type::pingreq, "a client may not send a packet of that type here");
  return PingRequest{};
}

}  // namespace

bool is_text(std::string_view text) {
  return text.size() <= 0xffff && text.find('\0') == std::string_view::npos &&
         routing::is_utf8(text);
}

Checked<std::optional<Frame>> next_frame(std::string_view input, std::size_t limit) {
  std::size_t length = 0;
  for (std::size_t at = 1; at < input.size(); ++at) {
    const auto byte = static_cast<std::uint8_t>(input[at]);
    length |= std::size_t{byte & 0x7fU} << (7 * (at - 1));
    if (byte >= 0x80 && at < 4) continue;
    if (byte >= 0x80 || (byte == 0 && at > 1)) {
      return refuse(Reason::malformed_packet, "the packet's length is not valid");
    }
    const std::size_t size = at + 1 + length;
    if (size > limit) {
      return refuse(Reason::packet_too_large,
                    fmt::format("a packet of {} bytes is over the limit of {}", size, limit));
    }
    if (size > input.size()) break;
    return Frame{static_cast<std::uint8_t>(input[0]), input.substr(at + 1, length), size};
  }
  return std::nullopt;
}

std::optional<std::uint8_t> protocol_level(std::string_view input) {
  std::optional<Refusal> failure;
  Fields fields(input, failure);
  const std::uint8_t first_byte = fields.byte();
  fields.varint();
  const std::string_view name = fields.binary();
  const std::uint8_t level = fields.byte();
  // "MQIsdp" is the protocol's name in MQTT 3.1.
  const bool named = name == "MQTT" || name == "MQIsdp";
  if (failure || !named || static_cast<Type>(first_byte >> 4U) != Type::connect)
    return std::nullopt;
  return without_bridge_mark(level);
}

std::uint32_t assured_packet_bytes(std::size_t max_message_bytes) {
  // Only these four properties grow as headers: each gains a name, and loses its code and length.
  constexpr std::size_t kGrowth =
      (kPayloadFormatHeader.size() - 1) + (kContentTypeHeader.size() - 3) +
      (kResponseTopicHeader.size() - 3) + (kCorrelationDataHeader.size() - 3);
  // A PUBLISH spends at least this on its type, three lengths, and a topic or an alias.
  constexpr std::size_t kFraming = 6;
  constexpr std::size_t kMargin = kGrowth - kFraming;
  // The protocol forbids a maximum of zero.
  return static_cast<std::uint32_t>(
      std::clamp<std::size_t>(max_message_bytes, kMargin + 1, kLargestPacket) - kMargin);
}

void unpack_headers(std::string_view packed,
                    const std::function<void(const MessageView::Header&)>& take) {
  std::optional<Refusal> failure;
  wire::Publication found;
  auto& headers = found.message.headers;
  for (Fields list(packed, failure); list.more(); headers.clear()) {
    const auto property = static_cast<Property>(list.byte());
    if (property == Property::user_property) {
      headers.push_back(list.user_property());
    } else if (property == Property::topic_alias) {
      list.number<std::uint16_t>();
    } else if (property == Property::will_delay) {
      list.number<std::uint32_t>();
    } else if (!read_message_property(property, list, found)) {
      return;
    }
    if (!failure && !headers.empty()) take(headers.front());
  }
}

Checked<Packet> decode_packet(const Frame& frame, const Dialect& dialect) {
  std::optional<Refusal> failure;
  Fields fields(frame.body, failure);
  Packet packet = read_packet(fields, frame, dialect);
  fields.well_formed(!fields.more(), "the packet goes on after its last field");
  if (failure) return tl::unexpected(std::move(*failure));
  return packet;
}

}  // namespace weir::mqtt
