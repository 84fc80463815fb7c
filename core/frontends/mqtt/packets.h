#pragma once

// The packets of MQTT 3.1, 3.1.1 and 5.0. What is decoded points into its input.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/wire/session_store.h"

namespace weir::mqtt {

using wire::PacketId;
using wire::Qos;

/// The protocol level. MQTT 3.1 counts as `v3`; see `Dialect::v31`.
enum class Version : std::uint8_t { v3 = 4, v5 = 5 };

enum class Type : std::uint8_t {
  reserved,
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
  auth,
};

/// Those of 5.0's reason codes that this server sends or heeds.
enum class Reason : std::uint8_t {
  success = 0x00,
  no_matching_subscribers = 0x10,
  no_subscription_existed = 0x11,
  unspecified_error = 0x80,
  malformed_packet = 0x81,
  protocol_error = 0x82,
  unsupported_protocol_version = 0x84,
  client_identifier_not_valid = 0x85,
  bad_user_name_or_password = 0x86,
  not_authorized = 0x87,
  server_unavailable = 0x88,
  server_busy = 0x89,
  server_shutting_down = 0x8b,
  bad_authentication_method = 0x8c,
  keep_alive_timeout = 0x8d,
  session_taken_over = 0x8e,
  topic_filter_invalid = 0x8f,
  topic_name_invalid = 0x90,
  packet_identifier_not_found = 0x92,
  topic_alias_invalid = 0x94,
  packet_too_large = 0x95,
  quota_exceeded = 0x97,
  administrative_action = 0x98,
};

constexpr bool is_failure(Reason reason) { return reason >= Reason::unspecified_error; }

enum class Property : std::uint8_t {
  payload_format = 0x01,
  message_expiry = 0x02,
  content_type = 0x03,
  response_topic = 0x08,
  correlation_data = 0x09,
  subscription_identifier = 0x0b,
  session_expiry = 0x11,
  assigned_client_identifier = 0x12,
  authentication_method = 0x15,
  authentication_data = 0x16,
  request_problem_information = 0x17,
  will_delay = 0x18,
  request_response_information = 0x19,
  server_reference = 0x1c,
  reason_string = 0x1f,
  receive_maximum = 0x21,
  topic_alias_maximum = 0x22,
  topic_alias = 0x23,
  user_property = 0x26,
  maximum_packet_size = 0x27,
};

// The headers that carry a message's properties. Each user property is a header of its own name.
inline constexpr std::string_view kPayloadFormatHeader = "weir-payload-format";
inline constexpr std::string_view kContentTypeHeader = "weir-content-type";
inline constexpr std::string_view kResponseTopicHeader = "weir-response-topic";
inline constexpr std::string_view kCorrelationDataHeader = "weir-correlation-data";

// No MQTT string holds a NUL, so no user property can be taken for one of the next five headers.

/// A user property that is named like one of the four headers above gets a NUL after its name.
inline constexpr std::array<std::string_view, 4> kEscapedHeaders = [] {
  using namespace std::string_view_literals;
  return std::array{"weir-payload-format\0"sv, "weir-content-type\0"sv, "weir-response-topic\0"sv,
                    "weir-correlation-data\0"sv};
}();
/// A message may have more properties than `routing::kMaxHeaders`. Its last header then has this
/// name, and holds the rest of the property list as the client wrote it.
inline constexpr std::string_view kPackedHeader = [] {
  using namespace std::string_view_literals;
  return "weir-properties\0"sv;
}();

/// The user property's name, for one of `kEscapedHeaders`.
constexpr std::string_view unescaped(std::string_view header) {
  return header.substr(0, header.size() - 1);
}

/// The largest packet that the protocol can express.
inline constexpr std::uint32_t kLargestPacket = 268'435'455 + 5;

/// Why a request or a connection is turned down.
struct Refusal {
  Reason reason = Reason::unspecified_error;
  std::string why;
};

template <class T>
using Checked = tl::expected<T, Refusal>;

inline tl::unexpected<Refusal> refuse(Reason reason, std::string why) {
  return tl::unexpected<Refusal>({reason, std::move(why)});
}

/// What a client accepts, which decides how packets are written to that client.
struct Dialect {
  Version version = Version::v3;
  std::uint32_t max_packet_bytes = kLargestPacket;
  /// Acknowledgements may say why they fail.
  bool explains = true;
  /// MQTT 3.1. Its CONNACK has no session-present flag. Its clients set DUP on a repeated
  /// SUBSCRIBE, UNSUBSCRIBE or PUBREL, and may put anything in the flags that it leaves unused.
  bool v31 = false;
};

struct Connect {
  Dialect dialect;
  std::string_view client;
  bool clean = false;
  std::uint16_t keep_alive_seconds = 0;
  /// In 3.1.1, zero or for ever, as `clean` says.
  std::uint32_t expiry_seconds = 0;
  std::optional<std::uint16_t> receive_maximum{};
  std::optional<wire::Publication> will{};
  std::uint32_t will_delay_seconds = 0;
  std::optional<std::string_view> user{};
  std::optional<std::string_view> password{};
  /// Another broker, whose subscriptions are all "no local" and "retain as published".
  bool bridge = false;
};

struct Publish {
  /// With an alias, its topic may be empty.
  wire::Publication publication;
  PacketId id = 0;
  bool duplicate = false;
  std::optional<std::uint16_t> alias{};
};

/// PUBACK, PUBREC, PUBREL or PUBCOMP.
struct Ack {
  Type type = Type::puback;
  PacketId id = 0;
  Reason reason = Reason::success;
};

struct Subscribe {
  struct Entry {
    std::string_view filter;
    wire::Terms terms;
    wire::SendRetained retained = wire::SendRetained::always;
  };

