#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "core/client/consumer_link.h"
#include "core/wire/queue.h"

namespace weir::client {

void take_step(ConsumerLink& link, const wire::QueueStep& step, ConsumerLink::StepDone done);
/// Reads the tickets' messages. Those that have left the queue meanwhile are left out.
void read_tickets(ConsumerLink& link, Operation& operation, std::vector<wire::Ticket> tickets,
                  std::function<void(std::vector<Delivery>)> done);

/// `weir::Worker`, with callbacks.
class Worker {
 public:
  Worker(Environment environment, routing::Cluster& cluster, const wire::DestinationMap& queue,
         std::uint32_t prefetch, Duration timeout);

  void take(std::uint32_t count, Duration wait, Offset from,
            Completion<std::vector<Delivery>> done);
  void cancel_takes();
  /// `queue` is that of the `Delivery`.
  void judge(const wire::Verdict& verdict, std::uint64_t queue, Completion<void> done);
  /// Nothing may follow it.
  void close(Completion<void> done);

  void on_map() { link_.on_map(); }
  void abandon(const Error& why);

 private:
  struct Take {
    Operation* operation = nullptr;
    Completion<std::vector<Delivery>> finish;
    std::uint32_t count = 0;
    Offset from;
    MonotonicTime wait_until;
    /// What it has leased. Absent once it has ended.
    std::shared_ptr<std::optional<std::vector<wire::Ticket>>> leased;
  };

  void await(const Take& take);
  void lease(const Take& take);
  void on_leased(const Take& take, const std::vector<wire::Ticket>& tickets);
  /// Stays in touch with the leader for as long as it holds anything.
  void keep_alive();
  /// Messages that left the queue before they were read reach nobody who could settle them.
  void forget_missing(const std::vector<wire::Ticket>& tickets,
                      const std::vector<Delivery>& deliveries);
  /// For messages that nobody will get, which would otherwise wait out their timeout and lose a
  /// try.
  void give_back(const std::vector<wire::Ticket>& tickets);

  Clock& clock_;
  Tasks& tasks_;
  std::uint32_t prefetch_;
  Duration timeout_;
  /// Its own, so that closing ends them.
  Operations operations_;
  ConsumerLink link_;
  /// Its last lease got something, so the next is likely to.
  bool lucky_ = false;
  /// Deliveries that it has not seen settled. Some may have ended.
  std::set<wire::Ticket> unsettled_;
  bool lost_count_ = false;
  bool closed_ = false;
};

}  // namespace weir::client
