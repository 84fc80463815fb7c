#pragma once

// Calls the handlers for a batch's messages.

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/client/tracking/invocation.h"

namespace weir::tracking {

/// A result that a handler has returned as an `Async`.
struct Promised {
  StoredMessage message;
  const Binding* binding = nullptr;
  std::uint32_t segment = 0;
  std::function<Result<std::string>()> later;
  /// How many the handler had made when it returned.
  std::uint64_t effects = 0;
};

/// What the handlers have made of some messages.
struct Handled {
  std::deque<Sent> sent;
  /// With `await_async_results`, those that have yet to be sent.
  std::deque<Promised> promised;
  /// Without, a task sends each, and tells whether it is stored.
  std::deque<Async<bool>> results;
  /// The first message that was not handled, because the tracker is to stop.
  std::optional<Offset> stopped_at;
  std::optional<Error> failure;
  /// The last message whose handler has asked to store the position.
  std::optional<Offset> marked;

  void merge(Handled other);
};

/// Handles each key's messages in order. Throws `Interrupted` if the batch must be fetched again.
Handled handle_batch(const TrackerContext& tracker, const Claim& claim,
                     const std::vector<StoredMessage>& messages);

/// Leaves the results that are under way, or could not be stored.
void drop_stored(std::deque<Async<bool>>& results);

/// Examines the outcomes of publishes: all if `wait`, else only those that have ended. Throws
/// `Interrupted` if one may be missing and could still be stored.
void settle_sends(const TrackerContext& tracker, std::deque<Sent>& sent, bool wait);

}  // namespace weir::tracking
