#include "core/machines/stream/stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::stream {
namespace {

using storage::FileId;
using storage::FileKind;

constexpr std::uint64_t kMaxFetchBytes = std::uint64_t{4} << 20U;
/// Over all of a node's partitions.
constexpr std::size_t kMaxBytesBeingRead = std::size_t{64} << 20U;

FileId segment_file(Offset first) { return {first.value, FileKind::segment}; }
FileId index_file(Offset first) { return {first.value, FileKind::index}; }

/// Each encoded message starts with its size.
std::uint32_t count_messages(std::string_view run) {
  std::uint32_t count = 0;
  for (std::size_t at = 0; at + 4 <= run.size(); at += 4 + load<std::uint32_t>(run.data() + at)) {
    ++count;
  }
  return count;
}

}  // namespace

Result<void> Stream::admit(const Bytes& command, std::size_t max_message_bytes) const {
  Decoder decoder(command);
  do {
    wire::MessageView message;
    decoder(message);
    if (decoder.failed()) return fail(ErrorCode::protocol, "a message cannot be decoded");
    if (Result<void> valid = routing::check_message(message, max_message_bytes); !valid) {
      return valid;
    }
  } while (!decoder.at_end());
  return {};
}

Result<std::string> Stream::apply(const Bytes& command, WallTime stamp) {
  if (!state_.segments.empty()) stamp = std::max(stamp, state_.segments.back().newest);
  if (state_.segments.empty() ||
      files_.size(segment_file(state_.segments.back().first)) >= state_.segment_bytes) {
    roll();
  }
  Segment& segment = state_.segments.back();
  const wire::Batch batch{state_.next, count_messages(command.view()), stamp, command};
  const SegmentSalt salt = salt_of(state_.partition, segment.first);
  const std::uint64_t position = files_.size(segment_file(segment.first));
  if (position - state_.indexed >= std::min(kIndexIntervalBytes, state_.segment_bytes / 4)) {
    append_index_entry(files_.tail(index_file(segment.first)), {batch.first, stamp, position},
                       salt);
    state_.indexed = position;
  }
  std::string& tail = files_.tail(segment_file(segment.first));
  const std::size_t frame = tail.size();
  append_batch(tail, batch, salt, position);
  // The frame's header is its size and its checksum.
  state_.digest = Digest(mix(state_.digest.value, load<std::uint64_t>(&tail[frame])));
  state_.next = batch.first + batch.count;
  segment.newest = stamp;
  return encode_string(batch.first);
}

void Stream::roll() {
  tracer_.probe(Probe::segment_rolled, !state_.segments.empty());
  state_.segments.push_back({state_.next, WallTime()});
  state_.indexed = storage::kPreambleBytes;
  files_.tail(segment_file(state_.next)) = storage::preamble(storage::kSegmentFormat);
  files_.tail(index_file(state_.next)) = storage::preamble(storage::kIndexFormat);
}

partition::Readiness Stream::readiness(const Bytes& query) const {
  const std::optional<wire::StreamQuery> decoded = decode<wire::StreamQuery>(query);
  if (!decoded) return partition::Readiness::settled;
  const auto* request = std::get_if<wire::Fetch>(&*decoded);
  if (request == nullptr || request->from > state_.next) return partition::Readiness::current;
  return request->from < state_.next ? partition::Readiness::settled : partition::Readiness::empty;
}

void Stream::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::StreamQuery> decoded = decode<wire::StreamQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  std::visit(
      Overloaded{[&](const wire::Fetch& request) { fetch(request, std::move(done)); },
                 [&](const wire::GetBounds&) { done(encode(wire::Bounds{Offset(), state_.next})); },
                 [&](const wire::SeekTime& request) { seek(request.time, std::move(done)); }},
      *decoded);
}

void Stream::fetch(const wire::Fetch& request, Completion<Bytes> done) {
  if (request.from > state_.next) {
    return done(fail(ErrorCode::out_of_range,
                     fmt::format("offset {} is past the end of the partition; the next is {}",
                                 request.from, state_.next)));
  }
  if (request.from == state_.next) return done(encode(std::vector<wire::Batch>()));
  const auto after = std::ranges::upper_bound(state_.segments, request.from, {}, &Segment::first);
  read(std::prev(after)->first, request.from, std::min(request.max_bytes, kMaxFetchBytes),
       [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
         batches ? done(encode(*batches)) : done(fail(batches.error()));
       });
}

void Stream::seek(WallTime time, Completion<Bytes> done) {
  const auto segment = std::ranges::lower_bound(state_.segments, time, {}, &Segment::newest);
  if (segment == state_.segments.end()) return done(encode(state_.next));
  read(segment->first, time, 0,
       [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
         batches ? done(encode(batches->front().first)) : done(fail(batches.error()));
       });
}

void Stream::read(Offset segment, std::variant<Offset, WallTime> from, std::uint64_t max_bytes,
                  Completion<std::vector<wire::Batch>> done) {
  if (files_.volume().bytes_being_read() > kMaxBytesBeingRead) {
    return done(fail(ErrorCode::overloaded, "the node's disk is busy with other reads"));
  }
  read_segment(files_.volume(),
               {segment, salt_of(state_.partition, segment), files_.name(segment_file(segment)),
                files_.size(segment_file(segment)), files_.name(index_file(segment)),
                files_.size(index_file(segment)), from, max_bytes, bookmarks_},
               [segment, suspects = files_.suspects(),
                done = std::move(done)](Result<std::vector<wire::Batch>> batches) {
                 if (!batches) suspects->insert({segment_file(segment), index_file(segment)});
                 done(std::move(batches));
               });
}

}  // namespace weir::stream
