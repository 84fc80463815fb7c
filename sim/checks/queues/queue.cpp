// A message is with one worker at a time, the oldest goes out first, and one that has been
// acknowledged never comes back.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

/// Whether the reply makes its message available again.
bool returns_message(const call::Settle& settle) {
  return settle.reply == Reply::nack || settle.reply == Reply::give_back;
}

class DeliveryCheck {
 public:
  DeliveryCheck(const Evidence& evidence, const Leases& leases, Judge& judge)
      : evidence_(evidence),
        leases_(leases),
        queue_(*leases.queue),
        name_(queue_.name.stream),
        judge_(judge) {}

  void run() {
    for (const auto& [offset, job] : leases_.jobs) {
      check_leases(offset, job);
      for (const Settlement& settlement : job.settlements) {
        if (settlement.confirmed) check_accepted(offset, job, settlement);
      }
    }
    for (const Operation* operation : queue_.operations) {
      const auto* settle = std::get_if<call::Settle>(&operation->call);
      if (settle != nullptr && operation->error &&
          operation->error->code == ErrorCode::superseded) {
        check_superseded(*operation, *settle);
      }
    }
    for (const auto& [operation, take] : queue_.answered<call::Take>()) {
      check_listing(*operation, take->count, take->answer);
      if (!take->answer.empty()) check_prefetch(*operation, *take);
    }
    for (const Operation* operation : leases_.fruitless_takes) check_fruitless(*operation);
    for (const auto& [operation, peek] : queue_.answered<call::Peek>()) {
      check_listing(*operation, peek->count, peek->answer);
      for (const Delivery& seen : peek->answer) check_peeked(*operation, seen);
    }
  }

 private:
  void check_leases(Offset offset, const Job& job) {
    const Lease* previous = nullptr;
    for (const Lease& lease : job.leases) {
      const std::uint32_t count = lease.delivery->deliveries;
      const bool follows = previous != nullptr && previous->delivery->deliveries + 1 == count;
      const Moment since = follows ? previous->take->invoked : Moment{};
      judge_.expect(
          count >= 1 && count <= leases_.rules(since, lease.take->completed).most_deliveries,
          {lease.take}, "Offset {} of {} went out as delivery {}, which its limit does not allow.",
          offset, name_, count);
      if (previous != nullptr) check_redelivery(offset, job, *previous, lease);
      previous = &lease;
    }
  }

  /// The earliest time at which the message can be available again after this delivery.
  [[nodiscard]] Duration first_return(const Job& job, const Lease& lease) const {
    Duration by_nack = Duration::max();
    bool nacked_in_time = false;
    for (const auto& [operation, request, confirmed] : job.settlements) {
      if (!returns_message(*request)) continue;
      if (serial_of(request->delivery) != serial_of(*lease.delivery)) continue;
      by_nack = std::min(by_nack, operation->invoked.time + evidence_.shortest(request->delay));
      nacked_in_time |= confirmed && operation->completed.time < lease.safe_until;
    }
    return nacked_in_time ? by_nack : std::min(by_nack, lease.safe_until);
  }

  void check_redelivery(Offset offset, const Job& job, const Lease& before, const Lease& after) {
    const std::uint32_t count = serial_of(*before.delivery);
    judge_.expect(
        count < serial_of(*after.delivery) && before.take->invoked < after.take->completed,
        {before.take, after.take},
        "The deliveries of offset {} of {} are not counted in their order.", offset, name_);
    const Settlement* nack = job.find(Reply::nack, count);
    judge_.expect(
        after.take->completed.time >= first_return(job, before),
        {before.take, nack != nullptr ? nack->operation : nullptr, after.take},
        "Offset {} of {} went out again while delivery {}, or its nack's delay, still lasted.",
        offset, name_, count);
    check_tries(offset, job, before, after);
  }

  /// A delivery that reached its worker counts as a try, unless the worker gave it back.
  void check_tries(Offset offset, const Job& job, const Lease& before, const Lease& after) {
    const std::uint32_t serial = serial_of(*before.delivery);
    if (const Settlement* given_back = job.confirmed_give_back(serial)) {
      judge_.expect(after.delivery->given_back > before.delivery->given_back,
                    {given_back->operation, after.take},
                    "Offset {} of {} was given back untouched, and that counted as a try.", offset,
                    name_);
    }
    const bool tried = job.find(Reply::give_back, serial) == nullptr;
    judge_.expect(after.delivery->deliveries >= before.delivery->deliveries + (tried ? 1 : 0),
                  {before.take, after.take}, "A try of offset {} of {} was not counted.", offset,
                  name_);
  }

  void check_accepted(Offset offset, const Job& job, const Settlement& settlement) {
    const Operation* operation = settlement.operation;
    const call::Settle& request = *settlement.request;
    if (const auto entry = queue_.entries.find(offset); entry != queue_.entries.end()) {
      judge_.expect(same_data(*entry->second.message, request.delivery.message),
                    {operation, entry->second.witness},
                    "{} accepted a reply that was meant for a deleted queue of its name.", name_);
    }
    for (const Lease& later : job.leases) {
      if (serial_of(*later.delivery) <= serial_of(request.delivery)) continue;
      judge_.expect(later.take->completed > operation->invoked, {later.take, operation},
                    "{} accepted a reply to a superseded delivery of offset {}.", name_, offset);
      judge_.expect(request.reply != Reply::ack, {operation, later.take},
                    "Offset {} of {} came back after it was acknowledged.", offset, name_);
    }
    const Settlement* ack = job.confirmed_ack();
    if (ack == nullptr || ack == &settlement) return;
    judge_.expect(request.reply != Reply::ack && operation->invoked < ack->operation->completed,
                  {ack->operation, operation},
                  "{} accepted a reply for offset {}, which had been acknowledged.", name_, offset);
  }

