#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "core/base/trace.h"
#include "core/wire/protocol.h"

namespace weir::partition {

/// The receipts of what handlers have sent to this partition. One is kept until a later effect
/// shows that its consumer's stored position has passed its message, however long that takes.
/// MQTT's sessions and Kafka's producers are senders too (`wire::Numbering`).
///
/// A user's senders are kept apart from every other user's (`wire::Effect::owner`). What was sent
/// before there were users has no owner. Any user's repeat of that is still known as one.
class Effects {
 public:
  /// The segment, the index and the send. That of a batch has its content in the upper half.
  using Key = std::tuple<std::uint8_t, Offset, std::uint64_t>;

  struct Consumer {
    std::uint64_t generation = 0;
    std::map<std::uint8_t, Offset> floors{};
    std::map<Key, wire::Receipt> receipts{};
    /// The partition's sequence at its latest effect.
    Sequence used{};
    wire::Numbering numbering = wire::Numbering::by_position;
    bool owned = false;
    void serialize(auto& archive) { archive(generation, floors, receipts, used, numbering, owned); }
  };
  using Table = std::map<std::uint64_t, Consumer>;

  Effects(Table table, trace::Tracer tracer);

  /// Takes note of the effect's floor, and then does as `find`.
  std::optional<wire::Receipt> consult(const wire::Effect& effect);
  /// Nothing if the effect is new. One below its floor has a rejection with no sequence.
  [[nodiscard]] std::optional<wire::Receipt> find(const wire::Effect& effect) const;
  /// Makes room for a new effect, or says why there is none.
  Result<void> make_room(const wire::Effect& effect);
  void record(const wire::Effect& effect, const wire::Receipt& receipt);

  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] Digest digest() const { return Digest(sum_); }

 private:
  using Receipts = std::map<Key, wire::Receipt>;

  /// Each kind of sender is bounded apart, so those that come and go never push a handler out.
  struct Kind {
    std::size_t senders = 0;
    std::uint64_t bytes = 0;
  };

  Kind& kind_of(wire::Numbering numbering);
  void count(const Consumer& consumer, const Receipts::value_type& entry, bool in);
  void forget(Consumer& consumer, Receipts::iterator first, Receipts::iterator end);
  void forget_all(Consumer& consumer);
  /// False if the effect's own sender is the only one of its kind.
  bool drop_longest_silent(const wire::Effect& effect);
  [[nodiscard]] static std::optional<wire::Receipt> find_in(const Consumer& consumer,
                                                            const wire::Effect& effect);
  [[nodiscard]] std::optional<wire::Receipt> find_consecutive(const wire::Effect& effect) const;
  void keep_latest(Consumer& producer, const wire::Effect& effect);

  Table table_;
  trace::Tracer tracer_;
  std::uint64_t sum_ = 0;
  std::array<Kind, 4> kinds_{};
};

}  // namespace weir::partition
