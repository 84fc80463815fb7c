#include "core/client/reader.h"

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"
#include "core/wire/stream.h"

namespace weir::client {
namespace {

wire::Query stream_query(const wire::StreamQuery& query) { return {Route{}, encode(query)}; }

Result<std::vector<StoredMessage>> unpack(const Bytes& answer, const FetchOptions& options) {
  const auto batches = decode<std::vector<wire::Batch>>(answer);
  if (!batches) return fail(undecodable_answer());
  std::vector<StoredMessage> messages;
  std::size_t expected = 0;
  for (const wire::Batch& batch : *batches) {
    expected += std::min<std::size_t>(batch.count, batch.messages.size() / sizeof(std::uint32_t));
  }
  messages.reserve(expected);
  std::size_t bytes = 0;
  for (const wire::Batch& batch : *batches) {
    Decoder decoder(batch.messages);
    for (Offset offset = batch.first; !decoder.at_end(); ++offset) {
      StoredMessage& stored = messages.emplace_back();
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
      stored.message.partition = options.partition;
      stored.offset = offset;
      stored.timestamp = batch.timestamp;
    }
  }
  return messages;
}

}  // namespace

void Reader::fetch(const FetchOptions& options, Completion<std::vector<StoredMessage>> done) {
  const Duration wait = bounded_wait(options.wait);
  const auto [operation, finish] = operations_.begin(timeout_ + wait, std::move(done));
  poll(*operation, options, clock_.now() + wait, finish);
}

void Reader::poll(Operation& operation, const FetchOptions& options, MonotonicTime wait_until,
                  const Completion<std::vector<StoredMessage>>& finish) {
  const bool last_poll = wait_until - clock_.now() <= wire::kMaxWait;
  operations_.query(operation, {wire::DestinationKind::stream, options.stream, options.partition},
                    stream_query(wire::Fetch{options.from, options.max_bytes}), wait_until,
                    [=, this, &operation](const Bytes& answer) {
                      auto messages = unpack(answer, options);
                      if (!messages || !messages->empty() || last_poll) {
                        return finish(std::move(messages));
                      }
                      poll(operation, options, wait_until, finish);
                    });
}

template <class Answer, class T, class Convert>
void Reader::ask(const std::string& stream, std::uint32_t partition, const wire::Query& query,
                 Completion<T> done, Convert convert) {
  const auto begun = operations_.begin(timeout_, std::move(done));
  operations_.query(*begun.first, {wire::DestinationKind::stream, stream, partition}, query,
                    clock_.now(), [finish = begun.second, convert](const Bytes& bytes) {
                      const std::optional<Answer> answer = decode<Answer>(bytes);
                      finish(answer ? Result<T>(convert(*answer)) : fail(undecodable_answer()));
                    });
}

void Reader::scan(const std::string& stream, const wire::Scan& request, Duration wait,
                  Completion<wire::Scanned> done) {
  const auto begun = operations_.begin(timeout_ + wait, std::move(done));
  operations_.query(*begun.first, {wire::DestinationKind::stream, stream, 0}, stream_query(request),
                    clock_.now() + wait, [finish = begun.second](const Bytes& bytes) {
                      std::optional<wire::Scanned> scanned = decode<wire::Scanned>(bytes);
                      scanned ? finish(std::move(*scanned)) : finish(fail(undecodable_answer()));
                    });
}

void Reader::offsets(const std::string& stream, std::uint32_t partition,
                     Completion<OffsetRange> done) {
  ask<wire::Bounds>(stream, partition, stream_query(wire::GetBounds{}), std::move(done),
                    [](wire::Bounds bounds) { return OffsetRange{bounds.earliest, bounds.next}; });
}

void Reader::offset_at(const std::string& stream, std::uint32_t partition, WallTime time,
                       Completion<Offset> done) {
  ask<Offset>(stream, partition, stream_query(wire::SeekTime{time}), std::move(done),
              [](Offset offset) { return offset; });
}

void Reader::receipt(const std::string& stream, std::uint32_t partition, const std::string& id,
                     Completion<std::optional<Stored>> done) {
  // No id is this long, so the rest of a longer one makes no difference.
  const wire::ReceiptQuery query{id.substr(0, wire::kMaxNameBytes + 1)};
  ask<std::optional<wire::Receipt>>(
      stream, partition, {Route{}, query}, std::move(done),
      [](const std::optional<wire::Receipt>& found) -> Result<std::optional<Stored>> {
        if (!found || std::holds_alternative<Error>(found->result)) return std::nullopt;
        const auto offset = decode<Offset>(Bytes(std::get<std::string>(found->result)));
        if (!offset) return fail(undecodable_answer());
        return Stored{*offset, found->epoch, /*replayed=*/true};
      });
}

}  // namespace weir::client
