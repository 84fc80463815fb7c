#include "sim/checks/queues/leases.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir::sim {
namespace {

/// The events that may end a delivery before its time.
class Interruptions {
 public:
  Interruptions(const Evidence& evidence, const StreamName& queue) : evidence_(evidence) {
    const std::string own = fmt::format("{}/{}/0", queue.namespace_name, queue.name);
    // One that came and went unnamed may have been an earlier life of this queue.
    const auto may_be_own = [&](PartitionId partition) {
      const auto name = evidence.partition_names.find(partition);
      return name == evidence.partition_names.end() ? partition != kCatalogPartition
                                                    : name->second == own;
    };
    for (const Report& report : evidence.reports) {
      const auto* change = std::get_if<trace::LeadershipChanged>(&report.event);
      if (change != nullptr && may_be_own(change->partition)) {
        elections_.push_back(report.time);
      }
    }
    for (const Operation& operation : evidence.history) {
      if (const auto* close = std::get_if<call::CloseWorker>(&operation.call)) {
        closes_.try_emplace(close->worker, operation.invoked.time);
      }
    }
  }

  [[nodiscard]] Duration first_for(const Lease& lease) const {
    const auto close = closes_.find(lease.worker);
    Duration first = close == closes_.end() ? Duration::max() : close->second;
    const auto consider = [&](const std::vector<Duration>& times) {
      for (const Duration time : times) {
        if (time >= lease.take->invoked.time) first = std::min(first, time);
      }
    };
    consider(elections_);
    const auto closings = evidence_.closings.find(lease.take->host());
    if (closings != evidence_.closings.end()) consider(closings->second);
    return first;
  }

 private:
  const Evidence& evidence_;
  std::vector<Duration> elections_;
  std::map<Handle, Duration> closes_;
};

/// The earliest time at which the delivery can have timed out.
Duration first_timeout(const Evidence& evidence, const Leases& leases, const Job& job,
                       const Lease& lease) {
  const auto timeout_from = [&](const Operation& start) {
    const Moment settled = start.answered() ? start.completed : kNever;
    return start.invoked.time +
           evidence.shortest(leases.rules(lease.take->invoked, settled).least_timeout);
  };
  Duration first = timeout_from(*lease.take);
  // A confirmed extension shows that it had not ended. Any other can only bring the end forward,
  // which it does if the timeout has been shortened.
  Duration doubtful = Duration::max();
  for (const auto& [operation, request, confirmed] : job.settlements) {
    if (request->reply != Reply::extend) continue;
    if (serial_of(request->delivery) != serial_of(*lease.delivery)) continue;
    if (confirmed) {
      first = timeout_from(*operation);
    } else {
      doubtful = std::min(doubtful, timeout_from(*operation));
    }
  }
  return std::min(first, doubtful);
}

void add_call(Leases& leases, const Operation& operation, bool surely_here) {
  if (operation.status() == Status::failed) return;
  if (const auto* settle = std::get_if<call::Settle>(&operation.call)) {
    leases.jobs[settle->delivery.offset].settlements.push_back(
        {&operation, settle, surely_here && operation.answered()});
  } else if (std::holds_alternative<call::Purge>(operation.call)) {
    leases.purges.push_back(&operation);
  } else if (const auto* take = operation.answered_as<call::Take>(); take && surely_here) {
    for (const Delivery& delivery : take->answer) {
      std::vector<Lease>& known = leases.jobs[delivery.offset].leases;
      const auto serial = [](const Lease& lease) { return serial_of(*lease.delivery); };
      known.insert(std::ranges::upper_bound(known, serial_of(delivery), {}, serial),
                   {&operation, &delivery, take->worker});
    }
  }
}

}  // namespace

const Settlement* Job::find(Reply reply, std::uint32_t delivery, Moment moment) const {
  const auto found = std::ranges::find_if(settlements, [&](const Settlement& each) {
    return each.request->reply == reply && each.operation->invoked < moment &&
           (delivery == 0 || serial_of(each.request->delivery) == delivery);
  });
  return found == settlements.end() ? nullptr : &*found;
}

