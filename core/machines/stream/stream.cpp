#include "core/machines/stream/stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/machines/stream/scan.h"
#include "core/routing/topics.h"

namespace weir::stream {
namespace {

/// Retention removes whole segments, so none grows past this fraction of either limit.
constexpr int kSegmentsInALimit = 8;

Result<void> check_step(const wire::TrackingStep& step) {
  return std::visit(
      Overloaded{
          [](const wire::Join& join) {
            return routing::check_name("consumer's name", join.consumer).and_then([&] {
              return join.application.empty()
                         ? Result<void>()
                         : routing::check_name("application's name", join.application);
            });
          },
          [](const wire::Resign&) { return Result<void>(); },
          [](const wire::Remember& remember) -> Result<void> {
            if (remember.bytes.size() <= wire::kMaxRememberedBytes) return {};
            return fail(ErrorCode::too_large,
                        fmt::format("a result to remember is over the limit of {} bytes",
                                    wire::kMaxRememberedBytes));
          },
          [](const auto& other) { return routing::check_name("consumer's name", other.consumer); }},
      step);
}

wire::Stepped<std::monostate> stepped(const Result<void>& result) {
  if (result) return std::monostate();
  return result.error();
}

}  // namespace

Result<void> Stream::admit(const Bytes& command, std::size_t max_message_bytes) const {
  if (!wire::from_consumer(command)) return check_run(command, max_message_bytes);
  Result<void> valid;
  std::size_t steps = 0;
  const bool decoded = wire::for_each_step<wire::TrackingStep>(command, [&](const auto& step) {
    if (valid) valid = check_step(step);
    ++steps;
  });
  if (steps > wire::kMaxStepsInACommand) {
    return fail(ErrorCode::too_large,
                fmt::format("a command is over the limit of {} steps", wire::kMaxStepsInACommand));
  }
  return decoded ? valid : fail(ErrorCode::protocol, "this node does not know that command");
}

void Stream::fetch(const Bytes& command) {
  if (!wire::from_consumer(command)) return results_ ? results_->fetch(command) : void();
  const auto look_up = Overloaded{[](const wire::Resign&) {}, [](const wire::Remember&) {},
                                  [this](const auto& step) { consumers_.fetch(step.consumer); }};
  wire::for_each_step<wire::TrackingStep>(
      command, [&look_up](const auto& step) { std::visit(look_up, step); });
}

Result<std::string> Stream::apply(const Bytes& command, WallTime stamp) {
  if (!wire::from_consumer(command)) return encode_string(store(command, stamp));
  std::string results;
  Encoder result(results);
  const auto take = Overloaded{
      [&](const wire::Join& join) {
        Result<Claim> claim = consumers_.join(join, bounds());
        result(claim ? wire::Stepped<Claim>(std::move(*claim)) : claim.error());
      },
      [&](const wire::StorePosition& step) { result(stepped(consumers_.store(step, bounds()))); },
      [&](const wire::ResetConsumer& step) { result(stepped(consumers_.reset(step, bounds()))); },
      [&](const wire::DeleteConsumer& step) { result(stepped(consumers_.remove(step.consumer))); },
      [&](const wire::Resign& step) {
        consumers_.release(step.lease_owner);
        result(stepped({}));
      },
      [&](const wire::Remember& step) { result(wire::Stepped<std::string>(step.bytes)); }};
  wire::for_each_step<wire::TrackingStep>(command,
                                          [&take](const auto& step) { std::visit(take, step); });
  consumers_.put_away_idle();
  return results;
}

Offset Stream::store(const Bytes& run, WallTime stamp) {
  bool close = false;
  if (!log().segments().empty()) {
    const MessageLog::Segment& last = log().segments().back();
    close = (rules().max_bytes != 0 && last.bytes >= rules().max_bytes / kSegmentsInALimit) ||
            (rules().retention != Duration() &&
             now() - last.opened >= rules().retention / kSegmentsInALimit);
  }
  const Offset first = log().append(run, stamp, now(), close);
  if (results_) results_->keep(run);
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

std::vector<partition::ConsumerLag> Stream::lags() const {
  std::vector<partition::ConsumerLag> all;
  for (const auto& [name, consumer] : consumers_.state().consumers) {
    const Offset lowest = std::max(std::ranges::min(consumer.positions), earliest());
    all.push_back({name, log().next() - std::min(lowest, log().next())});
  }
  return all;
}

Offset Stream::earliest() const {
  return log().segments().empty() ? log().next() : log().segments().front().first;
}

partition::Readiness Stream::scan_readiness(const wire::Scan& request) const {
  // The tracker answers `rejoin` with a write, which sees the current state. So a stale answer is
  // harmless.
  if (request.membership && consumers_.should_rejoin(*request.membership)) {
    return partition::Readiness::settled;
  }
  const bool idle = request.first_segment >= request.end_segment || request.from >= log().next();
  return idle ? partition::Readiness::empty : partition::Readiness::settled;
}

partition::Readiness Stream::readiness(const Bytes& query) const {
  const std::optional<wire::StreamQuery> decoded = decode<wire::StreamQuery>(query);
  if (!decoded) return partition::Readiness::settled;
  if (const auto* scan = std::get_if<wire::Scan>(&*decoded)) return scan_readiness(*scan);
  if (const auto* wanted = std::get_if<wire::GetExcerpt>(&*decoded);
      wanted && log().find(wanted->from)) {
    return partition::Readiness::settled;
  }
  if (const auto* growth = std::get_if<wire::AwaitGrowth>(&*decoded)) {
    return growth->next < log().next() ? partition::Readiness::settled
                                       : partition::Readiness::empty;
  }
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
      Overloaded{[&](const wire::Fetch& request) { read(request, std::move(done)); },
                 [&](const wire::GetBounds&) { done(encode(bounds())); },
                 [&](const wire::AwaitGrowth&) { done(encode(bounds())); },
                 [&](const wire::GetExcerpt& request) { excerpt(request, std::move(done)); },
                 [&](const wire::Scan& request) { scan(request, std::move(done)); },
                 [&](const wire::GetConsumers& request) {
                   consumers_.list(request, bounds(), std::move(done));
                 },
                 [&](const wire::GetResult& request) {
                   results_ ? results_->find(request.key, done)
                            : done(fail(ErrorCode::invalid_argument, "only $result keeps results"));
                 },
                 [&](const wire::SeekTime& request) { seek(request.time, std::move(done)); }},
      *decoded);
}

void Stream::read(const wire::Fetch& request, Completion<Bytes> done) const {
  if (request.from > log().next()) {
    return done(fail(ErrorCode::out_of_range,
                     fmt::format("offset {} is past the end of {}; the next is {}", request.from,
                                 log().state().label, log().next())));
  }
  if (request.from == log().next()) return done(encode(std::vector<wire::Batch>()));
  const MessageLog::Segment* segment = log().find(request.from);
  if (segment == nullptr) {
    // Retention drops only the oldest segment, so a stream has no holes.
    WEIR_ASSERT(request.from < earliest());
    return done(
        fail(ErrorCode::out_of_range,
             fmt::format("offset {} of {} has been removed by retention; the earliest is {}",
                         request.from, log().state().label, earliest())));
  }
  log().read(*segment, request.from, std::min(request.max_bytes, fetch_bytes_),
             [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(encode(*batches)) : done(fail(batches.error()));
             });
}

void Stream::excerpt(const wire::GetExcerpt& request, Completion<Bytes> done) const {
  const MessageLog::Segment* segment = log().find(request.from);
  if (segment == nullptr) return done(encode(wire::Excerpt{bounds()}));
  log().read(
      *segment, request.from, std::min(request.max_bytes, fetch_bytes_),
      [known = bounds(), done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
        batches ? done(encode(wire::Excerpt{known, *batches})) : done(fail(batches.error()));
      });
}

Result<routing::TypeFilter> Stream::type_filter(const std::string& expression) {
  constexpr std::size_t kMaxCached = 32;
  if (const auto known = type_filters_.find(expression); known != type_filters_.end())
    return known->second;
  if (type_filters_.size() == kMaxCached) type_filters_.clear();
  return routing::TypeFilter::compile(expression).map([&](const routing::TypeFilter& filter) {
    return type_filters_[expression] = filter;
  });
}

void Stream::scan(wire::Scan request, Completion<Bytes> done) {
  const Result<routing::TypeFilter> types = type_filter(request.type_filter);
  if (!types) return done(fail(types.error()));
  wire::Scanned nothing{request.from};
  nothing.rejoin = request.membership && consumers_.should_rejoin(*request.membership);
  if (nothing.rejoin || scan_readiness(request) == partition::Readiness::empty)
    return done(encode(nothing));
  const MessageLog::Segment* segment = log().find(request.from);
  if (segment == nullptr) {
    nothing.next = std::max(request.from, std::min(earliest(), request.until.value_or(earliest())));
    nothing.missed = nothing.next - request.from;
    return done(encode(nothing));
  }
  // A scan of no key segments has been answered above.
  WEIR_ASSERT(request.first_segment < request.end_segment);
  // Reads enough for `max_messages`, assuming that keys spread evenly over the key segments.
  const std::uint64_t average = segment->bytes / (segment->end - segment->first) + 1;
  const std::uint64_t bytes =
      average * request.max_messages * kSegments / (request.end_segment - request.first_segment);
  const Offset from = request.from;
  log().read(*segment, from,
             std::min(std::max(bytes + bytes / 4, kIndexIntervalBytes), fetch_bytes_),
             [request = std::move(request), types = *types,
              done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(encode(sift(*batches, request, types))) : done(fail(batches.error()));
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
