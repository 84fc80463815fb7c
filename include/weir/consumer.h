#pragma once

/// \file
/// The settings of an application's consumers, their error handlers and interceptors
/// (docs/tracking.md).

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

/// The messages that a tracker has fetched, as a `BatchInterceptor` sees them. The interceptor may
/// change `messages`.
struct Batch {
  const std::string& consumer;
  const Claim& claim;
  std::vector<StoredMessage> messages;
};

/// Wraps the handling of a batch and the storing of its position. If the interceptor does not call
/// `next`, the batch is skipped.
using BatchInterceptor = std::function<void(Batch& batch, const std::function<void()>& next)>;
/// Wraps one call of a handler. An error that it returns is a rejection, and an exception is a
/// failure.
using HandlerInterceptor =
    std::function<Result<void>(Context& context, const std::function<Result<void>()>& next)>;
/// Sees a message that is being sent, and may change it. If the interceptor does not call `next`,
/// the message is not sent.
using DispatchInterceptor =
    std::function<void(Message& message, const std::function<void()>& next)>;

/// Makes an interceptor that lets `map` filter or change each batch's messages.
inline BatchInterceptor map_messages(std::function<void(std::vector<StoredMessage>&)> map) {
  return [map = std::move(map)](Batch& batch, const std::function<void()>& next) {
    map(batch.messages);
    next();
  };
}

/// What a tracker does when a handler throws.
///
/// The final failure goes to the `$error` log, and to the requester. A handler that returns an
/// error has answered and is not retried; nor is a payload that cannot be decoded.
struct ErrorHandler {
  /// What the tracker does after the last retry.
  enum class Then : std::uint8_t { log, go_on, stop };

  /// How often the handler is called again. Absent means for ever.
  std::optional<std::uint32_t> retries = 0;
  /// The pause before each retry.
  Duration pause{};
  Then then = Then::log;

  /// Logs the failure and goes on to the next message. The default.
  static ErrorHandler log() { return {}; }
  /// Goes on to the next message without logging.
  static ErrorHandler silent() { return {0, {}, Then::go_on}; }
  /// Stops the tracker, with its position just before the message.
  static ErrorHandler stop() { return {0, {}, Then::stop}; }
  /// Retries up to `times` times, then logs the failure and goes on.
  static ErrorHandler retry(std::uint32_t times = 5, Duration apart = std::chrono::seconds(2)) {
    return {times, apart};
  }
  /// Retries until the handler succeeds. The tracker's later messages wait.
  static ErrorHandler retry_for_ever(Duration apart = std::chrono::seconds(2)) {
    return {std::nullopt, apart};
  }

  friend bool operator==(const ErrorHandler&, const ErrorHandler&) = default;
};

/// The settings of a consumer: a named position in a log, and the trackers that read from there.
struct ConsumerSettings {
  /// The consumer's name. A class's own `consumer()` may leave it empty, for `APPLICATION_Class`.
  std::string name{};
  /// A stream to track instead of the payloads' own log. Each partition has its own trackers.
  std::string stream{};
  /// The number of trackers in this instance, at most 128.
  std::uint32_t threads = 1;
  /// How many of a batch's keys a tracker works on at once, each in its order. At most 4,096. The
  /// calls take turns on one thread, whenever one waits in its context. So a handler must hold no
  /// lock across such a wait, other than `Services::lock`.
  std::uint32_t concurrent_keys = 1;
  /// The most messages in a batch.
  std::uint32_t max_fetch_size = 1024;
  /// The most payload bytes in a batch, whose first message always passes. Absent means
  /// `ApplicationOptions::max_fetch_bytes`.
  std::optional<std::size_t> max_fetch_bytes{};
  /// How long a fetch waits if there is no message.
  Duration max_wait = std::chrono::seconds(60);
  /// Where a new consumer starts. Absent means the end of the log.
  std::optional<Offset> min_index{};
  /// The trackers stop before this offset.
  std::optional<Offset> max_index_exclusive{};
  /// Tracks the log of another namespace. What handlers send still goes to the client's namespace.
  std::optional<std::string> namespace_name{};
  /// Delivers only payloads whose whole type name matches this RE2 expression.
  std::string type_filter{};
  /// Delivers only messages whose `kTargetHeader` names this instance, or is absent.
  bool filter_message_target = false;
  /// One tracker among all instances gets every message, in log order. The others stand by.
  bool single_tracker = false;
  /// Every tracker gets every message. If a handler's class has a `routing_key`, the handler runs
  /// only on the tracker that has claimed that key's segment.
  bool ignore_segment = false;
  /// `next_index` chooses where each fetch starts. No position is stored, and sends are not
  /// deduplicated.
  bool client_controlled_index = false;
  /// For `client_controlled_index`: gives the offset of the next fetch. `reached` is where the last
  /// fetch ended, and is absent before the first.
  std::function<Offset(std::optional<Offset> reached)> next_index{};
  /// The position moves only through `Context::store_position`.
  bool store_position_manually = false;
  /// Handlers run, but their results are not published.
  bool passive = false;
  /// The next batch waits for the results that handlers return as `Async`. The position always
  /// does.
  bool await_async_results = false;
  /// The next batch waits for this one's publishes. The position always does.
  bool await_send_and_forget = true;
  /// If false, the handlers also run in the next consumer that would take them.
  bool exclusive = true;
  /// If false, the next consumer that would take the handlers runs them below `min_index`.
  bool exclusive_before_min_index = true;
  /// If false, that next consumer runs the handlers from `max_index_exclusive` on.
  bool exclusive_after_max_index = true;
  /// What happens when a handler throws.
  ErrorHandler error_handler{};
  /// Called before each fetch. The tracker pauses for the time that it returns and calls it again,
  /// until it returns zero.
  std::function<Duration()> flow_regulator{};
  /// In each list of interceptors the first is outermost, and all wrap the application's.
  std::vector<BatchInterceptor> batch_interceptors{};
  std::vector<HandlerInterceptor> handler_interceptors{};
  std::vector<DispatchInterceptor> dispatch_interceptors{};
};

}  // namespace weir
