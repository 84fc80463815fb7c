#pragma once

#include <cstdint>
#include <optional>
#include <string>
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
  /// Holds an answer with no progress back for a while.
  void scan(const std::string& stream, const wire::Scan& request, Duration wait,
            Completion<wire::Scanned> done);
  void offsets(const std::string& stream, std::uint32_t partition, Completion<OffsetRange> done);
  void offset_at(const std::string& stream, std::uint32_t partition, WallTime time,
                 Completion<Offset> done);
  void receipt(const std::string& stream, std::uint32_t partition, const std::string& id,
               Completion<std::optional<Stored>> done);

 private:
  void poll(Operation& operation, const FetchOptions& options, MonotonicTime wait_until,
            const Completion<std::vector<StoredMessage>>& finish);
  /// `convert` turns the decoded `Answer` into a `Result<T>`.
  template <class Answer, class T, class Convert>
  void ask(const std::string& stream, std::uint32_t partition, const wire::Query& query,
           Completion<T> done, Convert convert);

  Clock& clock_;
  Operations& operations_;
  Duration timeout_;
};

}  // namespace weir::client
