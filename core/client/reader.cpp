#include "core/client/reader.h"

#include <algorithm>
#include <utility>

#include "core/routing/layout.h"
#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::client {
namespace {

Result<std::vector<StoredView>> unpack(const Bytes& answer, const FetchOptions& options) {
  const auto batches = decode<std::vector<wire::Batch>>(answer);
  if (!batches) return fail(undecodable_answer());
  std::vector<StoredView> messages;
  std::size_t expected = 0;
  for (const wire::Batch& batch : *batches) {
    expected += std::min<std::size_t>(batch.count, batch.messages.size() / sizeof(std::uint32_t));
  }
  messages.reserve(expected);
  std::size_t bytes = 0;
  for (const wire::Batch& batch : *batches) {
    Decoder decoder(batch.messages);
    for (Offset offset = batch.first; !decoder.at_end(); ++offset) {
      StoredView& stored = messages.emplace_back();
      decoder(stored.message);
      if (decoder.failed()) return fail(undecodable_answer());
      if (offset < options.from) {
        messages.pop_back();
        continue;
      }
      bytes += routing::message_bytes(stored.message);
      if (bytes > options.max_bytes && messages.size() > 1) {
        messages.pop_back();
        return messages;
      }
      stored.offset = offset;
      stored.timestamp = batch.timestamp;
    }
  }
  return messages;
}

}  // namespace

void Reader::fetch(const FetchOptions& options, Completion<std::vector<StoredMessage>> done) {
  fetch_views(options, [partition = options.partition,
                        done = std::move(done)](const Result<FetchedViews>& fetched) {
    if (!fetched) return done(fail(fetched.error()));
    std::vector<StoredMessage> messages;
    messages.reserve(fetched->messages.size());
    for (const StoredView& each : fetched->messages) {
      messages.push_back({each.message.copy(), each.offset, each.timestamp});
      messages.back().message.partition = partition;
    }
    done(std::move(messages));
  });
}

void Reader::fetch_views(const FetchOptions& options, Completion<FetchedViews> done) {
  const Duration wait = bounded_wait(options.wait);
  const auto [operation, finish] = operations_.begin(timeout_ + wait, std::move(done));
  poll(*operation, place_of(options), options, clock_.now() + wait, finish);
}

Place Reader::place_of(const FetchOptions& options) const {
  Place place{wire::DestinationKind::stream, options.stream, options.partition};
  const auto bookmark = bookmarks_.find({options.stream, options.partition});
  if (options.stream_id != 0) {
    place.created = CatalogVersion(options.stream_id);
  } else if (bookmark != bookmarks_.end() && bookmark->second.next == options.from &&
             options.from != Offset()) {
    place.created = bookmark->second.stream;
  }
  return place;
}

void Reader::mark(const std::string& stream, std::uint32_t partition, Bookmark bookmark) {
  // Bookmarks matter most after their stream is deleted, so only this bound removes any.
  constexpr std::size_t kMaxBookmarks = 65'536;
  if (bookmarks_.size() >= kMaxBookmarks) bookmarks_.erase(bookmarks_.begin());
  bookmarks_.insert_or_assign({stream, partition}, bookmark);
}

void Reader::poll(Operation& operation, const Place& place, const FetchOptions& options,
                  MonotonicTime wait_until, const Completion<FetchedViews>& finish) {
  const bool last_poll = wait_until - clock_.now() <= wire::kMaxWait;
  operations_.query(operation, place, stream_query(wire::Fetch{options.from, options.max_bytes}),
                    wait_until, [=, this, &operation](const Bytes& answer) {
                      auto messages = unpack(answer, options);
                      if (!messages) return finish(fail(messages.error()));
                      mark(options.stream, options.partition,
                           {options.from + messages->size(), operation.queried()});
                      if (!messages->empty() || last_poll)
                        return finish(FetchedViews{std::move(*messages), answer});
                      poll(operation, place_of(options), options, wait_until, finish);
                    });
}

template <class Answer, class T, class Convert>
void Reader::ask(const std::string& stream, std::uint32_t partition, const wire::Query& query,
                 Completion<T> done, Convert convert) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.query<Answer>(*begun.first, {wire::DestinationKind::stream, stream, partition}, query,
                            clock_.now(), [begun, convert](const Answer& answer) {
                              begun.second(convert(answer, begun.first->queried()));
                            });
}

void Reader::scan(const std::string& stream, std::uint32_t partition, const wire::Scan& request,
                  Duration wait, Completion<wire::Scanned> done, std::uint64_t stream_id) {
  Place place{wire::DestinationKind::stream, stream, partition};
  if (stream_id != 0) place.created = CatalogVersion(stream_id);
  operations_.long_poll(place, stream_query(request), wait, timeout_, std::move(done));
}

void Reader::offsets(const std::string& stream, std::uint32_t partition,
                     Completion<OffsetRange> done) {
  ask<wire::Bounds>(stream, partition, stream_query(wire::GetBounds{}), std::move(done),
                    [=, this](wire::Bounds bounds, CatalogVersion created) {
                      mark(stream, partition, {bounds.next, created});
                      return OffsetRange{bounds.earliest, bounds.next, created.value};
                    });
}

void Reader::offset_at(const std::string& stream, std::uint32_t partition, WallTime time,
                       Completion<Offset> done) {
  ask<Offset>(stream, partition, stream_query(wire::SeekTime{time}), std::move(done),
              [=, this](Offset offset, CatalogVersion created) {
                mark(stream, partition, {offset, created});
                return offset;
              });
}

void Reader::receipt(const std::string& stream, std::uint32_t partition, const std::string& id,
                     Completion<std::optional<Stored>> done) {
  // No id is this long, so the rest of a longer one makes no difference.
  const wire::ReceiptQuery query{id.substr(0, wire::kMaxNameBytes + 1)};
  ask<std::optional<wire::Receipt>>(
      stream, partition, {Route{}, query}, std::move(done),
      [](const std::optional<wire::Receipt>& found,
         CatalogVersion /*created*/) -> Result<std::optional<Stored>> {
        if (!found || std::holds_alternative<Error>(found->result)) return std::nullopt;
        const auto offset = decode<Offset>(Bytes(std::get<std::string>(found->result)));
        if (!offset) return fail(undecodable_answer());
        return Stored{*offset, found->epoch, /*replayed=*/true};
      });
}

void Reader::partition_for(const std::string& stream, const std::string& key,
                           Completion<std::uint32_t> done) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.resolve(*begun.first, {wire::DestinationKind::stream, stream},
                      [key, finish = begun.second](const wire::DestinationMap& found) {
                        finish(routing::layout_of(found).home_of(key));
                      });
}

void Reader::kept_result(const std::string& key, Completion<std::optional<Message>> done) {
  const auto convert = [](const std::optional<std::string>& kept,
                          CatalogVersion /*created*/) -> Result<std::optional<Message>> {
    std::optional<Message> result = kept ? decode<Message>(Bytes(*kept)) : std::nullopt;
    if (kept && !result) return fail(undecodable_answer());
    return result;
  };
  partition_for("$result", key, [=, this](const Result<std::uint32_t>& partition) {
    if (!partition) return done(fail(partition.error()));
    ask<std::optional<std::string>>("$result", *partition, stream_query(wire::GetResult{key}), done,
                                    convert);
  });
}

}  // namespace weir::client
