#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/frontends/api/fields.h"
#include "core/frontends/api/watches.h"
#include "weir/client.h"

namespace weir::api {

/// Where a reader is in a stream's partitions, in the order in which to read them next.
struct Cursor {
  /// Nothing unless the text has a cursor's form.
  static std::optional<Cursor> parse(const std::string& text);
  [[nodiscard]] std::string text() const;

  std::vector<std::pair<std::uint32_t, Offset>> places{};
  std::uint64_t stream_id = 0;
};

/// One request's reading of a stream. Tasks make its passes, one at a time.
class StreamRead {
 public:
  /// Throws `Stop`. `turn` chooses where a consumer begins when there is more than it can take.
  StreamRead(const Fields& fields, std::uint64_t turn);

  /// Reads what there is now. Throws `Stop`.
  void pass(Client& client);
  /// Whether the last pass has come to the stream's end with nothing to show.
  [[nodiscard]] bool is_idle() const { return messages_.empty() && missed_ == 0 && !cut_short_; }
  /// Those of the last pass.
  [[nodiscard]] const std::vector<Watches::Spot>& ends() const { return ends_; }
  [[nodiscard]] std::string reply() const;

  [[nodiscard]] bool holds_claims() const { return !claims_.empty(); }
  /// Moves the consumer past the messages, and does not wait. Its claims end with this object.
  void commit();

 private:
  struct Held {
    Tracker tracker;
    ClaimEpoch epoch;
    Offset next;
  };

  void read_plainly(Client& client, std::uint32_t partition, Offset& next,
                    const OffsetRange& range);
  void read_as_consumer(Client& client, const StreamInfo& stream);
  /// Gives where the consumer will be.
  Offset track(Client& client, std::uint32_t partition, Offset first, const OffsetRange& range);
  [[nodiscard]] Offset start_in(Client& client, std::uint32_t partition,
                                const OffsetRange& range) const;
  [[nodiscard]] bool selects(const Message& message) const;
  void add(const StoredMessage& stored);
  [[nodiscard]] bool is_full() const;

  std::string stream_;
  std::optional<std::uint32_t> partition_;
  std::uint32_t count_;
  std::optional<std::string> consumer_;
  bool commits_;
  std::optional<std::string> filter_;
  std::optional<std::string> contains_;
  std::uint64_t turn_;
  ResetPoint from_ = Edge::start;
  /// How far before `from_` it begins.
  std::uint64_t back_ = 0;

  Cursor cursor_;
  std::vector<Watches::Spot> ends_;
  std::vector<std::string> messages_;
  std::size_t bytes_ = 0;
  std::size_t scanned_bytes_ = 0;
  std::uint64_t missed_ = 0;
  bool cut_short_ = false;
  std::vector<Held> claims_;
};

/// Moves a consumer forward to the cursor, and creates it where it is new. Throws `Stop`.
void commit_cursor(Client& client, const std::string& stream, const std::string& consumer,
                   const Cursor& cursor);

}  // namespace weir::api
