#pragma once

#include <algorithm>
#include <optional>

#include "core/base/ids.h"

namespace weir::partition {

/// How closely a follower trails its leaders. Under load it never has all that is committed, so the
/// measure is time: how long ago the last commit that it has applied was the newest.
class ReplicationLag {
 public:
  void hear(LogIndex committed) { committed_ = std::max(committed_, committed); }

  void tick(LogIndex applied, MonotonicTime now) {
    if (committed_ == LogIndex() || applied < goal_) return;
    if (goal_ != LogIndex()) caught_up_at_ = goal_set_;
    goal_ = committed_;
    goal_set_ = now;
  }

  /// Whether it has applied all that was known to be committed at some time from `since` on.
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
