#pragma once

// How messages go from one partition to others, once and in order. A partition emits numbered
// *parcels* as part of its replicated state, and its leader ships them to the destinations that
// are bound to their topics (core/node/shipper.h). Each receiver remembers the last number from
// each source, and a parcel leaves its outbox once all receivers have it.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/storage/table/table.h"
#include "core/wire/protocol.h"

namespace weir::partition {

using wire::ParcelNumber;

struct Parcel {
  ParcelNumber number;
  /// Messages of one topic. Empty if a salvage has lost them.
  Bytes run;
  /// Live subscribers have yet to get the messages.
  bool live = false;
};

/// A receiver's share of some parcels. A source sends them in order, and none while an earlier one
/// for that receiver may be missing there.
struct Shipment {
  PartitionId source;
  std::vector<std::pair<ParcelNumber, Bytes>> runs;
  void serialize(auto& archive) { archive(source, runs); }
};

/// To a source: all receivers have its parcels up to this one.
struct Shipped {
  ParcelNumber last;
  /// The full queue that keeps the next parcel back, if there is one.
  std::string full_queue{};
  void serialize(auto& archive) { archive(last, full_queue); }
};

class Outbox : public Interface {
 public:
  /// No parcel up to this one is left.
  [[nodiscard]] virtual ParcelNumber shipped() const = 0;
  /// The number of the latest parcel, or else `shipped`.
  [[nodiscard]] virtual ParcelNumber latest() const = 0;
  /// If all parcels have this topic, and must stay until a destination is bound to it.
  [[nodiscard]] virtual std::optional<std::string> awaited_topic() const { return std::nullopt; }
  /// The next parcels, at least one and up to about `max_bytes`. `after` is from `shipped` to below
  /// `latest`. `done` may be called at once, or after the outbox has been destroyed.
  virtual void read(ParcelNumber after, std::size_t max_bytes,
                    Completion<std::vector<Parcel>> done) const = 0;
  /// In an entry.
  virtual void remove_up_to(ParcelNumber last) = 0;

  [[nodiscard]] bool empty() const { return shipped() == latest(); }
};

/// The outbox of a partition whose machine has none of its own. Its parcels are rows of the table.
class TableOutbox final : public Outbox {
 public:
  struct State {
    ParcelNumber next{1};
    /// The numbers of the parcels, in order, and their sizes.
    std::deque<std::pair<ParcelNumber, std::uint32_t>> waiting{};
    void serialize(auto& archive) { archive(next, waiting); }
  };

  TableOutbox(State state, table::Table& table);

  ParcelNumber emit(const Bytes& run, bool live);
  /// The parcels that wait keep their numbers.
  void skip_numbers(std::uint64_t count) { state_.next = state_.next + count; }

  [[nodiscard]] ParcelNumber shipped() const override {
    return (state_.waiting.empty() ? state_.next : state_.waiting.front().first) - 1;
  }
  [[nodiscard]] ParcelNumber latest() const override {
    return state_.waiting.empty() ? shipped() : state_.waiting.back().first;
  }
  void read(ParcelNumber after, std::size_t max_bytes,
            Completion<std::vector<Parcel>> done) const override;
  void remove_up_to(ParcelNumber last) override;

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] const State& state() const { return state_; }

 private:
  State state_;
  table::Table& table_;
  std::uint64_t bytes_ = 0;
};

}  // namespace weir::partition
