#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "core/client/tracking/invocation.h"

namespace weir::tracking {

/// One tracker's loop: fetch, intercept, invoke, store. It runs as a task.
class TrackerLoop {
 public:
  explicit TrackerLoop(TrackerContext tracker_context)
      : tracker_context_(std::move(tracker_context)) {}

  /// Returns when the tracker has stopped, with the reason if that is a failure.
  Result<void> run();
  /// Ends a waiting fetch, because the instance is stopping. Any task may call this.
  void interrupt_fetch();

 private:
  /// A result that a handler has returned as an `Async`.
  struct Promised {
    StoredMessage message;
    const Binding* binding = nullptr;
    std::uint32_t segment = 0;
    std::function<Result<std::string>()> later;
  };

  Result<TrackedBatch> fetch();
  void work(TrackedBatch fetched);
  void handle_all(const std::vector<StoredMessage>& messages, Offset end);
  /// False if the tracker is to stop before this message.
  bool handle(const StoredMessage& message);
  /// The key segment whose position covers this handler's call, or nothing if the call is another
  /// tracker's to make.
  [[nodiscard]] std::optional<std::uint32_t> segment_for(const StoredMessage& message,
                                                         const Binding& binding) const;
  bool invoke(const StoredMessage& message, const Binding& binding, std::uint32_t segment);
  void keep_promise(Promised promised);
  /// Examines the outcomes of the batch's publishes: all if `wait`, else only those that have
  /// ended.
  void settle_sends(bool wait);
  void report_refusal(const TrackingEvent& subject, const Error& why);
  void store(Offset position);
  /// Traces a step that is taken under the current claim.
  void trace(Step step, Offset index, std::uint64_t count = 0) const;
  void rewind();
  bool regulate();

  TrackerContext tracker_context_;
  Claim claim_;
  std::optional<Offset> reached_;
  std::deque<Sent> sent_;
  std::deque<Promised> promised_;
  /// The tasks that wait for `Async` results when the batch itself does not wait for them.
  std::list<std::shared_ptr<detail::Gate>> keepers_;
  bool position_wanted_ = false;
  bool finished_ = false;
  std::optional<Error> failure_;
};

}  // namespace weir::tracking
