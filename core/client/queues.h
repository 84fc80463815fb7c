#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/client/worker.h"

namespace weir::client {

/// Keeps a client's workers, and looks into queues. Each method is that of `weir::Client`, with a
/// callback.
class Queues {
 public:
  using WorkerId = std::uint64_t;

  Queues(Environment environment, routing::Cluster& cluster, Operations& operations,
         Duration timeout)
      : environment_(environment), cluster_(cluster), operations_(operations), timeout_(timeout) {}

  void open(const WorkerOptions& options, Completion<WorkerId> done);
  /// Null once it has been closed.
  [[nodiscard]] Worker* find(WorkerId id);
  void close(WorkerId id, Completion<void> done);

  void peek(const std::string& queue, std::uint32_t count, Completion<std::vector<Delivery>> done);
  void purge(const std::string& queue, Completion<std::uint64_t> done);
  void counts(const std::string& queue, Completion<QueueCounts> done);

  void on_map();
  void abandon(const Error& why);

 private:
  /// Runs `next` with the queue, as a node with news of the catalog has it.
  void resolve(Operation& operation, const std::string& queue,
               std::function<void(const wire::DestinationMap&)> next);
  /// Begins an operation on a link of its own, which lasts until the operation has ended.
  template <class T>
  void visit(const std::string& queue, Completion<T> done,
             std::function<void(QueueLink&, Operation&, Completion<T>)> next);
  /// Destroys it later, as this may be one of its own callbacks.
  template <class Table>
  void discard(Table& table, std::uint64_t id);

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  std::uint64_t last_id_ = 0;
  std::map<WorkerId, std::unique_ptr<Worker>> workers_;
  std::map<WorkerId, std::unique_ptr<Worker>> leaving_;
  std::map<std::uint64_t, std::unique_ptr<QueueLink>> visits_;
  Lifetime lifetime_;
};

}  // namespace weir::client
