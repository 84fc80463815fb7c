#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "core/machines/stream/store.h"
#include "core/storage/table/sizes.h"
#include "core/wire/queue.h"

namespace weir::queue {

/// A hash of a message's key. Zero if it has none, or if the queue keeps no order.
using KeyHash = Number<struct KeyHashTag>;

/// Where each message of a queue stands. A message gets a row at its first delivery and loses it
/// when it leaves, so a backlog costs no memory.
class Ledger {
 public:
  enum class Phase : std::uint8_t { ready, leased, delayed, parked, blocked };

  struct Row {
    Phase phase = Phase::ready;
    /// How often the message has been delivered, including a delivery that is under way.
    std::uint32_t deliveries = 0;
    /// The worker that has the message, while it is leased.
    LeaseOwnerId lease_owner{};
    /// When the lease or the delay ends.
    PartitionTime due{};
    std::uint32_t given_back = 0;
    KeyHash key{};

    /// The number in the ticket of the latest delivery, unless that delivery was given back.
    [[nodiscard]] std::uint64_t number() const {
      return wire::DeliveryCounts{deliveries, given_back}.number();
    }
    /// The same counts in another phase.
    [[nodiscard]] Row in(Phase next, PartitionTime until = {}) const {
      return {next, deliveries, {}, until, given_back, key};
    }
    void serialize(auto& archive) { archive(phase, deliveries, lease_owner, due, given_back, key); }
  };

  struct State {
    /// From here on, no message has been delivered or removed.
    Offset fresh;
    std::map<Offset, Row> rows;
    /// The messages that wait to leave as dead letters, in the order in which they were parked.
    std::deque<Offset> parked;
    /// How many dead letters have left. The first parked message has the next number.
    partition::RecordNumber letters_gone;
    /// Counts only the messages that have left the queue.
    QueueCounts left;
    void serialize(auto& archive) { archive(fresh, rows, parked, letters_gone, left); }
  };

  /// `rules`, `sizes` and `log` are the queue's, and outlive the ledger.
  Ledger(State state, const wire::Rules& rules, const table::Sizes& sizes,
         const stream::MessageLog& log, trace::Tracer tracer);

  /// `straggler_bytes` is the usual size of a message that has outlived its segment.
  std::vector<wire::Ticket> lease(const wire::Lease& request, PartitionTime now,
                                  std::uint64_t straggler_bytes);
  wire::Standing judge(const wire::Verdict& verdict, PartitionTime now);
  void release(const wire::Leave& leave);
  /// Ends the leases and the delays that are due.
  void expire(PartitionTime now);
  /// Removes the oldest messages that are not parked, until `limit` are left.
  void drop_down_to(std::uint64_t limit);
  std::uint64_t purge();
  std::uint64_t redrive();
  /// In an ordered queue: gives rows to the fresh messages up to the end of these keys, which are
  /// those of the messages from `first` on.
  void line_up(Offset first, const std::vector<KeyHash>& keys);
  /// Whether an ordered queue has use, and room, for more rows.
  [[nodiscard]] bool wants_keys() const {
    return ready_.size() < wire::kMaxPrefetch && state_.rows.size() < max_rows();
  }
  void bury(partition::RecordNumber last);
  void skip_letter_numbers(std::uint64_t count) {
    state_.letters_gone = state_.letters_gone + count;
  }
  /// Ranges of offsets, both ends included, that cover all messages that have left since the last
  /// call.
  std::vector<std::pair<Offset, Offset>> take_departed() { return std::exchange(departed_, {}); }

  /// How many messages this lease owner could lease now.
  [[nodiscard]] std::uint64_t available_to(LeaseOwnerId lease_owner, std::uint32_t prefetch) const;
  [[nodiscard]] std::vector<wire::Ticket> peek(std::uint64_t count, Offset from = {}) const;
  /// Like `peek`, with the messages that wait for an earlier one of their key.
  [[nodiscard]] std::vector<wire::Ticket> peek_waiting(std::uint64_t count) const;
  [[nodiscard]] std::vector<wire::Ticket> peek_parked(std::uint64_t count) const;
  /// Whether any offset from `first` up to `end` is still in the queue.
  [[nodiscard]] bool holds(Offset first, Offset end) const;
  /// With this many rows, no message gets its first delivery.
  [[nodiscard]] std::size_t max_rows() const { return sizes_.queue_rows; }
  /// Whether messages wait, and every row is taken by one that is parked or delayed.
  [[nodiscard]] bool clogged() const {
    return fresh_count() > 0 &&
           state_.rows.size() - ready_.size() - leased_ - blocked_.size() >= max_rows();
  }
  /// The number of messages in the queue, apart from the parked ones.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] QueueCounts counts() const;
  [[nodiscard]] std::optional<PartitionTime> next_due() const;
  [[nodiscard]] std::vector<LeaseOwnerId> lease_owners() const;
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] Digest digest() const;

 private:
  using Entry = std::map<Offset, Row>::iterator;

  [[nodiscard]] std::uint64_t fresh_count() const { return log_.next() - state_.fresh; }
  /// How many fresh messages could get a row now.
  [[nodiscard]] std::uint64_t leasable_fresh() const {
    if (rules_.ordered) return 0;
    // A new leader may have lowered the cap below the rows that there are.
    return std::min(fresh_count(), max_rows() - std::min(max_rows(), state_.rows.size()));
  }
  void index(Offset offset, const Row& row);
  void unindex(Offset offset, const Row& row);
  void change(Entry entry, Row row);
  void remove(Entry entry);
  /// The phase in which a message joins the others of its key.
  [[nodiscard]] Phase phase_behind(KeyHash key) const {
    return active_keys_.contains(key) ? Phase::blocked : Phase::ready;
  }
  /// Makes the key's oldest blocked message ready, unless another has its turn.
  void pass_turn(KeyHash key);
  void skip_fresh(std::uint64_t count);
  /// With no time, the message is ready at once.
  void end_delivery(Entry entry, std::optional<PartitionTime> ready_at);
  /// Makes the message ready, with one try fewer.
  void give_back(Entry entry);

  State state_;
  const wire::Rules& rules_;
  const table::Sizes& sizes_;
  const stream::MessageLog& log_;
  trace::Tracer tracer_;
  std::vector<std::pair<Offset, Offset>> departed_;

  // These indexes are derived from the rows.
  std::set<Offset> ready_;
  /// The leased, the delayed and the blocked.
  std::set<Offset> busy_;
  /// The keys that have a message which is ready, leased or delayed.
  std::set<KeyHash> active_keys_;
  std::set<std::pair<KeyHash, Offset>> blocked_;
  std::set<std::pair<PartitionTime, Offset>> due_;
  std::map<LeaseOwnerId, std::set<Offset>> held_;
  std::uint64_t leased_ = 0;
  std::uint64_t sum_ = 0;
};

}  // namespace weir::queue
