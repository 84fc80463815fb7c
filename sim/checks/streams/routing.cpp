// A destination gets one copy however many of its filters match, and none by a filter that it did
// not have while the publish went on.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

/// How many destinations were bound to the topic in these eras.
std::ptrdiff_t count_bound(std::span<const Era> eras, std::string_view topic) {
  std::ptrdiff_t count = 0;
  Life last;
  for (const Era& era : eras) {
    if (era.binds(topic) && std::exchange(last, era.life) != era.life) ++count;
  }
  return count;
}

void check_copy(const Timeline& timeline, const Operation& operation, const call::Publish& publish,
                const Copy& copy, Judge& judge) {
  const std::vector<Copy>& copies = publish.answer.copies;
  const std::string& topic = publish.message.topic;
  // A client may list a copy by bindings that are long out of date, but no leader stores it.
  const std::span<const Era> known = timeline.during({}, operation.completed);
  judge.expect(
      std::ranges::count(copies, copy.destination, &Copy::destination) <= count_bound(known, topic),
      {&operation}, "A publish went to {} twice, or though it was never bound to its topic.",
      copy.destination);
  if (!std::holds_alternative<Stored>(copy.outcome)) return;
  const auto stored_there = [&](const Copy& other) {
    return other.destination == copy.destination && std::holds_alternative<Stored>(other.outcome);
  };
  judge.expect(
      std::ranges::count_if(copies, stored_there) <= count_bound(timeline.during(operation), topic),
      {&operation}, "A publish was stored in {}, which was no longer bound to its topic.",
      copy.destination);
  const auto has_partition = [&](const Era& era) {
    return era.settings && copy.partition < era.settings->options.partitions;
  };
  judge.expect(std::ranges::any_of(known, has_partition), {&operation},
               "A copy was stored in a partition that {} does not have.", copy.destination);
}

void check_entry(const PartitionLedger& partition, Offset offset, const Entry& entry,
                 Judge& judge) {
  const auto binds = [&](const DestinationPlan* plan) {
    return matches_any(plan->options.bindings, entry.message->topic);
  };
  const auto was_routed = [&](const Operation* publish) {
    return std::ranges::any_of(partition.settings(publish->invoked, publish->completed), binds);
  };
  // A dead letter sets out some time after its message was first published.
  judge.expect(is_dead_letter(*entry.message)
                   ? std::ranges::any_of(partition.settings({}, kNever), binds)
                   : std::ranges::any_of(entry.sources, was_routed),
               {entry.author, entry.witness},
               "Offset {} of {} holds {}, though it was not bound to {} when that was published.",
               offset, partition.name, token_of(*entry.message), entry.message->topic);
}

}  // namespace

void check_routing(const Case& run, Judge& judge) {
  for (const Operation& operation : run.evidence.history) {
    const auto* publish = operation.answered_as<call::Publish>();
    if (publish == nullptr) continue;
    for (const Copy& copy : publish->answer.copies) {
      const auto found =
          run.evidence.destinations.find({publish->namespace_name, copy.destination});
      // `isolation` reports any other.
      if (found != run.evidence.destinations.end()) {
        check_copy(found->second, operation, *publish, copy, judge);
      }
    }
  }
  for (const PartitionLedger& partition : run.ledger.partitions) {
    for (const auto& [offset, entry] : partition.entries) {
      check_entry(partition, offset, entry, judge);
    }
  }
}

}  // namespace weir::sim
