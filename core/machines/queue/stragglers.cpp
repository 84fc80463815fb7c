// A straggler is one of a few delayed or parked messages that are all that is left of a segment
// file. The leader reads them and logs them as `Kept`. Applying that entry moves them into the
// partition's table, and drops the file.
//
// The entry may be stale, or a repeat. It takes effect only if it has every message that the
// segment still holds, and a message never changes, so nothing is lost. Until such an entry, which
// no log of version 1 has, the queue and its digest are as they would be without all this.

#include <algorithm>
#include <utility>

#include "core/machines/queue/queue.h"
#include "core/partition/sections.h"

namespace weir::queue {
namespace {

constexpr std::size_t kMaxStragglersInASegment = 256;
/// A segment stays while more than this fraction of it is in use.
constexpr std::uint64_t kSparseFraction = 8;

std::uint64_t room_to_keep(const stream::MessageLog::Segment& segment) {
  // They go in one entry.
  return std::min<std::uint64_t>(segment.bytes / kSparseFraction, 2 * wire::kMaxBatchBytes);
}

/// Stands in for a message whose row a salvage has dropped, so that it can still leave the queue.
wire::Batch lost_straggler(Offset offset) { return {offset, 1, {}, stream::lost_message()}; }

/// The row is the message's `wire::Batch`.
std::string straggler_key(Offset offset) {
  return partition::key_in(partition::Section::machine, offset.value);
}

}  // namespace

void Queue::tend(MonotonicTime now, const std::function<void(Bytes)>& propose) {
  // A read may fail or find too much, and a proposal may be lost.
  constexpr Duration kPauseBetweenTries = std::chrono::seconds(10);
  std::erase_if(gathered_,
                [&](const auto& each) { return now - each.second > kPauseBetweenTries; });
  const QueueCounts held = ledger_.counts();
  if (held.delayed + held.parked == 0) return;
  const std::optional<Offset> segment = next_sparse_segment();
  if (segment && gathered_.emplace(*segment, now).second) gather({*segment, {}}, propose);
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

std::optional<Offset> Queue::next_sparse_segment() {
  const auto segment =
      std::ranges::upper_bound(log().segments(), cursor_, {}, &stream::MessageLog::Segment::end);
  if (segment == log().segments().end() || segment->end > ledger_.state().fresh) {
    cursor_ = Offset();
    return std::nullopt;
  }
  cursor_ = segment->end;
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

void Queue::gather(stream::Kept kept, const std::function<void(Bytes)>& propose) const {
  const stream::MessageLog::Segment* segment = log().find(kept.segment);
  if (segment == nullptr) return;
  std::uint64_t bytes = 0;
  for (const wire::Batch& each : kept.messages) bytes += each.messages.size();
  std::vector<Offset> offsets = stragglers_of(*segment);
  if (offsets.empty() || bytes > room_to_keep(*segment)) return;
  if (!kept.messages.empty()) {
    offsets.erase(offsets.begin(), std::ranges::upper_bound(offsets, kept.messages.back().first));
  }
  if (offsets.empty()) return propose(encode(stream::StoreCommand(std::move(kept))));
  pick(std::move(offsets), lifetime_.guard([this, kept = std::move(kept), propose](
                                               Result<std::vector<wire::Batch>> picked) mutable {
    if (!picked || picked->empty()) return;
    for (wire::Batch& each : *picked) {
      // A slice would hold all that was read.
      each.messages = Bytes::copy_of(each.messages.view());
      kept.messages.push_back(std::move(each));
    }
    gather(std::move(kept), propose);
  }));
}

void Queue::keep(const stream::Kept& kept) {
  const stream::MessageLog::Segment* segment = log().find(kept.segment);
  if (segment == nullptr) return;
  std::vector<const wire::Batch*> taken;
  for (const Offset offset : stragglers_of(*segment)) {
    const auto found = std::ranges::find(kept.messages, offset, &wire::Batch::first);
    if (found == kept.messages.end()) return;
    taken.push_back(&*found);
  }
  if (taken.empty()) return;
  tracer().probe(Probe::stragglers_kept);
  for (const wire::Batch* each : taken) {
    table_.put(straggler_key(each->first), encode_string(*each));
    kept_[each->first] = {segment->opened, static_cast<std::uint32_t>(each->messages.size())};
    kept_bytes_ += each->messages.size();
  }
  log().drop(segment->first);
}

void Queue::forget_kept(Offset first, Offset last) {
  for (auto next = kept_.lower_bound(first); next != kept_.end() && next->first <= last;
       next = kept_.erase(next)) {
    table_.erase(straggler_key(next->first), next->second.bytes);
    kept_bytes_ -= next->second.bytes;
  }
}

void Queue::pick_kept(const std::vector<Offset>& offsets,
                      const Completion<std::vector<wire::Batch>>& done) const {
  std::vector<Offset> served;
  std::uint64_t bytes = 0;
  for (const Offset offset : offsets) {
    const auto found = kept_.find(offset);
    if (found == kept_.end() ||
        (!served.empty() && (offset <= served.back() || bytes >= caps_.pick_bytes))) {
      break;
    }
    served.push_back(offset);
    bytes += found->second.bytes;
  }
  table_.read(
      [this, served, done](table::Reader& reader) {
        std::vector<table::Lookup> rows;
        rows.reserve(served.size());
        for (const Offset offset : served) rows.push_back(reader.find(straggler_key(offset)));
        if (reader.waits()) return;
        std::vector<wire::Batch> picked;
        for (std::size_t i = 0; i < served.size() && kept_.contains(served[i]); ++i) {
          std::optional<wire::Batch> batch =
              decode<wire::Batch>(Bytes(std::move(rows[i].value).value_or("")));
          picked.push_back(batch ? std::move(*batch) : lost_straggler(served[i]));
        }
        done(std::move(picked));
      },
      [done](const Error& why) { done(fail(why)); });
}

}  // namespace weir::queue
