#include "core/machines/stream/message_log.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/routing/topics.h"

namespace weir::stream {

using storage::FileId;

Result<void> check_run(const Bytes& run, std::size_t max_message_bytes) {
  Decoder decoder(run);
  do {
    MessageView message;
    decoder(message);
    if (decoder.failed()) return fail(ErrorCode::protocol, "a message cannot be decoded");
    if (Result<void> valid = routing::check_message(message, max_message_bytes); !valid) {
      return valid;
    }
  } while (!decoder.at_end());
  return {};
}

MessageLog::MessageLog(State state, storage::FileSet& files, trace::Tracer tracer)
    : state_(std::move(state)), files_(files), tracer_(tracer) {
  for (const Segment& segment : state_.segments) bytes_ += segment.bytes;
  files.make_index = [&files, partition = state_.partition,
                      interval = index_interval(state_.segment_bytes)](
                         FileId index, std::uint64_t size, Completion<Bytes> done) {
    const Offset first(index.number);
    make_index(files.volume(),
               {files.name(segment_file(first)), salt_of(partition, first), interval, size},
               std::move(done));
  };
}

Stamps MessageLog::Segment::stamps_or_guess() const {
  constexpr std::int64_t kLead = 60'000;
  return stamps.value_or(Stamps{wire::milliseconds_of(newest) + kLead, kLead});
}

Offset MessageLog::append(const Bytes& run, WallTime stamp, PartitionTime now, bool close,
                          std::optional<Stamps> stamps) {
  if (close || !continues() || state_.segments.back().bytes >= state_.segment_bytes) roll(now);
  Segment& segment = state_.segments.back();
  // Offsets within a segment have no gaps.
  WEIR_ASSERT(segment.end == state_.next);
  if (stamps) {
    const Stamps before = segment.bytes == 0 ? *stamps : segment.stamps_or_guess();
    segment.stamps = {std::max(before.latest, stamps->latest), std::max(before.lead, stamps->lead)};
  }
  state_.newest = std::max(state_.newest, stamp);
  const wire::Batch batch{state_.next, wire::count_messages(run.view()), state_.newest, run};
  const SegmentSalt salt = salt_of(state_.partition, segment.first);
  const std::uint64_t position = files_.size(segment_file(segment.first));
  if (position - state_.indexed >= index_interval(state_.segment_bytes)) {
    append_index_entry(files_.tail(index_file(segment.first)),
                       {batch.first, batch.timestamp, position}, salt);
    state_.indexed = position;
  }
  std::string& tail = files_.tail(segment_file(segment.first));
  const std::size_t frame = tail.size();
  append_batch(tail, batch, salt, position);
  // The frame's header is its size and its checksum.
  state_.digest = Digest(mix(state_.digest.value, load<std::uint64_t>(&tail[frame])));
  state_.next = segment.end = batch.first + batch.count;
  segment.bytes += tail.size() - frame;
  bytes_ += tail.size() - frame;
  segment.newest = batch.timestamp;
  segment.written = now;
  return batch.first;
}

partition::Forecast MessageLog::forecast(std::uint64_t closed_at) const {
  return [partition = state_.partition, full = std::min(closed_at, state_.segment_bytes),
          next = state_.next, newest = state_.newest,
          last = continues() ? std::optional(segments().back()) : std::nullopt](
             const Bytes& run, WallTime stamp) mutable {
    std::vector<storage::Piece> pieces;
    if (!last || last->bytes >= full) {
      last.emplace().first = next;
      pieces.push_back({segment_file(next), 0, Bytes(storage::preamble(storage::kSegmentFormat))});
    }
    newest = std::max(newest, stamp);
    const wire::Batch batch{next, wire::count_messages(run.view()), newest, run};
    const std::uint64_t position = storage::kPreambleBytes + last->bytes;
    std::string frame;
    append_batch(frame, batch, salt_of(partition, last->first), position);
    const std::string_view head(frame.data(), frame.size() - run.size());
    pieces.push_back({segment_file(last->first), position, Bytes::copy_of(head)});
    pieces.push_back({segment_file(last->first), position + head.size(), run});
    next = next + batch.count;
    last->bytes += frame.size();
    return pieces;
  };
}

void MessageLog::roll(PartitionTime now) {
  // Segments are in order and never overlap.
  WEIR_ASSERT(state_.segments.empty() || state_.segments.back().end <= state_.next);
  tracer_.probe(Probe::segment_rolled, !state_.segments.empty());
  state_.segments.push_back({state_.next, state_.next, 0, WallTime(), now, now});
  state_.indexed = storage::kPreambleBytes;
  files_.tail(segment_file(state_.next)) = storage::preamble(storage::kSegmentFormat);
  files_.tail(index_file(state_.next)) = storage::preamble(storage::kIndexFormat);
}

void MessageLog::drop(Offset segment) {
  tracer_.probe(Probe::segment_dropped);
  const auto found = std::ranges::lower_bound(state_.segments, segment, {}, &Segment::first);
  WEIR_ASSERT(found != state_.segments.end() && found->first == segment);
  WEIR_ASSERT(bytes_ >= found->bytes);
  bytes_ -= found->bytes;
  state_.segments.erase(found);
  state_.digest = Digest(mix(state_.digest.value, segment.value));
  files_.drop(segment_file(segment));
  files_.drop(index_file(segment));
}

const MessageLog::Segment* MessageLog::find(Offset offset) const {
  const auto found = std::ranges::upper_bound(state_.segments, offset, {}, &Segment::end);
  return found != state_.segments.end() && found->first <= offset ? &*found : nullptr;
}

void MessageLog::read(const Segment& segment, std::variant<Offset, WallTime> from,
                      std::uint64_t max_bytes, Completion<std::vector<wire::Batch>> done) const {
  // A reader would report an offset outside its segment as damage.
  WEIR_ASSERT(!std::holds_alternative<Offset>(from) ||
              (segment.first <= std::get<Offset>(from) && std::get<Offset>(from) < segment.end));
  const FileId data = segment_file(segment.first);
  const FileId index = index_file(segment.first);
  read_segment(
      files_.volume(),
      {segment.first, salt_of(state_.partition, segment.first), files_.name(data),
       files_.size(data), files_.name(index), files_.size(index), from, max_bytes, bookmarks_},
      [data, index, suspects = files_.suspects(),
       done = std::move(done)](Result<std::vector<wire::Batch>> batches) {
        if (!batches && batches.error().code != ErrorCode::overloaded)
          suspects->insert({data, index});
        done(std::move(batches));
      });
}

}  // namespace weir::stream
