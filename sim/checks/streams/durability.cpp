// Whatever was acknowledged is at its offset for as long as it is kept, in every stream and queue
// that matched. Nothing else is, except what may have been stored without an answer. The checks
// `retention` and `queue` judge what has left.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_destinations(const Evidence& evidence, const Operation& operation,
                        const call::Publish& publish, Judge& judge) {
  // A client that heard from no node has only its cached bindings, and acknowledges nothing.
  const std::vector<Copy>& copies = publish.answer.copies;
  const bool acknowledged = copies.empty() || std::ranges::any_of(copies, [](const Copy& copy) {
                              return std::holds_alternative<Stored>(copy.outcome);
                            });
  if (!acknowledged) return;
  const auto binds = [&](const Era& era) { return era.binds(publish.message.topic); };
  for (const auto& [name, timeline] : evidence.destinations) {
    if (name.namespace_name != publish.namespace_name) continue;
    // A binding is in force once its call has succeeded, whichever nodes have heard of it.
    const auto eras = timeline.during(operation.invoked, operation.completed, &Era::made);
    if (!std::ranges::all_of(timeline.during(operation), binds) &&
        !std::ranges::all_of(eras, binds)) {
      continue;
    }
    judge.expect(copy_for(publish, name) != nullptr, {&operation},
                 "A publish was acknowledged without a copy for {}, which is bound to its topic.",
                 name.name);
  }
}

void check_partition(const Ledger& ledger, const PartitionLedger& partition, Judge& judge) {
  const PartitionName& name = partition.name;
  for (const auto& [operation, message, stored] : partition.acknowledged) {
    judge.expect(
        stored.offset < partition.end, {operation},
        "Message {} was acknowledged at offset {} of {}, which in the end has only {} messages.",
        token_of(*message), stored.offset, name, partition.end);
    const Entry& found = partition.entries.at(stored.offset);
    judge.expect(same_data(*found.message, *message), {operation, found.witness},
                 "Message {} was acknowledged at offset {} of {}, which holds other data ({}).",
                 token_of(*message), stored.offset, name, token_of(*found.message));
  }
  for (const auto& [offset, entry] : partition.entries) {
    if (is_dead_letter(*entry.message)) continue;
    const std::vector<const Operation*>& publishes = ledger.publishes_of(*entry.message);
    const Operation* first = publishes.empty() ? nullptr : publishes.front();
    judge.expect(first != nullptr && same_data(*entry.message, message_of(*first)),
                 {first, entry.witness}, "Offset {} of {} holds a message that nobody published.",
                 offset, name);
    judge.expect(!entry.sources.empty(), {first, entry.witness},
                 "Offset {} of {} holds {}, which was refused there or not sent there.", offset,
                 name, token_of(*entry.message));
  }
}

/// An offset that was never seen can only have gone to a publish without an answer.
void check_unseen(const PartitionLedger& partition, Judge& judge) {
  const auto takes_dead_letters = [](const DestinationPlan* plan) {
    return std::ranges::any_of(plan->options.bindings,
                               [](const std::string& filter) { return filter.starts_with('$'); });
  };
  if (partition.end == kNoEnd ||
      std::ranges::any_of(partition.settings({}, kNever), takes_dead_letters)) {
    return;
  }
  // A replayed receipt shows an offset too, so those are among the entries.
  judge.expect(partition.end.value <= partition.entries.size() + partition.unsettled.size(), {},
               "{} has stored {} messages, more than were published to it and not refused.",
               partition.name, partition.end);
}

}  // namespace

void check_durability(const Case& run, Judge& judge) {
  for (const PartitionLedger& partition : run.ledger.partitions) {
    check_partition(run.ledger, partition, judge);
    check_unseen(partition, judge);
  }
  for (const Operation& operation : run.evidence.history) {
    if (const auto* publish = operation.answered_as<call::Publish>()) {
      check_destinations(run.evidence, operation, *publish, judge);
    }
  }
}

}  // namespace weir::sim
