#include "core/machines/stream/stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::stream {
namespace {

constexpr std::uint64_t kMaxFetchBytes = std::uint64_t{4} << 20U;
/// Retention removes whole segments, so none grows past this fraction of either limit.
constexpr int kSegmentsInALimit = 8;

}  // namespace

Offset Stream::store(const Bytes& run, WallTime stamp) {
  bool close = false;
  if (!log().segments().empty()) {
    const MessageLog::Segment& last = log().segments().back();
    close = (rules().max_bytes != 0 && last.bytes >= rules().max_bytes / kSegmentsInALimit) ||
            (rules().retention != Duration() &&
             now() - last.opened >= rules().retention / kSegmentsInALimit);
  }
  const Offset first = log().append(run, stamp, now(), close);
  enforce();
  return first;
}

std::optional<PartitionTime> Stream::next_due() const {
  if (rules().retention == Duration() || log().segments().empty()) return std::nullopt;
  return log().segments().front().written + rules().retention;
}

void Stream::enforce() {
  while (!log().segments().empty()) {
    const MessageLog::Segment& oldest = log().segments().front();
    const std::optional<PartitionTime> expiry = next_due();
    const bool surplus =
        rules().max_bytes != 0 && log().bytes() - oldest.bytes >= rules().max_bytes;
    if (!surplus && (!expiry || now() < *expiry)) return;
    log().drop(oldest.first);
  }
}

Offset Stream::earliest() const {
  return log().segments().empty() ? log().next() : log().segments().front().first;
}

partition::Readiness Stream::readiness(const Bytes& query) const {
  const std::optional<wire::StreamQuery> decoded = decode<wire::StreamQuery>(query);
  if (!decoded) return partition::Readiness::settled;
  const auto* request = std::get_if<wire::Fetch>(&*decoded);
  if (request == nullptr || request->from > log().next() || request->from < earliest()) {
    return partition::Readiness::current;
  }
  return request->from < log().next() ? partition::Readiness::settled : partition::Readiness::empty;
}

void Stream::query(const Bytes& query, Completion<Bytes> done) {
  const std::optional<wire::StreamQuery> decoded = decode<wire::StreamQuery>(query);
  if (!decoded) return done(fail(ErrorCode::protocol, "the query cannot be decoded"));
  std::visit(
      Overloaded{
          [&](const wire::Fetch& request) { fetch(request, std::move(done)); },
          [&](const wire::GetBounds&) { done(encode(wire::Bounds{earliest(), log().next()})); },
          [&](const wire::SeekTime& request) { seek(request.time, std::move(done)); }},
      *decoded);
}

void Stream::fetch(const wire::Fetch& request, Completion<Bytes> done) const {
  if (request.from > log().next()) {
    return done(fail(ErrorCode::out_of_range,
                     fmt::format("offset {} is past the end of {}; the next is {}", request.from,
                                 log().state().label, log().next())));
  }
  if (request.from == log().next()) return done(encode(std::vector<wire::Batch>()));
  const MessageLog::Segment* segment = log().find(request.from);
  if (segment == nullptr) {
    return done(
        fail(ErrorCode::out_of_range,
             fmt::format("offset {} of {} has been removed by retention; the earliest is {}",
                         request.from, log().state().label, earliest())));
  }
  log().read(*segment, request.from, std::min(request.max_bytes, kMaxFetchBytes),
             [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(encode(*batches)) : done(fail(batches.error()));
             });
}

void Stream::seek(WallTime time, Completion<Bytes> done) const {
  const auto segment =
      std::ranges::lower_bound(log().segments(), time, {}, &MessageLog::Segment::newest);
  if (segment == log().segments().end()) return done(encode(log().next()));
  log().read(*segment, time, 0,
             [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(encode(batches->front().first)) : done(fail(batches.error()));
             });
}

}  // namespace weir::stream
