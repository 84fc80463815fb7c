#pragma once

// The settings of an application's consumers (docs/tracking.md).

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/context.h"

namespace weir {

/// A fetched batch. An interceptor may change its messages.
struct Batch {
  const std::string& consumer;
  const Claim& claim;
  std::vector<StoredMessage> messages;
};

/// Wraps a batch, the storing of its position included. Unless it calls `next`, the batch is
/// skipped.
using BatchInterceptor = std::function<void(Batch& batch, const std::function<void()>& next)>;
/// Wraps one call of a handler. An error is a rejection; an exception is a failure.
using HandlerInterceptor =
    std::function<Result<void>(Context& context, const std::function<Result<void>()>& next)>;
/// May change a message that is being sent. Unless it calls `next`, the message is blocked.
using DispatchInterceptor =
    std::function<void(Message& message, const std::function<void()>& next)>;

/// An interceptor that filters or changes each batch's messages.
inline BatchInterceptor map_messages(std::function<void(std::vector<StoredMessage>&)> map) {
  return [map = std::move(map)](Batch& batch, const std::function<void()>& next) {
    map(batch.messages);
    next();
  };
}

/// What a tracker does when a handler throws. The final failure goes to the error log, and to the
/// requester. A rejection is an answer, and a payload that cannot be decoded is not tried again.
struct ErrorHandler {
  enum class Then : std::uint8_t { log, go_on, stop };

  /// Absent means for ever.
  std::optional<std::uint32_t> retries = 0;
  Duration pause{};
  Then then = Then::log;

  static ErrorHandler log() { return {}; }
  static ErrorHandler silent() { return {0, {}, Then::go_on}; }
  /// The tracker stops, with its position just before the message.
  static ErrorHandler stop() { return {0, {}, Then::stop}; }
  static ErrorHandler retry(std::uint32_t times = 5, Duration apart = std::chrono::seconds(2)) {
    return {times, apart};
  }
  static ErrorHandler retry_for_ever(Duration apart = std::chrono::seconds(2)) {
    return {std::nullopt, apart};
  }

  friend bool operator==(const ErrorHandler&, const ErrorHandler&) = default;
};

struct ConsumerSettings {
  /// On a handler's class it may be empty, and is then `APPLICATION_Class`.
  std::string name{};
  /// A stream to track instead of the payloads' own log. Each partition has its own trackers.
  std::string stream{};
  /// Trackers in this instance.
  std::uint32_t threads = 1;
  std::uint32_t max_fetch_size = 1024;
  /// Absent means the application's. The first message always passes.
  std::optional<std::size_t> max_fetch_bytes{};
  /// How long an empty fetch waits.
  Duration max_wait = std::chrono::seconds(60);
  /// Where a new consumer starts. Absent means the end.
  std::optional<Offset> min_index{};
  std::optional<Offset> max_index_exclusive{};
  /// Whose log to track. What the handlers send goes to the client's own namespace.
  std::optional<std::string> namespace_name{};
  /// An RE2 expression for the whole of the payload's type name.
  std::string type_filter{};
  /// Only messages aimed at this instance, or at nobody.
  bool filter_message_target = false;
  /// One tracker among all instances has every segment. The others stand by.
  bool single_tracker = false;
  /// Every tracker gets every message. A handler with a `routing_key` of its own runs only where
  /// that key's segment is claimed.
  bool ignore_segment = false;
  /// `next_index` chooses where each fetch starts. No position is stored, and sends are not
  /// deduplicated.
  bool client_controlled_index = false;
  /// Gets where the last fetch ended, or nothing before the first.
  std::function<Offset(std::optional<Offset> reached)> next_index{};
  /// The position moves only through `Context::store_position`.
  bool store_position_manually = false;
  /// Results are not published.
  bool passive = false;
  /// A batch waits for the results that handlers return as `Async`. Otherwise a crash may lose one.
  bool await_async_results = false;
  /// The position waits for the batch's publishes. Otherwise a crash may lose one.
  bool await_send_and_forget = true;
  /// If false, its handlers also run in the next consumer that would take them: always, below
  /// `min_index`, or from `max_index_exclusive` on.
  bool exclusive = true;
  bool exclusive_before_min_index = true;
  bool exclusive_after_max_index = true;
  ErrorHandler error_handler{};
  /// Asked before each fetch, until it gives no pause.
  std::function<Duration()> flow_regulator{};
  /// The first is outermost, and these wrap the application's.
  std::vector<BatchInterceptor> batch_interceptors{};
  std::vector<HandlerInterceptor> handler_interceptors{};
  std::vector<DispatchInterceptor> dispatch_interceptors{};
};

}  // namespace weir
