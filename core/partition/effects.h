#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "core/storage/table/table.h"
#include "core/wire/protocol.h"

namespace weir::partition {

/// The receipts of effects: writes that handlers send to this partition. MQTT's sessions and
/// Kafka's producers are senders too (`wire::Numbering`).
///
/// Why a handler's effect happens once: the effect names its consumer, its message and its send, so
/// a repeat finds the receipt. Each effect also carries a floor, a position that the consumer has
/// stored. Receipts below the floor are forgotten, and effects below the floor are refused, so no
/// forgotten effect can run again. No timeout is involved. The senders that wrote last are at hand,
/// and the others in the partition's table.
///
/// Each user's senders are kept apart (`wire::Effect::owner`). An effect sent before the cluster
/// had users has no owner, and any user's repeat of it is still recognised.
class Effects {
 public:
  /// The key range, the message's index and the send. A batch has its content's hash in the upper
  /// half of the send.
  using Key = std::tuple<std::uint8_t, Offset, std::uint64_t>;

  struct Consumer {
    std::uint64_t generation = 0;
    std::map<std::uint8_t, Offset> floors{};
    std::map<Key, wire::Receipt> receipts{};
    /// The partition's sequence at this sender's latest effect.
    Sequence used{};
    wire::Numbering numbering = wire::Numbering::by_position;
    bool owned = false;
    void serialize(auto& archive) { archive(generation, floors, receipts, used, numbering, owned); }
  };
  /// The senders at hand.
  using State = std::map<std::uint64_t, Consumer>;

  Effects(State state, table::Table& table, trace::Tracer tracer);

  /// Looks up what the calls for this effect will need.
  void fetch(const wire::Effect& effect);
  /// Advances the sender's floor to the effect's, and then looks the effect up as `find` does.
  std::optional<wire::Receipt> consult(const wire::Effect& effect);
  /// The effect's receipt, or nothing if it is new. Below the floor, a rejection with no sequence.
  /// The answer means nothing while the reader waits.
  [[nodiscard]] std::optional<wire::Receipt> find(const wire::Effect& effect,
                                                  table::Reader& reader) const;
  /// Makes room for a new effect, or says why there is none.
  Result<void> make_room(const wire::Effect& effect);
  void record(const wire::Effect& effect, const wire::Receipt& receipt);

  [[nodiscard]] const State& state() const { return senders_; }
  [[nodiscard]] Digest digest() const { return Digest(sum_); }

 private:
  using Receipts = std::map<Key, wire::Receipt>;

  /// Each kind of sender has its own limits, so short-lived senders never displace a handler.
  struct Kind {
    std::size_t senders = 0;
    std::uint64_t bytes = 0;
  };

  Kind& kind_of(wire::Numbering numbering);
  void count(const Consumer& consumer, const Receipts::value_type& entry, bool in);
  void forget(Consumer& consumer, Receipts::iterator first, Receipts::iterator end);
  void forget_all(Consumer& consumer);
  /// The sender at hand, or else `stored` after reading it from the table. Null if it is unknown.
  const Consumer* look_up(std::uint64_t sender, table::Reader& reader,
                          std::optional<Consumer>& stored) const;
  /// Brings the effect's sender from the table, if it is there.
  void recall(const wire::Effect& effect);
  /// Moves the sender that has been silent for longest to the table. False if the effect's own
  /// sender is the only one of its kind.
  bool put_away_longest_silent(const wire::Effect& effect);
  [[nodiscard]] static std::optional<wire::Receipt> find_in(const Consumer& consumer,
                                                            const wire::Effect& effect);
  [[nodiscard]] static std::optional<wire::Receipt> find_consecutive(const Consumer* known,
                                                                     const wire::Effect& effect);
  void keep_latest(Consumer& producer, const wire::Effect& effect);

  State senders_;
  table::Table& table_;
  trace::Tracer tracer_;
  std::uint64_t sum_ = 0;
  std::array<Kind, 4> kinds_{};
};

}  // namespace weir::partition
