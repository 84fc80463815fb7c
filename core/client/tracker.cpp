#include "core/client/tracker.h"

#include <algorithm>
#include <utility>

namespace weir {

std::optional<std::string_view> header_of(const Message& message, std::string_view name) {
  const auto found = std::ranges::find(message.headers, name, &Header::name);
  if (found == message.headers.end() || !found->value) return std::nullopt;
  return *found->value;
}

std::string place_of(std::string_view stream, const StoredMessage& stored) {
  const std::uint32_t partition = stored.message.partition.value_or(0);
  return partition == 0 ? fmt::format("{}:{}", stream, stored.offset)
                        : fmt::format("{}/{}:{}", stream, partition, stored.offset);
}

std::uint32_t segment_of(std::string_view routing_key) {
  return wire::segment_of(routing_key, std::nullopt, Offset());
}

std::uint32_t segment_of(const StoredMessage& stored) {
  return wire::segment_of(stored.message.key, stored.message.id, stored.offset);
}

}  // namespace weir

namespace weir::client {

std::optional<std::vector<StoredMessage>> unpack(const wire::Scanned& scanned,
                                                 std::uint32_t partition) {
  std::vector<StoredMessage> messages;
  messages.reserve(scanned.messages.size());
  for (const wire::Batch& each : scanned.messages) {
    std::optional<Message> message = decode<Message>(each.messages);
    if (!message) return std::nullopt;
    message->partition = partition;
    messages.push_back({std::move(*message), each.first, each.timestamp});
  }
  return messages;
}

Tracker::Tracker(Environment environment, routing::Cluster& cluster,
                 const wire::DestinationMap& stream, TrackerOptions options, Duration timeout)
    : LinkedConsumer(environment, cluster, stream, options.partition, timeout),
      options_(std::move(options)),
      partitions_(stream.options.partitions) {}

void Tracker::join(Completion<void> done) {
  take_step<Claim>(
      link_,
      wire::Join{options_.consumer, link_.lease_owner(), options_.min_index,
                 options_.single_tracker, options_.application},
      [this, done = std::move(done)](Result<Claim> claim) {
        // Joining twice does no harm, so an unknown outcome can be reported as a plain failure.
        if (!claim) return done(fail(routing::failure_of(claim.error())));
        if (claim->end > kSegments || claim->first + claim->positions.size() != claim->end) {
          return done(fail(undecodable_answer()));
        }
        adopt(std::move(*claim));
        link_.keep_alive([this] { return !closed_; });
        done({});
      });
}

void Tracker::adopt(Claim claim) {
  if (std::exchange(claim_, std::move(claim)).epoch == claim_.epoch || claim_.positions.empty())
    return;
  const Offset reached = cursor_;
  rewind();
  // A tracker that must see every message may not skip ahead to its new key segments' positions.
  if (std::exchange(generation_, claim_.generation) == claim_.generation &&
      options_.ignore_segment) {
    cursor_ = std::min(cursor_, reached);
  }
}

void Tracker::demand_rewind() {
  rewind_due_ = true;
  if (end_fetch_)
    std::exchange(end_fetch_, nullptr)(fail(ErrorCode::unavailable, "a batch must be repeated"));
}

void Tracker::rewind() {
  rewind_due_ = false;
  if (!claim_.positions.empty()) cursor_ = std::ranges::min(claim_.positions);
}

void Tracker::fetch(Duration wait, std::optional<Offset> from, Completion<TrackedBatch> done) {
  wait = bounded_wait(wait);
  auto [operation, finish] = operations_.begin(timeout_ + wait, std::move(done));
  end_fetch_ = finish;
  if (interrupted_) return interrupt();
  rewind_due_ ? demand_rewind() : scan({operation, std::move(finish), clock_.now() + wait, from});
}

void Tracker::interrupt() {
  interrupted_ = true;
  if (end_fetch_)
    std::exchange(end_fetch_, nullptr)(fail(ErrorCode::closed, "the tracker is stopping"));
}

void Tracker::scan(const Fetch& fetch) {
  const bool claimed = claim_.epoch != ClaimEpoch();
  const Offset from = fetch.from.value_or(cursor_);
  const bool whole = claimed && options_.ignore_segment;
  const bool at_limit =
      claimed && options_.max_index_exclusive && from >= *options_.max_index_exclusive;
  const wire::Scan request{from,
                           options_.max_index_exclusive,
                           options_.max_fetch_size,
                           options_.max_fetch_bytes,
                           whole ? 0 : claim_.first,
                           whole ? kSegments : claim_.end,
                           options_.type_filter,
                           options_.target,
                           {{options_.consumer, link_.lease_owner(), claim_.epoch}},
                           partitions_};
  link_.ask<wire::Scanned>(
      *fetch.operation, encode(wire::StreamQuery(request)),
      at_limit ? clock_.now() : fetch.wait_until,
      [this, fetch, from](const wire::Scanned& scanned) { on_scanned(fetch, from, scanned); });
}

void Tracker::on_scanned(const Fetch& fetch, Offset from, const wire::Scanned& scanned) {
  if (scanned.rejoin) {
    return join(fetch.operation->guard([this, fetch](const Result<void>& joined) {
      joined ? scan(fetch) : fetch.operation->fail(joined.error());
    }));
  }
  std::optional<std::vector<StoredMessage>> messages = unpack(scanned, options_.partition);
  if (!messages) return fetch.operation->fail(undecodable_answer());
  const bool claimed = claim_.epoch != ClaimEpoch();
  const bool finished =
      claimed && options_.max_index_exclusive && scanned.next >= *options_.max_index_exclusive;
  const bool grown = scanned.partitions > partitions_;
  if (grown) partitions_ = scanned.partitions;
  if (scanned.next == from && !finished && !grown && clock_.now() < fetch.wait_until)
    return scan(fetch);
  if (!fetch.from && !options_.ignore_segment) {
    std::erase_if(*messages, [this](const StoredMessage& each) {
      const std::uint32_t segment = weir::segment_of(each);
      return !claim_.holds(segment) || each.offset < claim_.positions[segment - claim_.first];
    });
  }
  if (claimed) cursor_ = scanned.next;
  fetch.finish(TrackedBatch{claim_, std::move(*messages), scanned.next, scanned.missed, finished,
                            partitions_});
}

void Tracker::store(ClaimEpoch claim, Offset position, Completion<void> done) {
  take_step<void>(link_, wire::StorePosition{options_.consumer, claim, position},
                  [this, claim, position, done = std::move(done)](const Result<void>& stored) {
                    if (stored && claim == claim_.epoch) {
                      for (Offset& each : claim_.positions) each = std::max(each, position);
                    }
                    done(stored);
                  });
}

void Tracker::reset(ClaimEpoch claim, Offset position, Completion<void> done) {
  take_step<void>(link_, wire::ResetConsumer{options_.consumer, claim, position}, std::move(done));
}

void Tracker::recall(const wire::Effect& effect, Completion<std::optional<std::string>> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  link_.ask<std::optional<wire::Receipt>>(
      *begun.first, wire::EffectQuery{effect}, std::nullopt,
      [finish = begun.second](const std::optional<wire::Receipt>& found) {
        if (!found) return finish(std::nullopt);
        if (const auto* passed = std::get_if<Error>(&found->result)) return finish(fail(*passed));
        const auto stepped =
            decode<wire::Stepped<std::string>>(Bytes(std::get<std::string>(found->result)));
        const auto* bytes = stepped ? std::get_if<std::string>(&*stepped) : nullptr;
        bytes != nullptr ? finish(*bytes) : finish(fail(undecodable_answer()));
      });
}

void Tracker::remember(const wire::Effect& effect, std::string bytes,
                       Completion<std::string> done) {
  take_step<std::string>(link_, wire::Remember{std::move(bytes)}, std::move(done), effect);
}

void Tracker::close(Completion<void> done) {
  closed_ = true;
  operations_.abandon(closed());
  // A claim also ends when its tracker falls silent, so a stop need not wait for a cluster that is
  // away.
  constexpr Duration kLongestFarewell = std::chrono::seconds(10);
  take_step<void>(link_, wire::Resign{link_.lease_owner()},
                  operations_.begin(std::min(timeout_, kLongestFarewell), std::move(done)).second);
}

}  // namespace weir::client
