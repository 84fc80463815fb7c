// A write takes effect only in the group that it names, under that group's epoch, between its
// activation and its freeze.

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_write(const Lineage& lineage, const Report& report, const trace::Written& write,
                 Judge& judge) {
  const Route& route = write.expected;
  const Tenure& named = lineage.tenure(route.group);
  const Report* freeze = named.freeze_before(write.index);
  judge.expect(freeze == nullptr, {freeze, &report},
               "A write to partition={} took effect at index {}, where its owner was frozen.",
               route.partition, write.index);
  judge.expect(route.epoch == named.epoch() &&
                   (named.activation == nullptr || step_of(*named.activation)->index < write.index),
               {named.activation, &report},
               "A write to partition={} took effect under epoch {}, which its owner did not hold.",
               route.partition, route.epoch);
  // Another group may report the write only as part of the log that it inherited.
  const Report* activation = lineage.tenure(write.group).activation;
  judge.expect(
      write.group == route.group || activation == nullptr ||
          write.index < step_of(*activation)->index,
      {activation, &report},
      "An owner of partition={} carried out a write that was meant for another, in epoch {}.",
      route.partition, route.epoch);
}

void check_trace(const Case& run, Judge& judge) {
  std::map<std::pair<PartitionId, Epoch>, std::pair<GroupId, const Report*>> owners;
  const auto claim = [&](const Route& route, const Report& report) {
    const auto [owner, first] =
        owners.try_emplace({route.partition, route.epoch}, route.group, &report).first->second;
    judge.expect(owner == route.group, {first, &report},
                 "Two owners both held epoch {} of partition={}.", route.epoch, route.partition);
  };
  for (const Report& report : run.evidence.reports) {
    if (const auto* write = std::get_if<trace::Written>(&report.event)) {
      check_write(run.lineage, report, *write, judge);
      claim(write->expected, report);
    } else if (const trace::HandoffStep* step = step_of(report)) {
      claim(step->route, report);
    }
  }
}

void check_receipts(const PartitionLedger& partition, Judge& judge) {
  std::map<Offset, const Acknowledged*> by_offset;
  for (const Acknowledged& entry : partition.acknowledged)
    by_offset.try_emplace(entry.stored.offset, &entry);
  const Acknowledged* previous = nullptr;
  for (const auto& [offset, entry] : by_offset) {
    if (previous != nullptr) {
      judge.expect(previous->stored.epoch <= entry->stored.epoch,
                   {previous->operation, entry->operation},
                   "Offset {} of {} was stored under epoch {}, after epoch {} had begun.", offset,
                   partition.name, entry->stored.epoch, previous->stored.epoch);
    }
    previous = entry;
  }
}

void check_command_epochs(const Attempts& attempts, Judge& judge) {
  std::map<std::uint64_t, const Attempt*> by_sequence;
  for (const Attempt& attempt : attempts)
    by_sequence.try_emplace(attempt.receipt->sequence, &attempt);
  const Attempt* previous = nullptr;
  for (const auto& [sequence, attempt] : by_sequence) {
    if (previous != nullptr) {
      judge.expect(previous->receipt->epoch <= attempt->receipt->epoch,
                   {previous->operation, attempt->operation},
                   "Sequence {} ran under epoch {}, after epoch {} had begun.", sequence,
                   attempt->receipt->epoch, previous->receipt->epoch);
    }
    previous = attempt;
  }
}

void check_after_handoff(const Operation& operation, const call::AwaitHandoff& handoff,
                         const PartitionLedger& partition, Judge& judge) {
  for (const Acknowledged& entry : partition.acknowledged) {
    if (entry.stored.replayed || entry.operation->invoked < operation.completed) continue;
    judge.expect(entry.stored.epoch >= handoff.answer.epoch, {&operation, entry.operation},
                 "{} stored a message under epoch {} after epoch {} was reported active.",
                 handoff.partition, entry.stored.epoch, handoff.answer.epoch);
  }
}

}  // namespace

void check_fencing(const Case& run, Judge& judge) {
  check_trace(run, judge);
  for (const PartitionLedger& partition : run.ledger.partitions) {
    check_receipts(partition, judge);
    for (const auto& [operation, handoff] : partition.answered<call::AwaitHandoff>()) {
      check_after_handoff(*operation, *handoff, partition, judge);
    }
  }
  for (const auto& [name, attempts] : run.command_index.by_partition)
    check_command_epochs(attempts, judge);
}

}  // namespace weir::sim
