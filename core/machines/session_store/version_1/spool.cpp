#include "core/machines/session_store/version_1/spool.h"

#include <utility>
#include <vector>

#include "core/base/assert.h"

namespace weir::session_store::version_1 {
namespace {

/// A batch is read whole, so a small one keeps a read for a few messages cheap.
constexpr std::size_t kSpooledBatchBytes = std::size_t{64} << 10U;
/// Dropping a segment costs a checkpoint, so the open one stays until it holds 1/16 of a full one.
constexpr std::uint64_t kYoungSegmentFraction = 16;

}  // namespace

Offset Spool::add(std::string_view record) {
  if (added_.size() >= kSpooledBatchBytes) store();
  added_.append(record);
  return log_.next() + added_count_++;
}

void Spool::hold(Offset offset) {
  ++(offset >= log_.next() ? added_holds_ : holds_[log_.find(offset)->first]);
}

void Spool::release(Offset offset) {
  // Each release undoes one hold.
  WEIR_ASSERT(offset >= log_.next() ? added_holds_ > 0 : !holds_.empty());
  if (offset >= log_.next()) {
    --added_holds_;
  } else if (const auto held = std::prev(holds_.upper_bound(offset)); --held->second == 0) {
    holds_.erase(held);
  }
}

void Spool::store() {
  if (added_.empty()) return;
  log_.append(Bytes(std::exchange(added_, {})), wall_, now_);
  added_count_ = 0;
  if (added_holds_ > 0) holds_[log_.segments().back().first] += std::exchange(added_holds_, 0);
}

void Spool::flush() {
  store();
  // Every hold is now on a stored segment, and no held segment has been dropped.
  WEIR_ASSERT(added_holds_ == 0);
  WEIR_ASSERT(holds_.size() <= log_.segments().size());
  if (holds_.size() == log_.segments().size()) return;
  std::vector<Offset> unwanted;
  for (const stream::MessageLog::Segment& segment : log_.segments()) {
    const bool young = segment.end == log_.next() &&
                       segment.bytes < log_.state().segment_bytes / kYoungSegmentFraction;
    if (!young && !holds_.contains(segment.first)) unwanted.push_back(segment.first);
  }
  for (const Offset segment : unwanted) log_.drop(segment);
}

}  // namespace weir::session_store::version_1
