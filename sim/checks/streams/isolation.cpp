// Nothing that is published in one namespace shows in another, though they share names, topics,
// ids and groups.

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_origin(const Ledger& ledger, const Message& message, const std::string& seen_in,
                  const Operation* witness, Judge& judge) {
  for (const Operation* operation : ledger.publishes_of(message)) {
    const std::string& origin = std::get<call::Publish>(operation->call).namespace_name;
    judge.expect(origin == seen_in, {operation, witness},
                 "Message {} was published in namespace {} and seen in namespace {}.",
                 token_of(message), origin, seen_in);
  }
}

}  // namespace

void check_isolation(const Case& run, Judge& judge) {
  const Evidence& evidence = run.evidence;
  for (const PartitionLedger& partition : run.ledger.partitions) {
    const std::string& home = partition.name.stream.namespace_name;
    for (const auto& [offset, entry] : partition.entries) {
      check_origin(run.ledger, *entry.message, home, entry.witness, judge);
    }
  }
  for (const Operation& operation : evidence.history) {
    if (const auto* receive = operation.answered_as<call::Receive>()) {
      const auto& subscribe = evidence.opening<call::Subscribe>(receive->subscription);
      for (const Message& message : receive->answer) {
        check_origin(run.ledger, message, subscribe.namespace_name, &operation, judge);
      }
    } else if (const auto* publish = operation.answered_as<call::Publish>()) {
      for (const Copy& copy : publish->answer.copies) {
        judge.expect(evidence.destinations.contains({publish->namespace_name, copy.destination}),
                     {&operation}, "A publish went to {}, which namespace {} does not have.",
                     copy.destination, publish->namespace_name);
      }
    }
  }
}

}  // namespace weir::sim
