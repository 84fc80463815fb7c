#pragma once

#include <optional>
#include <string>

#include "core/client/consumer_link.h"
#include "weir/tracker.h"

namespace weir::client {

/// Sends a step and decodes its result, a `wire::Stepped<T>` (of `std::monostate` for `void`).
template <class T>
void take_step(ConsumerLink& link, const wire::TrackingStep& step, Completion<T> done,
               std::optional<wire::Effect> effect = std::nullopt) {
  const auto decoded = [done = std::move(done)](const Result<Decoder*>& result) {
    using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;
    auto stepped = decode_step<wire::Stepped<Value>>(result);
    if (!stepped) return done(fail(stepped.error()));
    if (auto* error = std::get_if<Error>(&*stepped)) return done(fail(std::move(*error)));
    if constexpr (std::is_void_v<T>) {
      done({});
    } else {
      done(std::get<T>(std::move(*stepped)));
    }
  };
  link.step(encode_string(step), 0, decoded, effect);
}

/// Nothing if a message cannot be decoded.
std::optional<std::vector<StoredMessage>> unpack(const wire::Scanned& scanned,
                                                 std::uint32_t partition);

/// `weir::Tracker`, with callbacks.
class Tracker : public LinkedConsumer {
 public:
  Tracker(Environment environment, routing::Cluster& cluster, const wire::DestinationMap& stream,
          TrackerOptions options, Duration timeout);

  static Error closed() { return {ErrorCode::closed, "the tracker was closed"}; }

  void join(Completion<void> done);
  void fetch(Duration wait, std::optional<Offset> from, Completion<TrackedBatch> done);
  void store(ClaimEpoch claim, Offset position, Completion<void> done);
  void reset(ClaimEpoch claim, Offset position, Completion<void> done);
  void rewind();
  /// Fails the fetch in progress as `unavailable`, and any other until `rewind`.
  void demand_rewind();
  /// Ends the current fetch and every later one as `closed`. Positions can still be stored.
  void interrupt();
  /// No other call may follow `close`.
  void close(Completion<void> done);

  /// The bytes that `remember` stored under this effect, if any. `recall` and `remember` fail as
  /// `expired` once the consumer has moved past the effect's message.
  void recall(const wire::Effect& effect, Completion<std::optional<std::string>> done);
  /// Stores `bytes` unless the effect already has some, and returns whichever are stored.
  void remember(const wire::Effect& effect, std::string bytes, Completion<std::string> done);

  /// Gives at once the value of `wire::Effect::consumer` for this tracker's effects.
  void consumer_id(const Completion<std::uint64_t>& done) {
    done(hash(options_.consumer, link_.partition().value));
  }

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

  TrackerOptions options_;
  std::uint32_t partitions_;
  Claim claim_;
  /// Where the next scan begins.
  Offset cursor_;
  /// The consumer's generation to which `cursor_` belongs.
  std::uint64_t generation_ = 0;
  bool interrupted_ = false;
  bool rewind_due_ = false;
  /// Completes the latest fetch. Does nothing if that fetch has ended.
  Completion<TrackedBatch> end_fetch_;
};

}  // namespace weir::client
