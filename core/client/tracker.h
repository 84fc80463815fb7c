#pragma once

#include <optional>
#include <string>

#include "core/client/consumer_link.h"
#include "weir/tracker.h"

namespace weir::client {

/// Takes a step whose result is a `wire::Stepped<T>`, or for `void` of `std::monostate`.
template <class T>
void take_step(ConsumerLink& link, const wire::TrackingStep& step, Completion<T> done,
               std::optional<wire::Effect> effect = std::nullopt) {
  const auto decoded = [done = std::move(done)](const Result<Decoder*>& result) {
    if (!result) return done(fail(result.error()));
    wire::Stepped<std::conditional_t<std::is_void_v<T>, std::monostate, T>> stepped =
        undecodable_answer();
    (**result)(stepped);
    if ((*result)->failed()) return done(fail(undecodable_answer()));
    if (auto* error = std::get_if<Error>(&stepped)) return done(fail(std::move(*error)));
    if constexpr (std::is_void_v<T>) {
      done({});
    } else {
      done(std::get<T>(std::move(stepped)));
    }
  };
  link.step(encode_string(step), 0, decoded, effect);
}

/// Nothing if a message cannot be decoded.
std::optional<std::vector<StoredMessage>> unpack(const wire::Scanned& scanned,
                                                 std::uint32_t partition);

/// `weir::Tracker`, with callbacks.
class Tracker {
 public:
  Tracker(Environment environment, routing::Cluster& cluster, const wire::DestinationMap& stream,
          TrackerOptions options, Duration timeout);

  void join(Completion<void> done);
  void fetch(Duration wait, std::optional<Offset> from, Completion<TrackedBatch> done);
  void store(ClaimEpoch claim, Offset position, Completion<void> done);
  void reset(ClaimEpoch claim, Offset position, Completion<void> done);
  void rewind();
  /// Ends its fetch as `closed`, and every later one. It can still store positions.
  void interrupt();
  /// Nothing may follow it.
  void close(Completion<void> done);

  /// The bytes that were remembered as this effect, if any were. Both fail as `expired` if the
  /// consumer has moved past the effect's message.
  void recall(const wire::Effect& effect, Completion<std::optional<std::string>> done);
  /// Gives the bytes that stand.
  void remember(const wire::Effect& effect, std::string bytes, Completion<std::string> done);

  /// As in a `wire::Effect`.
  [[nodiscard]] std::uint64_t consumer_id() const {
    return hash(options_.consumer, link_.partition().value);
  }
  void on_map() { link_.on_map(); }
  void abandon(const Error& why);

 private:
  struct Fetch {
    Operation* operation = nullptr;
    Completion<TrackedBatch> finish;
    MonotonicTime wait_until;
    std::optional<Offset> from;
  };

  void adopt(Claim claim);
  void scan(const Fetch& fetch);
  void on_scanned(const Fetch& fetch, Offset from, const wire::Scanned& scanned);

  Clock& clock_;
  TrackerOptions options_;
  Duration timeout_;
  /// Its own, so that closing ends them.
  Operations operations_;
  ConsumerLink link_;
  Claim claim_;
  /// Where the next scan begins.
  Offset cursor_;
  /// The generation that the cursor is of.
  std::uint64_t generation_ = 0;
  bool closed_ = false;
  bool interrupted_ = false;
  /// Ends its latest fetch, unless that has ended.
  Completion<TrackedBatch> end_fetch_;
};

}  // namespace weir::client
