#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/base/assert.h"
#include "core/storage/formats.h"

namespace weir::consensus {

using storage::Entry;

/// The part of a group's log that is in memory: the entries after `base`.
class Log {
 public:
  explicit Log(LogPosition base) : base_(base) {}

  [[nodiscard]] LogPosition base() const { return base_; }
  [[nodiscard]] LogIndex last() const { return base_.index + slots_.size(); }
  [[nodiscard]] const Entry& at(LogIndex index) const { return slot(index).entry; }
  /// `index` may be the base's.
  [[nodiscard]] LogPosition position(LogIndex index) const {
    return index == base_.index ? base_ : LogPosition{index, at(index).term};
  }
  /// Whether the log has this position, or has moved its base past it.
  [[nodiscard]] bool covers(LogPosition committed) const {
    return committed.index <= base_.index ||
           (committed.index <= last() && position(committed.index) == committed);
  }
  /// The memory held by the entries after `from`, up to and including `to`.
  [[nodiscard]] std::uint64_t bytes(LogIndex from, LogIndex to) const {
    return total_at(to) - total_at(from);
  }

  /// The entries from `first` to `last`, or fewer once they hold `max_bytes`.
  [[nodiscard]] std::vector<Entry> slice(LogIndex first, LogIndex last,
                                         std::uint64_t max_bytes) const {
    std::vector<Entry> entries;
    for (LogIndex index = first; index <= last; ++index) {
      entries.push_back(at(index));
      if (bytes(first - 1, index) >= max_bytes) break;
    }
    return entries;
  }

  /// Replaces the log from `change.first` on.
  void apply(const storage::Append& change) {
    WEIR_ASSERT(change.first > base_.index && change.first <= last() + 1);
    slots_.resize(change.first - base_.index - 1);
    for (const Entry& entry : change.entries) {
      slots_.push_back({entry, total_at(last()) + entry.payload.size() + kEntryOverheadBytes});
    }
  }

  /// Forgets the entries up to and including `index`.
  void compact(LogIndex index) {
    WEIR_ASSERT(index >= base_.index && index <= last());
    const auto count = static_cast<std::ptrdiff_t>(index - base_.index);
    base_total_ = total_at(index);
    base_ = position(index);
    slots_.erase(slots_.begin(), slots_.begin() + count);
  }

 private:
  static constexpr std::size_t kEntryOverheadBytes = 128;

  struct Slot {
    Entry entry;
    std::uint64_t total = 0;
  };

  [[nodiscard]] const Slot& slot(LogIndex index) const {
    WEIR_ASSERT(index > base_.index && index <= last());
    return slots_[index - base_.index - 1];
  }
  [[nodiscard]] std::uint64_t total_at(LogIndex index) const {
    return index == base_.index ? base_total_ : slot(index).total;
  }

  LogPosition base_;
  std::uint64_t base_total_ = 0;
  std::deque<Slot> slots_;
};

}  // namespace weir::consensus
