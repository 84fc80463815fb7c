// A straggler is one of a few delayed or parked messages that are all that is left of a segment
// file. The leader reads them and logs them as `Kept`. Applying that entry moves them into the
// queue's saved state, and drops the file.
//
// The entry may be stale, or a repeat. It takes effect only if it has every message that the
// segment still holds, and a message never changes, so nothing is lost. Until such an entry, which
// no log of version 1 has, the queue and its digest are as they would be without all this.

#include <algorithm>
#include <utility>

#include "core/machines/queue/queue.h"

namespace weir::queue {
namespace {

constexpr std::size_t kMaxStragglersInASegment = 256;
/// They are in memory, and in each snapshot.
constexpr std::uint64_t kMaxKeptBytes = std::uint64_t{4} << 20U;
/// A segment stays while more than this fraction of it is in use.
constexpr std::uint64_t kSparseFraction = 8;

/// With about what it takes to hold the message.
std::uint64_t weight_of(const Bytes& message) { return message.size() + 32; }

}  // namespace

void Queue::count_kept() {
  for (const auto& [offset, kept] : kept_) {
    kept_bytes_ += weight_of(kept.message);
    kept_sum_ += hash(kept.message.view(), offset.value);
  }
}

std::uint64_t Queue::room_to_keep(const stream::MessageLog::Segment& segment) const {
  return std::min(segment.bytes / kSparseFraction,
                  kMaxKeptBytes - std::min(kMaxKeptBytes, kept_bytes_));
}

std::vector<Offset> Queue::stragglers_of(const stream::MessageLog::Segment& segment) const {
  const Ledger::State& state = ledger_.state();
  if (segment.end > state.fresh || young(segment)) return {};
  std::vector<Offset> offsets;
  for (auto row = state.rows.lower_bound(segment.first);
       row != state.rows.end() && row->first < segment.end; ++row) {
    if (offsets.size() == kMaxStragglersInASegment) return {};
    offsets.push_back(row->first);
  }
  return offsets;
}

std::optional<Offset> Queue::sparse_segment(Offset& cursor) const {
  const auto segment =
      std::ranges::upper_bound(log().segments(), cursor, {}, &stream::MessageLog::Segment::end);
  if (segment == log().segments().end() || segment->end > ledger_.state().fresh) {
    cursor = Offset();
    return std::nullopt;
  }
  cursor = segment->end;
  const std::vector<Offset> offsets = stragglers_of(*segment);
  // The other messages are about to leave.
  const bool staying = std::ranges::all_of(offsets, [this](Offset offset) {
    const Ledger::Phase phase = ledger_.state().rows.at(offset).phase;
    return phase == Ledger::Phase::delayed || phase == Ledger::Phase::parked;
  });
  const std::uint64_t average = segment->bytes / (segment->end - segment->first);
  if (offsets.empty() || !staying || offsets.size() * average > room_to_keep(*segment)) {
    return std::nullopt;
  }
  return segment->first;
}

void Queue::gather(Offset segment, const std::function<void(stream::Kept)>& done) const {
  gather(stream::Kept{segment, {}}, done);
}

void Queue::gather(stream::Kept kept, const std::function<void(stream::Kept)>& done) const {
  const stream::MessageLog::Segment* segment = log().find(kept.segment);
  if (segment == nullptr) return;
  std::uint64_t bytes = 0;
  for (const wire::Batch& each : kept.messages) bytes += weight_of(each.messages);
  std::vector<Offset> offsets = stragglers_of(*segment);
  if (offsets.empty() || bytes > room_to_keep(*segment)) return;
  if (!kept.messages.empty()) {
    offsets.erase(offsets.begin(), std::ranges::upper_bound(offsets, kept.messages.back().first));
  }
  if (offsets.empty()) return done(std::move(kept));
  pick(std::move(offsets), lifetime_.guard([this, kept = std::move(kept),
                                            done](Result<std::vector<wire::Batch>> picked) mutable {
    if (!picked || picked->empty()) return;
    for (wire::Batch& each : *picked) {
      // A slice would hold all that was read.
      each.messages = Bytes::copy_of(each.messages.view());
      kept.messages.push_back(std::move(each));
    }
    gather(std::move(kept), done);
  }));
}

void Queue::keep(const stream::Kept& kept) {
  const stream::MessageLog::Segment* segment = log().find(kept.segment);
  if (segment == nullptr) return;
  std::map<Offset, Straggler> taken;
  std::uint64_t bytes = 0;
  for (const Offset offset : stragglers_of(*segment)) {
    const auto found = std::ranges::find(kept.messages, offset, &wire::Batch::first);
    if (found == kept.messages.end()) return;
    taken[offset] = {found->timestamp, segment->opened, Bytes::copy_of(found->messages.view())};
    bytes += weight_of(found->messages);
  }
  if (taken.empty() || bytes > room_to_keep(*segment)) return;
  for (const auto& [offset, each] : taken) kept_sum_ += hash(each.message.view(), offset.value);
  kept_bytes_ += bytes;
  kept_.merge(taken);
  log().drop(segment->first);
}

void Queue::forget_kept(Offset first, Offset last) {
  for (auto next = kept_.lower_bound(first); next != kept_.end() && next->first <= last;
       next = kept_.erase(next)) {
    kept_bytes_ -= weight_of(next->second.message);
    kept_sum_ -= hash(next->second.message.view(), next->first.value);
  }
}

std::vector<wire::Batch> Queue::pick_kept(const std::vector<Offset>& offsets) const {
  std::vector<wire::Batch> picked;
  for (const Offset offset : offsets) {
    const auto found = kept_.find(offset);
    if (found == kept_.end() || (!picked.empty() && offset <= picked.back().first)) break;
    picked.push_back({offset, 1, found->second.timestamp, found->second.message});
  }
  return picked;
}

}  // namespace weir::queue
