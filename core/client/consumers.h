#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "core/client/registry.h"
#include "core/client/tracker.h"
#include "core/client/worker.h"
#include "core/wire/session_store.h"

namespace weir::client {

inline Place session_store_place() {
  return {wire::DestinationKind::session_store, std::string(wire::kSessionStoreName)};
}

/// Keeps a client's workers and trackers, and looks into queues and consumers. Each method is that
/// of `weir::Client`, with a callback.
class Consumers {
 public:
  using Infos = std::vector<ConsumerInfo>;
  using Statuses = std::vector<wire::SessionStoreStatus>;

  Consumers(Environment environment, routing::Cluster& cluster, Operations& operations,
            Duration timeout)
      : environment_(environment), cluster_(cluster), operations_(operations), timeout_(timeout) {}

  void open(const WorkerOptions& options, Completion<std::uint64_t> done);
  void open(const TrackerOptions& options, Completion<std::uint64_t> done);
  /// A worker whose leases outlast it.
  std::uint64_t open_detached(const wire::DestinationMap& queue);
  [[nodiscard]] Registry<Worker>& workers() { return workers_; }
  template <class Member>
  [[nodiscard]] Registry<Member>& registry() {
    return std::get<Registry<Member>&>(std::tie(workers_, trackers_));
  }
  template <class Member>
  void close(std::uint64_t id, Completion<void> done) {
    registry<Member>().close(id, std::move(done));
  }

  void peek(const Place& queue, const wire::Peek& request, Completion<std::vector<Delivery>> done);
  /// `step` is a purge or a redrive.
  void order_queue(const Place& queue, const wire::QueueStep& step, Completion<std::uint64_t> done);
  void counts(const Place& queue, Completion<QueueCounts> done);

  /// Asks for one page after another, each with a timeout of its own.
  void list(const std::string& stream, std::uint32_t partition, Completion<Infos> done);
  /// Lists only the consumer of this name, if the partition has it.
  void list_one(const std::string& stream, std::uint32_t partition, const std::string& name,
                Completion<Infos> done);
  /// Sends an administrator's step, such as resetting a consumer, to one partition.
  void order(const std::string& stream, std::uint32_t partition, const wire::TrackingStep& step,
             Completion<void> done);
  void trim(const Place& place, std::optional<Offset> before, Completion<Offset> done);
  /// Sends an administrator's steps, at least one, to the session store. Gives the status of each.
  void order_sessions(const std::vector<wire::SessionStoreStep>& steps, Completion<Statuses> done);

  void on_map();
  void abandon(const Error& why);

 private:
  using Page = wire::Paged<ConsumerInfo>;

  void list_page(const Place& place, const wire::GetConsumers& request, Completion<Page> done);
  /// Adds the consumers from this name on to `all`.
  void list_from(const Place& place, const std::string& from, const std::shared_ptr<Infos>& all,
                 const Completion<Infos>& done);
  /// Begins an operation on a temporary link, which is destroyed when the operation ends.
  template <class T>
  void visit(const Place& place, Completion<T> done,
             std::function<void(ConsumerLink&, Operation&, Completion<T>)> next);

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  Registry<Worker> workers_{environment_.tasks};
  Registry<Tracker> trackers_{environment_.tasks};
  Registry<ConsumerLink> visits_{environment_.tasks};
};

}  // namespace weir::client
