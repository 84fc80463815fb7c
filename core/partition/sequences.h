#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "core/partition/ids.h"

namespace weir::partition {

/// Who numbers what it sends to a partition. Senders of different origins never share a name.
enum class Origin : std::uint8_t {
  producer,  ///< A client's requests (receipts.h).
  effect,    ///< What a client sends under a number that outlasts the client (effects.h).
  outbox,    ///< Another partition's records (outbox.h).
};

using SenderId = std::pair<Origin, std::uint64_t>;

/// What a partition knows of one sender: its generation, the floors below which all that it sends
/// is refused, and its receipts from the floors on.
struct Sender {
  /// A key segment, a number in that segment, and what tells apart the sends that share the number.
  using Key = std::tuple<std::uint8_t, Offset, std::uint64_t>;
  using Records = std::map<Key, Record>;
  /// Orders the senders of one pool by their latest write.
  using Use = std::pair<PartitionTime, Sequence>;

  wire::Numbering numbering = wire::Numbering::by_position;
  std::uint64_t generation = 0;
  /// By key segment.
  std::map<std::uint8_t, Offset> floors{};
  Records records{};
  /// For a sender whose numbers must follow each other: the one that is due.
  Offset next{};
  Use used{};
  /// See `wire::Effect::owner`.
  bool owned = false;

  void serialize(auto& archive) {
    archive(numbering, generation, floors, records, next, used, owned);
  }
};

/// One of a partition's two tables of repeats, beside its `Ids`. The senders that wrote last are at
/// hand, and the others in the partition's table, so none is forgotten to make room.
class Sequences {
 public:
  /// The senders at hand.
  using State = std::map<SenderId, Sender>;
  using Entry = State::value_type;

  /// The senders of one origin and numbering. Each pool has its own limits, so short-lived senders
  /// never displace a handler.
  struct Pool {
    std::set<std::pair<Sender::Use, SenderId>> by_age;
    std::uint64_t bytes = 0;
  };

  Sequences(State state, table::Table& table, trace::Tracer tracer);

  /// Looks up what `recall` will need.
  void fetch(SenderId id);
  /// The sender at hand, or else `stored` after reading it from the table. Null if it is unknown.
  /// The answer means nothing while the reader waits.
  const Sender* look_up(SenderId id, table::Reader& reader, std::optional<Sender>& stored) const;
  /// Null unless the sender is at hand.
  [[nodiscard]] Entry* find(SenderId id);
  /// Finds the sender, and brings it from the table if it is there and has written since `horizon`.
  Entry* recall(SenderId id, PartitionTime horizon = PartitionTime::min());
  /// The sender must not be at hand.
  Entry& add(SenderId id, Sender sender);
  void keep(Entry& entry, const Sender::Key& key, Record record, Sender::Use used);
  void forget(Entry& entry, Sender::Records::iterator first, Sender::Records::iterator end);
  void forget_all(Entry& entry);
  void set_next(Entry& entry, Offset next);
  /// Writes the sender's row, which replaces the one that it was recalled from.
  void store(SenderId id);
  /// The sender is no longer at hand.
  void remove(SenderId id);

  [[nodiscard]] const Pool& pool(Origin origin,
                                 wire::Numbering numbering = wire::Numbering::by_position) const {
    return pools_.at(pool_index(origin, numbering));
  }
  [[nodiscard]] table::Table& table() const { return table_; }
  [[nodiscard]] const State& state() const { return senders_; }
  [[nodiscard]] Digest digest() const { return Digest(sum_); }

 private:
  static constexpr std::size_t kNumberings = 4;

  [[nodiscard]] static std::size_t pool_index(Origin origin, wire::Numbering numbering);
  Pool& pool_of(const Entry& entry);
  void count_in(const Entry& entry);
  void count(const Entry& entry, const Sender::Records::value_type& record, bool in);

  State senders_;
  table::Table& table_;
  trace::Tracer tracer_;
  /// The sum of the hashes of what is at hand, which each change updates in constant time.
  std::uint64_t sum_ = 0;
  std::array<Pool, kNumberings + 2> pools_{};
};

}  // namespace weir::partition
