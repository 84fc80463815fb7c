#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/client/operations.h"
#include "core/wire/stream.h"
#include "weir/client.h"

namespace weir::client {

/// Reads streams. Each method is that of `weir::Client`, with a callback.
class Reader {
 public:
  Reader(Clock& clock, Operations& operations, Duration timeout)
      : clock_(clock), operations_(operations), timeout_(timeout) {}

  void fetch(const FetchOptions& options, Completion<std::vector<StoredMessage>> done);
  /// Holds an answer with no progress back for a while. `stream_id` is as in `FetchOptions`, and
  /// zero means the latest.
  void scan(const std::string& stream, const wire::Scan& request, Duration wait,
            Completion<wire::Scanned> done, std::uint64_t stream_id = 0);
  void offsets(const std::string& stream, std::uint32_t partition, Completion<OffsetRange> done);
  void offset_at(const std::string& stream, std::uint32_t partition, WallTime time,
                 Completion<Offset> done);
  void receipt(const std::string& stream, std::uint32_t partition, const std::string& id,
               Completion<std::optional<Stored>> done);

 private:
  /// An offset that the client has given out, and the stream that it belongs to. A stream that is
  /// made again counts from 0, so going on there from this offset would skip messages.
  struct Bookmark {
    Offset next;
    CatalogVersion stream;
  };

  /// Where the fetch is to read, with the stream's identity if it means a certain one.
  [[nodiscard]] Place place_of(const FetchOptions& options) const;
  void mark(const std::string& stream, std::uint32_t partition, Bookmark bookmark);
  void poll(Operation& operation, const Place& place, const FetchOptions& options,
            MonotonicTime wait_until, const Completion<std::vector<StoredMessage>>& finish);
  /// `convert` turns the decoded `Answer` and its stream's identity into a `Result<T>`.
  template <class Answer, class T, class Convert>
  void ask(const std::string& stream, std::uint32_t partition, const wire::Query& query,
           Completion<T> done, Convert convert);

  Clock& clock_;
  Operations& operations_;
  Duration timeout_;
  /// The latest for each stream's name and partition.
  std::map<std::pair<std::string, std::uint32_t>, Bookmark> bookmarks_;
};

}  // namespace weir::client