bool Job::is_settled(std::uint32_t delivery, Moment moment) const {
  return std::ranges::any_of(settlements, [&](const Settlement& each) {
    return each.confirmed && each.request->reply != Reply::extend &&
           serial_of(each.request->delivery) == delivery && each.operation->completed < moment;
  });
}

const Settlement* Job::confirmed_ack() const {
  const auto found = std::ranges::find_if(settlements, [](const Settlement& each) {
    return each.confirmed && each.request->reply == Reply::ack;
  });
  return found == settlements.end() ? nullptr : &*found;
}

const Settlement* Job::confirmed_give_back(std::uint32_t delivery) const {
  const auto found = std::ranges::find_if(settlements, [delivery](const Settlement& each) {
    return each.confirmed && each.request->reply == Reply::give_back &&
           serial_of(each.request->delivery) == delivery;
  });
  return found == settlements.end() ? nullptr : &*found;
}

RuleBounds Leases::rules(Moment from, Moment to) const {
  RuleBounds bounds;
  for (const DestinationPlan* plan : queue->settings(from, to)) {
    const QueueRules& each = *plan->queue;
    const std::uint32_t deliveries = each.max_deliveries > 0 ? each.max_deliveries : UINT32_MAX;
    const std::uint64_t messages = each.max_messages > 0 ? each.max_messages : UINT64_MAX;
    bounds.least_timeout = std::min(bounds.least_timeout, each.ack_timeout);
    bounds.least_deliveries = std::min(bounds.least_deliveries, deliveries);
    bounds.most_deliveries = std::max(bounds.most_deliveries, deliveries);
    bounds.most_messages = std::max(bounds.most_messages, messages);
    std::uint64_t& limit = each.when_full == WhenFull::refuse ? bounds.refuses_at : bounds.drops_at;
    limit = std::min(limit, messages);
  }
  return bounds;
}

bool Leases::may_be_dropped(Offset offset, Moment moment) const {
  const std::uint64_t limit = rules({}, moment).drops_at;
  if (limit == UINT64_MAX) return false;
  // That takes as many newer messages as the limit.
  const auto entry = queue->entries.find(offset + limit);
  if (entry == queue->entries.end() || entry->second.sources.empty()) {
    return offset + limit < queue->end;
  }
  return entry->second.sources.front()->invoked < moment;
}

bool Leases::is_held(const Lease& lease, Moment moment) const {
  const Delivery& delivery = *lease.delivery;
  const Job& job = jobs.at(delivery.offset);
  return moment.time < lease.safe_until && !may_be_dropped(delivery.offset, moment) &&
         job.find(Reply::ack, serial_of(delivery), moment) == nullptr &&
         job.find(Reply::nack, serial_of(delivery), moment) == nullptr &&
         job.find(Reply::give_back, serial_of(delivery), moment) == nullptr;
}

std::vector<Leases> leases_of(const Evidence& evidence, const Ledger& ledger) {
  std::vector<Leases> all;
  for (const PartitionLedger& partition : ledger.partitions) {
    if (!partition.is_queue()) continue;
    const Interruptions interruptions(evidence, partition.name.stream);
    Leases& leases = all.emplace_back(Leases{&partition});
    for (const Operation* operation : partition.operations) add_call(leases, *operation, true);
    for (const Operation* operation : partition.doubtful) add_call(leases, *operation, false);
    const auto safe_until = [&](const Job& job, const Lease& lease) {
      return std::min(interruptions.first_for(lease), first_timeout(evidence, leases, job, lease));
    };
    for (auto& [offset, job] : leases.jobs) {
      for (Lease& lease : job.leases) lease.safe_until = safe_until(job, lease);
    }
    for (const auto& [operation, take] : partition.answered<call::Take>()) {
      const Lease unseen{operation, nullptr, take->worker};
      if (take->answer.empty() && leases.rules({}, operation->completed).drops_at == UINT64_MAX &&
          operation->completed.time < safe_until({}, unseen)) {
        leases.fruitless_takes.push_back(operation);
      }
    }
  }
  return all;
}

}  // namespace weir::sim