  void check_superseded(const Operation& operation, const call::Settle& settle) {
    const auto job = leases_.jobs.find(settle.delivery.offset);
    if (job == leases_.jobs.end()) return;
    for (const Lease& lease : job->second.leases) {
      if (lease.worker != settle.worker ||
          serial_of(*lease.delivery) != serial_of(settle.delivery) ||
          !same_data(lease.delivery->message, settle.delivery.message)) {
        continue;
      }
      judge_.expect(!leases_.is_held(lease, operation.completed), {lease.take, &operation},
                    "{} refused a reply to a delivery that had not ended.", name_);
    }
  }

  /// Whether the message was waiting to go out for the whole of the operation, as its next
  /// delivery shows. That needs it to be stored already.
  [[nodiscard]] static const Lease* waited_through(const Job& job, const Operation& operation) {
    for (const Lease& next : job.leases) {
      if (next.take->invoked < operation.completed) continue;
      const std::uint32_t before = serial_of(*next.delivery) - 1;
      if (before == 0) return &next;
      bool given_back = false;
      for (const auto& [nack, request, confirmed] : job.settlements) {
        if (!returns_message(*request) || serial_of(request->delivery) != before) continue;
        if (request->delay > Duration{}) return nullptr;
        given_back |= confirmed && nack->completed < operation.invoked;
      }
      return given_back ? &next : nullptr;
    }
    return nullptr;
  }

  /// A take or a peek gives the oldest messages that are available.
  void check_listing(const Operation& operation, std::uint32_t count,
                     const std::vector<Delivery>& given) {
    const auto out_of_order = [](const Delivery& a, const Delivery& b) {
      return a.offset >= b.offset;
    };
    judge_.expect(
        given.size() <= count && std::ranges::adjacent_find(given, out_of_order) == given.end(),
        {&operation}, "{} gave more messages than were asked for, or not the oldest first.", name_);
    if (given.empty()) return;
    for (const auto& [offset, job] : leases_.jobs) {
      if (offset >= given.back().offset) break;
      const Lease* later = waited_through(job, operation);
      if (later == nullptr) continue;
      judge_.expect(std::ranges::count(given, offset, &Delivery::offset) > 0,
                    {&operation, later->take}, "{} passed over offset {}, which was available.",
                    name_, offset);
    }
  }

  /// Whether the worker surely held less than its prefetch when it began this take.
  [[nodiscard]] bool has_room(const Operation& operation, Handle worker) const {
    std::size_t held = 0;
    for (const Operation* earlier : queue_.operations) {
      if (earlier == &operation) break;
      const auto* take = std::get_if<call::Take>(&earlier->call);
      if (take == nullptr || take->worker != worker) continue;
      // It may have leased messages unseen.
      if (!earlier->answered()) return false;
      held += std::ranges::count_if(take->answer, [&](const Delivery& delivery) {
        return !leases_.jobs.at(delivery.offset).is_settled(serial_of(delivery), operation.invoked);
      });
    }
    return queue_.doubtful.empty() && held < evidence_.opening<call::OpenWorker>(worker).prefetch;
  }

  void check_fruitless(const Operation& operation) {
    const Handle worker = std::get<call::Take>(operation.call).worker;
    const Offset stored = queue_.known_end(operation.invoked).first;
    for (const auto& [offset, job] : leases_.jobs) {
      if (offset >= stored) break;
      const Lease* later = waited_through(job, operation);
      if (later == nullptr) continue;
      return judge_.expect(!has_room(operation, worker), {&operation, later->take},
                           "{} gave nothing to a worker with room, though offset {} was available.",
                           name_, offset);
    }
  }

  void check_prefetch(const Operation& operation, const call::Take& take) {
    std::vector<const Lease*>& held = held_[take.worker];
    std::erase_if(
        held, [&](const Lease* lease) { return !leases_.is_held(*lease, operation.completed); });
    const std::uint32_t prefetch = evidence_.opening<call::OpenWorker>(take.worker).prefetch;
    judge_.expect(held.size() + take.answer.size() <= prefetch,
                  {held.empty() ? nullptr : held.front()->take, &operation},
                  "A worker of {} held more messages than its prefetch of {}.", name_, prefetch);
    for (const Delivery& delivery : take.answer) {
      held.push_back(&*std::ranges::find(leases_.jobs.at(delivery.offset).leases, &delivery,
                                         &Lease::delivery));
    }
  }

  void check_peeked(const Operation& operation, const Delivery& seen) {
    const auto job = leases_.jobs.find(seen.offset);
    if (job == leases_.jobs.end()) return;
    if (const Settlement* ack = job->second.confirmed_ack()) {
      judge_.expect(ack->operation->completed > operation.invoked, {ack->operation, &operation},
                    "Offset {} of {} came back after it was acknowledged.", seen.offset, name_);
    }
    for (const Lease& lease : job->second.leases) {
      if (lease.take->completed > operation.invoked) continue;
      judge_.expect(serial_of(seen) >= serial_of(*lease.delivery) &&
                        !leases_.is_held(lease, operation.completed),
                    {lease.take, &operation}, "A peek at {} overlooked a delivery of offset {}.",
                    name_, seen.offset);
    }
  }

  const Evidence& evidence_;
  const Leases& leases_;
  const PartitionLedger& queue_;
  const StreamName& name_;
  Judge& judge_;
  /// What each worker may still have, as its takes are gone through.
  std::map<Handle, std::vector<const Lease*>> held_;
};

}  // namespace

void check_deliveries(const Case& run, Judge& judge) {
  for (const Leases& leases : run.queues) DeliveryCheck(run.evidence, leases, judge).run();
}

}  // namespace weir::sim
