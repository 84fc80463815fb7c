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

/// Whether a worker's leases end with the worker, or are `wire::kNobody`'s.
enum class Leases : std::uint8_t { own, detached };

/// A worker's part in one partition of its queue.
class PartitionWorker : public LinkedConsumer {
 public:
  PartitionWorker(Environment environment, routing::Cluster& cluster,
                  const wire::DestinationMap& queue, std::uint32_t partition,
                  std::uint32_t prefetch, Duration timeout, Leases leases);

  static Error closed() { return {ErrorCode::closed, "the worker was closed"}; }

  void take(std::uint32_t count, Duration wait, Offset from,
            Completion<std::vector<Delivery>> done);
  /// Waits a while for a message, and leases none. `cancel_takes` ends this too.
  void await_any(Completion<bool> done);
  void cancel_takes();
  [[nodiscard]] PartitionId partition() const { return link_.partition(); }
  [[nodiscard]] bool is_closed() const { return closed_; }
  /// `queue` is `Delivery::queue`, the identity of the queue that made the delivery.
  void judge(const wire::Verdict& verdict, std::uint64_t queue, Completion<void> done);
  /// No other call may follow `close`.
  void close(Completion<void> done);

 private:
  struct Take {
    Operation* operation = nullptr;
    Completion<std::vector<Delivery>> finish;
    std::uint32_t count = 0;
    Offset from;
    MonotonicTime wait_until;
    /// The tickets that this take has leased. Absent once the take has ended.
    std::shared_ptr<std::optional<std::vector<wire::Ticket>>> leased;
  };

  void await(const Take& take);
  void lease(const Take& take);
  void on_leased(const Take& take, const std::vector<wire::Ticket>& tickets);
  /// Stays in touch with the leader while this worker holds any lease.
  void keep_alive();
  /// Forgets the tickets whose messages left the queue before they were read, since nobody could
  /// settle those.
  void forget_missing(const std::vector<wire::Ticket>& tickets,
                      const std::vector<Delivery>& deliveries);
  /// Releases leased messages that the application will never get. They would otherwise wait out
  /// their timeout and lose a try.
  void give_back(const std::vector<wire::Ticket>& tickets);

  Tasks& tasks_;
  std::uint32_t prefetch_;
  LeaseOwnerId holder_;
  /// The last lease got messages, so the next probably will too.
  bool lucky_ = false;
  /// Deliveries that this worker has not seen settled. Some of their leases may have ended.
  std::set<wire::Ticket> unsettled_;
  bool lost_count_ = false;
};

}  // namespace weir::client
