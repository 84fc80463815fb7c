#pragma once

#include <algorithm>
#include <optional>

#include "core/base/assert.h"
#include "core/base/ids.h"

namespace weir::partition {

/// How far a follower lags behind its leaders. Under load a follower never has all that is
/// committed, so lag is measured in time: how long ago the commit that it last reached was the
/// newest.
class ReplicationLag {
 public:
  void hear(LogIndex committed) { committed_ = std::max(committed_, committed); }

  void tick(LogIndex applied, MonotonicTime now) {
    WEIR_ASSERT(goal_ <= committed_);
    if (committed_ == LogIndex() || applied < goal_) return;
    if (goal_ != LogIndex()) caught_up_at_ = goal_set_;
    goal_ = committed_;
    goal_set_ = now;
  }

  /// Whether the follower has applied all that was known to be committed at some time from `since`
  /// on.
  [[nodiscard]] bool caught_up(MonotonicTime since) const {
    return caught_up_at_ && *caught_up_at_ >= since;
  }

 private:
  LogIndex committed_;
  LogIndex goal_;
  MonotonicTime goal_set_;
  std::optional<MonotonicTime> caught_up_at_;
};

}  // namespace weir::partition
