#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/client/tracking/handling.h"

namespace weir::tracking {

/// Stores the positions of batches that a tracker has not waited for, each once its own sends and
/// results and all earlier ones are stored. It has a task while there are any.
class Settler : public std::enable_shared_from_this<Settler> {
 public:
  struct Batch {
    ClaimEpoch claim;
    std::optional<Offset> position;
    std::deque<Sent> sent;
    std::deque<Async<bool>> results;
  };

  explicit Settler(TrackerContext tracker) : tracker_(std::move(tracker)) {}

  /// Only the tracker's task calls these. `add` blocks while too much is open.
  void add(Batch batch);
  /// Waits for all batches. False if it is broken.
  bool await();
  /// Whether all batches' positions are stored.
  [[nodiscard]] bool settled() const;
  /// Whether something may be lost. It then stores no more, and the tracker must go back.
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  /// Under the lock.
  void append(Batch batch);
  void drain();
  [[nodiscard]] std::optional<Batch> take_next();
  [[nodiscard]] bool settle(Batch& batch);

  const TrackerContext tracker_;
  std::atomic<bool> broken_ = false;
  /// Opens when the latest task has ended.
  std::shared_ptr<detail::Gate> drained_;

  /// Never held while blocking.
  mutable std::mutex mutex_;
  std::deque<Batch> batches_;
  /// The batches and results that have been added and not taken.
  std::size_t open_ = 0;
  bool draining_ = false;
};

}  // namespace weir::tracking
