#include "core/frontends/api/stream_read.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "core/base/times.h"
#include "core/client/tools/places.h"
#include "core/frontends/api/call.h"
#include "core/routing/topics.h"

namespace weir::api {
namespace {

/// A response ends with the message that passes this size.
constexpr std::size_t kMaxReplyBytes = std::size_t{4} << 20U;
/// A search that has read this much ends, and the client goes on from its cursor.
constexpr std::size_t kMaxScannedBytes = std::size_t{32} << 20U;
constexpr std::size_t kFetchBytes = std::size_t{1} << 20U;
/// Another reader holds a claim until its response has been read.
constexpr Duration kClaimPatience = std::chrono::seconds(10);

[[noreturn]] void refuse_as_taken(const std::string& consumer) {
  throw Stop({ErrorCode::conflict,
              fmt::format("another reader holds the consumer '{}'; try again once it has finished",
                          consumer)});
}

void expect_same_stream(const Cursor& cursor, const OffsetRange& range, const std::string& stream) {
  if (cursor.stream_id == 0 || cursor.stream_id == range.stream_id) return;
  throw Stop({ErrorCode::not_found,
              fmt::format("the cursor is not of '{}', which may have been deleted and made again",
                          stream)});
}

}  // namespace

std::optional<Cursor> Cursor::parse(const std::string& text) {
  Cursor cursor;
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto read = [&](auto& number) {
    const auto [stop, error] = std::from_chars(at, end, number);
    at = stop;
    return error == std::errc();
  };
  if (!read(cursor.stream_id) || at == end) return std::nullopt;
  for (std::set<std::uint32_t> seen; at != end;) {
    auto& [partition, offset] = cursor.places.emplace_back();
    if (*at++ != '_' || !read(partition) || at == end || *at++ != '.' || !read(offset.value) ||
        !seen.insert(partition).second) {
      return std::nullopt;
    }
  }
  return cursor;
}

std::string Cursor::text() const {
  std::string whole = std::to_string(stream_id);
  for (const auto& [partition, offset] : places) whole += fmt::format("_{}.{}", partition, offset);
  return whole;
}

StreamRead::StreamRead(const Fields& fields, std::uint64_t turn)
    : stream_(fields.required("stream")),
      partition_(fields.number<std::uint32_t>("partition")),
      count_(fields.number<std::uint32_t>("count", 1, kMaxItems).value_or(100)),
      consumer_(fields.text("consumer")),
      commits_(consumer_ && fields.flag("commit", true)),
      filter_(fields.text("filter")),
      contains_(fields.text("contains")),
      turn_(turn) {
  if (filter_) must(routing::check_filter(*filter_));
  if (consumer_) must(routing::check_name("consumer's name", *consumer_));
  if (consumer_ && (filter_ || contains_))
    reject("a 'consumer' gets every message, so it takes no 'filter' or 'contains'");
  const std::string from = fields.text("from").value_or("start");
  if (std::optional<Cursor> given = Cursor::parse(from)) {
    if (consumer_) reject("a 'consumer' goes on from its own position, and not from a cursor");
    cursor_ = std::move(*given);
    std::erase_if(cursor_.places,
                  [this](const auto& each) { return partition_ && each.first != partition_; });
  } else if (from.starts_with('-')) {
    from_ = Edge::end;
    back_ = must(parse_count(from.substr(1), 0, tools::kAllMessages));
  } else {
    from_ = fields.parsed("from", tools::parse_position).value_or(Edge::start);
  }
}

Offset StreamRead::start_in(Client& client, std::uint32_t partition,
                            const OffsetRange& range) const {
  const Offset first = must(tools::first_offset(client, stream_, partition, from_, range));
  return Offset(first.value - std::min(back_, first - std::min(first, range.earliest)));
}

bool StreamRead::is_full() const {
  return messages_.size() >= count_ || bytes_ >= kMaxReplyBytes ||
         scanned_bytes_ >= kMaxScannedBytes;
}

bool StreamRead::selects(const Message& message) const {
  const auto has = [this](const std::optional<std::string>& text) {
    return text && text->find(*contains_) != std::string::npos;
  };
  if (filter_ && *filter_ != "#" && !routing::covers(*filter_, message.topic)) return false;
  return !contains_ || has(message.topic) || has(message.payload) || has(message.key) ||
         has(message.id) || std::ranges::any_of(message.headers, has, &Header::value);
}

void StreamRead::add(const StoredMessage& stored) {
  bytes_ += messages_.emplace_back(tools::stored_text(stored)).size();
}

void StreamRead::pass(Client& client) {
  const StreamInfo stream = must(client.stream(stream_));
  ends_.clear();
  if (consumer_) return read_as_consumer(client, stream);

  // A partition that a cursor lacks has been added since, so all of it is new to the reader.
  const bool resumes = cursor_.stream_id != 0;
  const std::size_t known = cursor_.places.size();
  std::set<std::uint32_t> listed;
  for (const auto& [partition, next] : cursor_.places) listed.insert(partition);
  for (std::uint32_t each = 0; each < (partition_ ? 1 : stream.partitions.size()); ++each) {
    if (!listed.contains(partition_.value_or(each)))
      cursor_.places.emplace_back(partition_.value_or(each), Offset());
  }
  std::size_t visited = 0;
  for (std::size_t place = 0; place < cursor_.places.size(); ++place) {
    auto& [partition, next] = cursor_.places[place];
    if (is_full() && place < known) continue;
    const OffsetRange range = must(client.offsets(stream_, partition));
    expect_same_stream(cursor_, range, stream_);
    cursor_.stream_id = range.stream_id;
    if (place >= known) next = resumes ? range.earliest : start_in(client, partition, range);
    must(tools::first_offset(client, stream_, partition, next, range));
    ends_.push_back({stream_, range.stream_id, partition, range.next});
    if (is_full()) continue;
    read_plainly(client, partition, next, range);
    visited = place + 1;
  }
  cut_short_ = is_full();
  // So that a busy partition does not keep a reader from the others.
  std::ranges::rotate(cursor_.places,
                      cursor_.places.begin() + static_cast<std::ptrdiff_t>(visited));
}

void StreamRead::read_plainly(Client& client, std::uint32_t partition, Offset& next,
                              const OffsetRange& range) {
  constexpr std::size_t kUsualMessageBytes = 512;
  while (next < range.next && !is_full()) {
    const std::size_t bytes =
        filter_ || contains_
            ? kFetchBytes
            : std::min(kFetchBytes, (count_ - messages_.size()) * kUsualMessageBytes + bytes_);
    for (const StoredMessage& stored :
         must(client.fetch({stream_, partition, next, bytes, {}, range.stream_id}).get())) {
      if (is_full() || stored.offset >= range.next) return;
      next = stored.offset + 1;
      scanned_bytes_ += routing::message_bytes(stored.message) + sizeof stored;
      if (selects(stored.message)) add(stored);
    }
  }
}

void StreamRead::read_as_consumer(Client& client, const StreamInfo& stream) {
  std::map<std::uint32_t, Offset> positions;
  std::uint64_t lag = 0;
  for (const ConsumerInfo& info : must(client.consumers(stream_))) {
    if (info.name != consumer_) continue;
    positions[info.partition] = std::ranges::min(info.positions);
    lag += info.lag;
  }
  const std::size_t partitions = partition_ ? 1 : stream.partitions.size();
  const std::size_t first = lag > count_ ? turn_ % partitions : 0;
  cursor_ = {};
  for (std::size_t each = 0; each < partitions; ++each) {
    const std::uint32_t partition =
        partition_.value_or(static_cast<std::uint32_t>((first + each) % partitions));
    const OffsetRange range = must(client.offsets(stream_, partition));
    cursor_.stream_id = range.stream_id;
    ends_.push_back({stream_, range.stream_id, partition, range.next});
    const auto stored = positions.find(partition);
    const bool is_new = stored == positions.end();
    // A partition that was added may be younger than the consumer, so all of its messages are due.
    Offset next = !is_new ? stored->second
                  : !positions.empty() && partition >= stream.first_partitions
                      ? range.earliest
                      : start_in(client, partition, range);
    if (commits_ && next < range.next && !is_full()) {
      next = track(client, partition, next, range);
    } else if (is_new) {
      must(must(client.tracker({stream_, *consumer_, partition, next})).close());
    }
    if (!commits_) {
      missed_ += range.earliest - std::min(next, range.earliest);
      next = std::max(next, range.earliest);
      read_plainly(client, partition, next, range);
    }
    cursor_.places.emplace_back(partition, next);
  }
}

Offset StreamRead::track(Client& client, std::uint32_t partition, Offset first,
                         const OffsetRange& range) {
  Tracker tracker =
      must(client.tracker({.stream = stream_,
                           .consumer = *consumer_,
                           .partition = partition,
                           .min_index = first,
                           .max_index_exclusive = range.next,
                           .max_fetch_size = count_ - static_cast<std::uint32_t>(messages_.size()),
                           .max_fetch_bytes = kMaxReplyBytes - bytes_}));
  // Waiting for one claim while it holds another could deadlock two readers.
  TrackedBatch batch = must(tracker.fetch(claims_.empty() ? kClaimPatience : Duration()).get());
  // Segments may be at different positions, so a whole batch may have been passed already.
  for (Offset reached = first; batch.messages.empty() && batch.missed == 0 && !batch.finished &&
                               std::exchange(reached, batch.next) < batch.next;) {
    batch = must(tracker.fetch(Duration()).get());
  }
  if (batch.claim.positions.empty()) {
    if (claims_.empty()) refuse_as_taken(*consumer_);
    return first;
  }
  missed_ += batch.missed;
  for (const StoredMessage& stored : batch.messages) add(stored);
  if (!batch.messages.empty() || batch.missed > 0) {
    claims_.push_back({std::move(tracker), batch.claim.epoch, batch.next});
  } else {
    static_cast<void>(tracker.store(batch.claim.epoch, batch.next).get());
  }
  return batch.next;
}

void StreamRead::commit() {
  for (Held& each : claims_) each.tracker.store(each.epoch, each.next);
}

std::string StreamRead::reply() const {
  return list_text("messages", messages_, {{"next", cursor_.text()}, {"missed", missed_}});
}

void commit_cursor(Client& client, const std::string& stream, const std::string& consumer,
                   const Cursor& cursor) {
  for (const auto& [partition, next] : cursor.places) {
    const OffsetRange range = must(client.offsets(stream, partition));
    expect_same_stream(cursor, range, stream);
    if (next > range.next) must(tools::first_offset(client, stream, partition, next, range));
  }
  bool moved = false;
  try {
    for (const auto& [partition, next] : cursor.places) {
      Tracker tracker = stepwise(client.tracker({.stream = stream,
                                                 .consumer = consumer,
                                                 .partition = partition,
                                                 .min_index = next,
                                                 .max_index_exclusive = next,
                                                 .max_fetch_size = 1,
                                                 .single_tracker = true}));
      const Claim claim = stepwise(tracker.fetch(kClaimPatience).get()).claim;
      if (claim.positions.size() < kSegments) refuse_as_taken(consumer);
      if (std::ranges::min(claim.positions) < next) {
        stepwise(tracker.store(claim.epoch, next).get());
        moved = true;
      }
      static_cast<void>(tracker.close());
    }
  } catch (const Stop& stop) {
    if (!moved) throw;
    throw Stop(
        {ErrorCode::unknown_outcome, "only some partitions have moved: " + stop.why.message});
  }
}

}  // namespace weir::api
