#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <vector>

#include "core/client/partition_worker.h"

namespace weir::client {

/// `weir::Worker`, with callbacks.
///
/// With several partitions it leases from one at a time, in turn, so that it never holds a message
/// that no take has asked for. It passes over those that were empty until they say otherwise.
/// A lease that takes long is given up as soon as another partition may have a message.
class Worker {
 public:
  Worker(Environment environment, routing::Cluster& cluster, const wire::DestinationMap& queue,
         std::uint32_t prefetch, Duration timeout, Leases leases = Leases::own);

  static Error closed() { return PartitionWorker::closed(); }

  void take(std::uint32_t count, Duration wait, Offset from,
            Completion<std::vector<Delivery>> done);
  void cancel_takes();
  /// `queue` is `Delivery::queue`, the identity of the partition that made the delivery.
  void judge(const wire::Verdict& verdict, std::uint64_t queue, Completion<void> done);
  /// No other call may follow `close`.
  void close(Completion<void> done);

  void on_map();
  void abandon(const Error& why);

 private:
  struct Source {
    Source(auto&&... arguments) : worker(arguments...) {}  // NOLINT(google-explicit-constructor)

    PartitionWorker worker;
    /// It is not known to be empty.
    bool promising = true;
    bool watched = false;
    /// It has not answered since a lease there took too long.
    bool slow = false;
  };
  struct Take {
    std::uint32_t count = 0;
    Offset from;
    MonotonicTime wait_until;
    Completion<std::vector<Delivery>> done;
  };

  /// Leases for the first take, or else ends the takes whose wait is over and watches for the rest.
  void advance();
  void lease(Source& source);
  void on_leased(Source& source, const Take& take, Result<std::vector<Delivery>> leased);
  void watch(Source& source);
  void end_takes(const Error& why);

  Clock& clock_;
  std::deque<Source> sources_;
  std::size_t turn_;
  std::list<Take> takes_;
  /// The lease is being cancelled, and its take is to go on elsewhere.
  bool giving_up_ = false;
  /// The source whose lease is under way, if there is one.
  Source* leasing_ = nullptr;
  Timer patience_;
  Timer wait_;
  Deferred advance_;
};

}  // namespace weir::client
