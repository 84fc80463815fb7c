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
          [](const wire::Trim&) { return Result<void>(); },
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

Error past_the_end(Offset offset, const MessageLog& log) {
  return {ErrorCode::out_of_range, fmt::format("offset {} is past the end of {}; the next is {}",
                                               offset, log.state().label, log.next())};
}

/// The size of the run's first messages that make one batch. A reader gets a batch whole, however
/// little of it is wanted.
std::size_t bytes_of_batch(std::string_view run) {
  if (run.size() <= 2 * wire::kMaxBatchBytes) return run.size();
  std::size_t end = 0;
  while (end < wire::kMaxBatchBytes) end = wire::end_of_message(run, end);
  return end;
}

Stamps stamps_of(const Bytes& run, WallTime stored, bool mixed) {
  const std::int64_t own = wire::milliseconds_of(stored);
  std::int64_t latest = 0;
  wire::StampedView view;
  for (Decoder decoder(run); !decoder.at_end() && !decoder.failed();) {
    // A message that has no such field leaves this as it is.
    constexpr std::int64_t kNoField = std::numeric_limits<std::int64_t>::min();
    view.timestamp = kNoField;
    decoder(view);
    latest = std::max(latest, view.timestamp >= 0 ? *view.timestamp : own);
    if (view.timestamp == kNoField && !mixed) break;
  }
  return {latest, latest - std::max<std::int64_t>(own, 0)};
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
  const auto look_up =
      Overloaded{[](const wire::Resign&) {}, [](const wire::Remember&) {}, [](const wire::Trim&) {},
                 [this](const auto& step) { consumers_.fetch(step.consumer); }};
  wire::for_each_step<wire::TrackingStep>(
      command, [&look_up](const auto& step) { std::visit(look_up, step); });
}

Result<std::string> Stream::apply(const Bytes& command, WallTime stamp) {
  if (!wire::from_consumer(command)) return encode_string(store(command, stamp, /*mixed=*/false));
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
      [&](const wire::Trim& step) {
        const Result<Offset> left = trim(step.before.value_or(log().next()));
        result(left ? wire::Stepped<Offset>(*left) : left.error());
      },
      [&](const wire::Remember& step) { result(wire::Stepped<std::string>(step.bytes)); }};
  wire::for_each_step<wire::TrackingStep>(command,
                                          [&take](const auto& step) { std::visit(take, step); });
  consumers_.put_away_idle();
  return results;
}

Result<std::string> Stream::apply_whole(const Bytes& run, WallTime stamp) {
  if (wire::from_consumer(run)) return apply(run, stamp);
  return encode_string(store(run, stamp, /*mixed=*/true));
}

std::uint64_t Stream::segment_limit() const {
  constexpr std::uint64_t kNone = std::numeric_limits<std::uint64_t>::max();
  return std::min(rules().max_bytes != 0 ? rules().max_bytes / kSegmentsInALimit : kNone,
                  rules().segment_bytes != 0 ? rules().segment_bytes : kNone);
}

partition::Forecast Stream::forecast() const {
  return [of_batch = log().forecast(segment_limit())](Bytes rest, WallTime stamp) {
    std::vector<storage::Piece> pieces;
    while (!rest.empty()) {
      const Bytes batch = rest.slice(0, bytes_of_batch(rest.view()));
      std::ranges::move(of_batch(batch, stamp), std::back_inserter(pieces));
      rest = rest.slice(batch.size());
    }
    return pieces;
  };
}

bool Stream::is_segment_over() const {
  if (log().segments().empty()) return false;
  const MessageLog::Segment& last = log().segments().back();
  const Duration age = now() - last.opened;
  return last.bytes >= segment_limit() ||
         (rules().retention != Duration() && age >= rules().retention / kSegmentsInALimit) ||
         (rules().segment_age != Duration() && age >= rules().segment_age);
}

Offset Stream::store(const Bytes& run, WallTime stamp, bool mixed) {
  const Offset first = log().next();
  const WallTime stored = std::max(log().state().newest, stamp);
  for (Bytes rest = run; !rest.empty();) {
    // Version 1 made one batch of any run, and its entries must give the same files.
    const Bytes batch = rest.slice(0, table_.started() ? bytes_of_batch(rest.view()) : rest.size());
    log().append(batch, stamp, now(), is_segment_over(),
                 table_.started() ? std::optional(stamps_of(batch, stored, mixed)) : std::nullopt);
    rest = rest.slice(batch.size());
  }
  if (results_) results_->keep(run);
  enforce();
  return first;
}