  PacketId id = 0;
  std::vector<Entry> entries{};
};

struct Unsubscribe {
  PacketId id = 0;
  std::vector<std::string_view> filters{};
};

struct PingRequest {};

struct Disconnect {
  Reason reason = Reason::success;
  std::optional<std::uint32_t> expiry_seconds{};
};

using Packet = std::variant<Connect, Publish, Ack, Subscribe, Unsubscribe, PingRequest, Disconnect>;

// decode.cpp

/// A packet that has arrived whole.
struct Frame {
  std::uint8_t first_byte = 0;
  std::string_view body;
  /// The packet's size, including its header.
  std::size_t size = 0;

  [[nodiscard]] Type type() const { return static_cast<Type>(first_byte >> 4U); }
};

/// The packet that begins `input`, or nothing while a part of it is missing. One that is larger
/// than `limit` is refused as soon as its header has come.
Checked<std::optional<Frame>> next_frame(std::string_view input, std::size_t limit);
/// The protocol level that a CONNECT asks for, read from the bytes so far, without a bridge's mark.
/// Nothing if the input is not MQTT.
std::optional<std::uint8_t> protocol_level(std::string_view input);
/// A CONNECT names its own dialect.
Checked<Packet> decode_packet(const Frame& frame, const Dialect& dialect);
/// The Maximum Packet Size for CONNACK: no PUBLISH within it makes a message that is too large.
std::uint32_t assured_packet_bytes(std::size_t max_message_bytes);
/// Calls `take` for each header that the value of a `kPackedHeader` stands for. A native client
/// can write such a header too, so this stops at the first fault.
void unpack_headers(std::string_view packed,
                    const std::function<void(const MessageView::Header&)>& take);
/// Whether `text` is valid as an MQTT string.
bool is_text(std::string_view text);

// encode.cpp: each appends to `out`, and leaves out a reason's text if the client cannot take it.

struct Welcome {
  bool resumed = false;
  std::string_view assigned_client;
  std::uint16_t receive_maximum = 0;
  std::uint16_t topic_aliases = 0;
  std::uint32_t max_packet_bytes = 0;
};

struct Outgoing {
  const MessageView& message;
  Qos qos = Qos::at_most_once;
  PacketId id = 0;
  bool retain = false;
  bool duplicate = false;
  const std::vector<std::uint32_t>& identifiers;
  std::optional<std::uint32_t> expiry_seconds{};
};

/// These three write nothing and return false if the packet is larger than the client accepts.
bool write_welcome(std::string& out, const Dialect& dialect, const Welcome& welcome);
bool write_publish(std::string& out, const Dialect& dialect, const Outgoing& publish);
/// SUBACK or UNSUBACK, with one of 5.0's codes for each filter.
bool write_codes(std::string& out, const Dialect& dialect, Type type, PacketId id,
                 std::string_view codes);

void write_ack(std::string& out, const Dialect& dialect, const Ack& ack, std::string_view why = {});
void write_ping_response(std::string& out);
/// A CONNACK that refuses, or a DISCONNECT. Writes nothing if 3.1.1 cannot express the refusal.
void write_refusal(std::string& out, const Dialect& dialect, Type type, const Refusal& refusal);

}  // namespace weir::mqtt
