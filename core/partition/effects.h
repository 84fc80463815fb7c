#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "core/base/trace.h"
#include "core/wire/protocol.h"

namespace weir::partition {

/// The receipts of what handlers have sent to this partition. One is kept until a later effect
/// shows that its consumer's stored position has passed its message, however long that takes.
/// Kafka's producers are senders too, and of theirs the latest few are kept (`wire::Numbering`).
class Effects {
 public:
  /// The segment, the index and the send.
  using Key = std::tuple<std::uint8_t, Offset, std::uint64_t>;

  struct Consumer {
    std::uint64_t generation = 0;
    std::map<std::uint8_t, Offset> floors{};
    std::map<Key, wire::Receipt> receipts{};
    /// The partition's sequence at its latest effect.
    Sequence used{};
    bool producer = false;
    void serialize(auto& archive) { archive(generation, floors, receipts, used, producer); }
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

  void count(const Receipts::value_type& entry, bool in);
  void forget(Receipts& receipts, Receipts::iterator first, Receipts::iterator end);
  [[nodiscard]] std::optional<wire::Receipt> find_consecutive(const wire::Effect& effect) const;
  void keep_latest(Consumer& producer, const wire::Effect& effect);

  Table table_;
  trace::Tracer tracer_;
  std::uint64_t sum_ = 0;
  std::uint64_t bytes_ = 0;
  /// Producers come and go, so they are bounded apart and never push a handler out.
  std::size_t producers_ = 0;
};

}  // namespace weir::partition