Result<Offset> Stream::trim(Offset before) {
  if (before > log().next()) return fail(past_the_end(before, log()));
  tracer().probe(Probe::stream_trimmed, before > earliest());
  trimmed_ = std::max(trimmed_, before);
  while (!log().segments().empty() && log().segments().front().end <= trimmed_)
    log().drop(log().segments().front().first);
  return earliest();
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
  return log().segments().empty() ? log().next()
                                  : std::max(trimmed_, log().segments().front().first);
}

partition::Readiness Stream::scan_readiness(const wire::Scan& request) const {
  // The tracker answers `rejoin` with a write, which sees the current state. So a stale answer is
  // harmless.
  if (has_grown(request) || (request.membership && consumers_.should_rejoin(*request.membership))) {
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
      wanted && segment_with(wanted->from)) {
    return partition::Readiness::settled;
  }
  if (const auto* wanted = std::get_if<wire::GetBounds>(&*decoded); wanted && wanted->roughly)
    return partition::Readiness::settled;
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
                 [&](const wire::SeekStamp& request) { seek(request, std::move(done)); },
                 [&](const wire::SeekTime& request) { seek(request.time, std::move(done)); }},
      *decoded);
}

void Stream::read(const wire::Fetch& request, Completion<Bytes> done) const {
  if (request.from > log().next()) return done(fail(past_the_end(request.from, log())));
  if (request.from == log().next()) return done(encode(std::vector<wire::Batch>()));
  const MessageLog::Segment* segment = segment_with(request.from);
  if (segment == nullptr) {
    // Retention drops only the oldest segment, so a stream has no holes.
    WEIR_ASSERT(request.from < earliest());
    return done(fail(
        ErrorCode::out_of_range,
        fmt::format("offset {} of {} has been {}; the earliest is {}", request.from,
                    log().state().label,
                    request.from < trimmed_ ? "deleted" : "removed by retention", earliest())));
  }
  log().read(*segment, request.from, std::min(request.max_bytes, fetch_bytes_),
             [done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               batches ? done(encode(*batches)) : done(fail(batches.error()));
             });
}

void Stream::excerpt(const wire::GetExcerpt& request, Completion<Bytes> done) const {
  const MessageLog::Segment* segment = segment_with(request.from);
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
  if (has_grown(request)) nothing.partitions = partitions();
  if (nothing.rejoin || has_grown(request) ||
      scan_readiness(request) == partition::Readiness::empty)
    return done(encode(nothing));
  const MessageLog::Segment* segment = segment_with(request.from);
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
  log().read(
      *segment, time, 0,
      [from = earliest(), done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
        batches ? done(encode(std::max(from, batches->front().first)))
                : done(fail(batches.error()));
      });
}

void Stream::seek(const wire::SeekStamp& request, Completion<Bytes> done) const {
  const Offset from = std::max(request.from, earliest());
  const auto latest = [](const MessageLog::Segment& each) { return each.stamps_or_guess().latest; };
  const auto& segments = log().segments();
  const auto segment = !request.timestamp
                           ? std::ranges::max_element(segments, {}, latest)
                           : std::ranges::find_if(segments, [&](const MessageLog::Segment& each) {
                               return each.end > from && latest(each) >= *request.timestamp;
                             });
  if (segment == segments.end()) return done(encode(wire::Bounds{log().next(), log().next()}));
  // No message that was stored earlier has such a timestamp.
  const std::int64_t stored =
      std::max<std::int64_t>(request.timestamp.value_or(latest(*segment)), 0) -
      segment->stamps_or_guess().lead;
  const WallTime time{std::chrono::milliseconds(std::max<std::int64_t>(stored, 0))};
  log().read(*segment, std::min(time, segment->newest), 0,
             [from, end = segment->end,
              done = std::move(done)](const Result<std::vector<wire::Batch>>& batches) {
               if (!batches) return done(fail(batches.error()));
               done(encode(wire::Bounds{std::max(from, batches->front().first), end}));
             });
}

}  // namespace weir::stream
