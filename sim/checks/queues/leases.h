#pragma once

// What became of each message of a queue, as far as its workers can tell.

#include <cstdint>
#include <map>
#include <vector>

#include "sim/checks/streams/ledger.h"

namespace weir::sim {

/// Which of its message's deliveries this is, from 1, with those that were given back.
inline std::uint32_t serial_of(const Delivery& delivery) {
  return delivery.deliveries + delivery.given_back;
}

/// A reply that was not refused.
struct Settlement {
  const Operation* operation = nullptr;
  const call::Settle* request = nullptr;
  /// Otherwise it may take effect at any time after its call, or never.
  bool confirmed = false;
};

/// A delivery that reached its worker.
struct Lease {
  const Operation* take = nullptr;
  const Delivery* delivery = nullptr;
  Handle worker;
  /// It cannot have ended before this, except by a reply or the queue's size limit.
  Duration safe_until{};
};

struct Job {
  /// In the order of their serials.
  std::vector<Lease> leases;
  std::vector<Settlement> settlements;

  /// The first such reply to be called before `moment`, for the delivery of this serial or, with
  /// zero, any.
  [[nodiscard]] const Settlement* find(Reply reply, std::uint32_t delivery = 0,
                                       Moment moment = kNever) const;
  /// Whether a reply that ends this delivery had succeeded by then.
  [[nodiscard]] bool is_settled(std::uint32_t delivery, Moment moment) const;
  /// Null unless an ack has succeeded.
  [[nodiscard]] const Settlement* confirmed_ack() const;
  /// Null unless this delivery has surely been given back.
  [[nodiscard]] const Settlement* confirmed_give_back(std::uint32_t delivery) const;
};

/// The bounds of a queue's rules over a span of time.
struct RuleBounds {
  Duration least_timeout = Duration::max();
  /// The largest number stands for no limit.
  std::uint32_t least_deliveries = UINT32_MAX;
  std::uint32_t most_deliveries = 0;
  std::uint64_t most_messages = 0;
  /// The smallest size limit under each policy.
  std::uint64_t refuses_at = UINT64_MAX;
  std::uint64_t drops_at = UINT64_MAX;
};

struct Leases {
  [[nodiscard]] RuleBounds rules(Moment from, Moment to) const;
  /// Whether the size limit may have pushed this message out by then.
  [[nodiscard]] bool may_be_dropped(Offset offset, Moment moment) const;
  /// Whether its worker surely had it until then.
  [[nodiscard]] bool is_held(const Lease& lease, Moment moment) const;

  const PartitionLedger* queue = nullptr;
  std::map<Offset, Job> jobs{};
  /// Those that were not refused.
  std::vector<const Operation*> purges{};
  /// The takes that gave nothing, and that cannot have leased a message and lost it before reading.
  std::vector<const Operation*> fruitless_takes{};
};

/// One for each queue.
std::vector<Leases> leases_of(const Evidence& evidence, const Ledger& ledger);

}  // namespace weir::sim
