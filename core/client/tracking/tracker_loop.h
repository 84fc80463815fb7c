#pragma once

#include <memory>
#include <optional>

#include "core/client/tracking/settler.h"

namespace weir::tracking {

/// One tracker's loop: fetch, intercept, invoke, store. It runs as a task.
class TrackerLoop {
 public:
  explicit TrackerLoop(TrackerContext tracker_context)
      : tracker_context_(std::move(tracker_context)) {}

  /// Returns when the tracker has stopped, with the reason if that is a failure.
  /// Before each batch, it tells `on_partitions` how many partitions the stream has.
  Result<void> run(const std::function<void(std::uint32_t)>& on_partitions);
  /// Ends a waiting fetch, because the instance is stopping. Any task may call this.
  void interrupt_fetch();
  [[nodiscard]] const TrackerContext& context() const { return tracker_context_; }

 private:
  Result<TrackedBatch> fetch();
  void work(TrackedBatch fetched);
  void handle_all(const std::vector<StoredMessage>& messages, Offset end);
  void store(Offset position);
  /// Traces a step that is taken under the current claim.
  void trace(Step step, Offset index, std::uint64_t count = 0) const;
  void rewind();
  bool regulate();

  TrackerContext tracker_context_;
  Claim claim_;
  std::optional<Offset> reached_;
  std::shared_ptr<Settler> settler_ = std::make_shared<Settler>(tracker_context_);
  bool finished_ = false;
  std::optional<Error> failure_;
};

}  // namespace weir::tracking
