// A queue accounts for every message that it has stored, and keeps to its size limit. No message
// leaves it without a reason.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

/// How often something had happened when an operation took its look.
struct Tally {
  std::uint64_t least = 0;
  std::uint64_t most = 0;

  [[nodiscard]] bool admits(std::uint64_t count) const { return least <= count && count <= most; }
};

Tally acknowledgements(const Leases& leases, const Operation& look) {
  Tally tally;
  for (const auto& [offset, job] : leases.jobs) {
    const Settlement* ack = job.confirmed_ack();
    if (ack != nullptr && ack->operation->completed < look.invoked) ++tally.least;
    if (job.find(Reply::ack, 0, look.completed) != nullptr) ++tally.most;
  }
  return tally;
}

Tally purged_messages(const Leases& leases, const Operation& look) {
  Tally tally;
  bool unbounded = false;
  for (const Operation* operation : leases.purges) {
    if (operation->invoked > look.completed) continue;
    const std::uint64_t count = std::get<call::Purge>(operation->call).answer;
    const bool here = std::ranges::count(leases.queue->doubtful, operation) == 0;
    if (here && operation->completed < look.invoked) tally.least += count;
    tally.most += count;
    unbounded |= !operation->answered();
  }
  return {tally.least, unbounded ? UINT64_MAX : tally.most};
}

void check_counts(const Leases& leases, const Operation& look, const QueueCounts& counts,
                  Judge& judge) {
  const PartitionLedger& queue = *leases.queue;
  const StreamName& name = queue.name.stream;
  const auto [end, witness] = queue.known_end(look.invoked);
  judge.expect(Tally{end.value, queue.end.value}.admits(total_of(counts)), {witness, &look},
               "The counts of {} do not add up to what it has stored.", name);
  const Tally acks = acknowledgements(leases, look);
  judge.expect(acks.admits(counts.acknowledged), {&look},
               "{} counts {} acknowledged messages; its workers had acknowledged from {} to {}.",
               name, counts.acknowledged, acks.least, acks.most);
  judge.expect(purged_messages(leases, look).admits(counts.purged), {&look},
               "{} counts {} purged messages, which is not what the purges said.", name,
               counts.purged);

  std::uint64_t held = 0;
  for (const auto& [offset, job] : leases.jobs) {
    held += std::ranges::count_if(job.leases, [&](const Lease& lease) {
      return lease.take->completed < look.invoked && leases.is_held(lease, look.completed);
    });
  }
  judge.expect(counts.leased >= held, {&look}, "{} counts {} leased messages; its workers had {}.",
               name, counts.leased, held);

  const RuleBounds rules = leases.rules({}, look.completed);
  judge.expect(counts.ready + counts.leased + counts.delayed <= rules.most_messages, {&look},
               "{} holds more than its limit of {} messages.", name, rules.most_messages);
  judge.expect(counts.dropped == 0 || total_of(counts) - counts.dropped >= rules.drops_at, {&look},
               "{} dropped messages that it had room for, or was not made to drop.", name);
  judge.expect(counts.parked + counts.dead_lettered == 0 || rules.least_deliveries < UINT32_MAX,
               {&look}, "{} has dead letters, but no limit on deliveries.", name);
}

/// Nothing but the limit makes a queue call itself full.
void check_refusal(const Leases& leases, const Operation& publish, Judge& judge) {
  const PartitionLedger& queue = *leases.queue;
  const auto begun = [&](const Operation* other) {
    return other != &publish && other->invoked < publish.completed;
  };
  // A dead letter may arrive at any time, and so may one that nobody saw.
  std::uint64_t most = std::ranges::count_if(queue.unsettled, begun);
  for (const auto& [offset, entry] : queue.entries) {
    if (entry.sources.empty() || begun(entry.sources.front())) ++most;
  }
  most -= std::min(most, acknowledgements(leases, publish).least);
  const std::uint64_t limit = leases.rules(publish.invoked, publish.completed).refuses_at;
  judge.expect(limit < UINT64_MAX && (most >= limit || !queue.fully_known()), {&publish},
               "{} refused a message as full, though it had room.", queue.name.stream);
}

/// Once the queue has been drained, each message has left in a way that its rules allow.
void check_departures(const Leases& leases, Judge& judge) {
  const PartitionLedger& queue = *leases.queue;
  const QueueCounts& counts = std::get<call::Count>(queue.drained->call).answer;
  // The counts alone judge purged messages and dead letters, which nobody may have seen.
  if (counts.acknowledged + counts.dropped < total_of(counts)) return;
  for (const auto& [offset, entry] : queue.entries) {
    const auto job = leases.jobs.find(offset);
    const bool acked = job != leases.jobs.end() && job->second.find(Reply::ack) != nullptr;
    judge.expect(acked || leases.may_be_dropped(offset, kNever), {entry.witness, queue.drained},
                 "Offset {} left {} without being acknowledged.", offset, queue.name.stream);
  }
}

}  // namespace

void check_queue_counts(const Case& run, Judge& judge) {
  for (const Leases& leases : run.queues) {
    if (leases.queue->drained != nullptr) check_departures(leases, judge);
    for (const auto& [operation, count] : leases.queue->answered<call::Count>()) {
      check_counts(leases, *operation, count->answer, judge);
    }
    for (const auto& [operation, why] : leases.queue->refused) {
      if (says_queue_is_full(*why)) check_refusal(leases, *operation, judge);
    }
  }
}

}  // namespace weir::sim
