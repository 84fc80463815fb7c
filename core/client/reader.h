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
  void fetch_views(const FetchOptions& options, Completion<FetchedViews> done);
  /// The leader waits up to `wait` before it answers that there is nothing new. `stream_id` is as
  /// in `FetchOptions`, and zero means the latest stream of that name.
  void scan(const std::string& stream, std::uint32_t partition, const wire::Scan& request,
            Duration wait, Completion<wire::Scanned> done, std::uint64_t stream_id = 0);
  void offsets(const std::string& stream, std::uint32_t partition, Completion<OffsetRange> done);
  void offset_at(const std::string& stream, std::uint32_t partition, WallTime time,
                 Completion<Offset> done);
  void receipt(const std::string& stream, std::uint32_t partition, const std::string& id,
               Completion<std::optional<Stored>> done);
  /// The partition that messages with this key go to.
  void partition_for(const std::string& stream, const std::string& key,
                     Completion<std::uint32_t> done);
  /// The result that `$result` keeps under this key, if there is one yet.
  void kept_result(const std::string& key, Completion<std::optional<Message>> done);

 private:
  /// An offset that the client has returned, and the stream that the offset belongs to. A stream
  /// that is created again counts from 0, so resuming there at the old offset would skip messages.
  struct Bookmark {
    Offset next;
    CatalogVersion stream;
  };

  /// The partition to fetch from, with the stream's identity if the fetch means one particular
  /// stream.
  [[nodiscard]] Place place_of(const FetchOptions& options) const;
  void mark(const std::string& stream, std::uint32_t partition, Bookmark bookmark);
  void poll(Operation& operation, const Place& place, const FetchOptions& options,
            MonotonicTime wait_until, const Completion<FetchedViews>& finish);
  /// `convert` turns the decoded `Answer` and its stream's identity into a `Result<T>`.
  template <class Answer, class T, class Convert>
  void ask(const std::string& stream, std::uint32_t partition, const wire::Query& query,
           Completion<T> done, Convert convert);

  Clock& clock_;
  Operations& operations_;
  Duration timeout_;
  /// The latest bookmark for each stream name and partition.
  std::map<std::pair<std::string, std::uint32_t>, Bookmark> bookmarks_;
};

}  // namespace weir::client
