#pragma once

// The rules for topics, filters, names and messages. Clients and nodes both apply them.

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/wire/protocol.h"
#include "weir/message.h"
#include "weir/result.h"

namespace weir::routing {

inline constexpr std::size_t kMaxTopicBytes = 65'535;
inline constexpr std::size_t kMaxTopicLevels = 128;
inline constexpr std::size_t kMaxHeaders = 1024;

/// Refuses overlong forms, surrogates and values past U+10FFFF.
bool is_utf8(std::string_view text);
/// A topic that a client may publish to.
Result<void> check_topic(std::string_view topic);
Result<void> check_filter(std::string_view filter);
/// The name of a stream or a namespace. `what` says which.
Result<void> check_name(std::string_view what, std::string_view name);
Result<void> check_id(std::string_view id);
Result<void> check_subscription(const std::vector<std::string>& filters, std::string_view share);

/// The bytes that count towards the limit of a `Message` or a `MessageView`.
template <class AnyMessage>
std::size_t message_bytes(const AnyMessage& message) {
  const auto size = [](const auto& part) { return part ? part->size() : 0; };
  std::size_t bytes = size(message.payload) + size(message.key);
  for (const auto& header : message.headers) bytes += header.name.size() + size(header.value);
  return bytes;
}

inline std::size_t encoded_bytes_at_most(const Message& message) {
  // More than the encoding adds to a message, and to each of its headers.
  constexpr std::size_t kEncodingBytes = 24;
  return message_bytes(message) + message.topic.size() + (message.id ? message.id->size() : 0) +
         kEncodingBytes * (1 + message.headers.size());
}

template <class AnyMessage>
Result<void> check_message(const AnyMessage& message, std::size_t max_bytes) {
  if (const std::size_t bytes = message_bytes(message); bytes > max_bytes) {
    return fail(ErrorCode::too_large,
                fmt::format("a message of {} bytes is over the limit of {} (max-message-bytes)",
                            bytes, max_bytes));
  }
  if (message.headers.size() > kMaxHeaders) {
    return fail(ErrorCode::too_large,
                fmt::format("a message with {} headers is over the limit of {}",
                            message.headers.size(), kMaxHeaders));
  }
  if (message.id) {
    if (Result<void> id = check_id(*message.id); !id) return id;
  }
  return check_topic(message.topic);
}

/// For a destination that has always had this many partitions.
std::uint32_t partition_of(std::string_view key, std::uint32_t partitions);

/// Whether `filter` matches all that `inner`, a topic or a filter, does.
bool covers(std::string_view filter, std::string_view inner);
/// For a walk over sorted topics that has come to `from`: where it may go on without passing a
/// topic that the filter matches.
std::string next_candidate(std::string_view filter, std::string_view from);

/// The errors for what does not exist. No kind means any.
Error no_such_destination(std::optional<wire::DestinationKind> kind,
                          std::string_view namespace_name, std::string_view name);
Error no_such_partition(std::string_view stream, std::uint32_t partition, std::size_t partitions);

}  // namespace weir::routing
