#include "core/client/queues.h"

#include <fmt/core.h>

#include <utility>

#include "core/routing/topics.h"

namespace weir::client {

void Queues::resolve(Operation& operation, const std::string& queue,
                     std::function<void(const wire::DestinationMap&)> next) {
  operations_.with_fresh_map(
      operation, CatalogVersion(), [this, &operation, queue, next = std::move(next)] {
        constexpr auto kKind = wire::DestinationKind::queue;
        if (const wire::DestinationMap* found = cluster_.find(kKind, queue)) return next(*found);
        operation.fail(routing::no_such_destination(kKind, cluster_.namespace_name(), queue));
      });
}

template <class Table>
void Queues::discard(Table& table, std::uint64_t id) {
  environment_.tasks.post(lifetime_.guard([&table, id] {
    // An earlier step may still lack its answer.
    if (const auto gone = table.extract(id))
      gone.mapped()->abandon({ErrorCode::closed, "the worker was closed"});
  }));
}

void Queues::open(const WorkerOptions& options, Completion<WorkerId> done) {
  if (options.prefetch < 1 || options.prefetch > wire::kMaxPrefetch) {
    return environment_.tasks.post([done = std::move(done)] {
      done(fail(ErrorCode::invalid_argument,
                fmt::format("the prefetch must be from 1 to {}", wire::kMaxPrefetch)));
    });
  }
  const auto begun = operations_.begin(timeout_, std::move(done));
  resolve(*begun.first, options.queue,
          [this, prefetch = options.prefetch,
           finish = begun.second](const wire::DestinationMap& queue) {
            workers_[++last_id_] =
                std::make_unique<Worker>(environment_, cluster_, queue, prefetch, timeout_);
            finish(last_id_);
          });
}

Worker* Queues::find(WorkerId id) {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : found->second.get();
}

void Queues::close(WorkerId id, Completion<void> done) {
  auto worker = workers_.extract(id);
  if (!worker) return environment_.tasks.post([done = std::move(done)] { done({}); });
  leaving_.insert(std::move(worker))
      .position->second->close([this, id, done = std::move(done)](const Result<void>& result) {
        discard(leaving_, id);
        done(result);
      });
}

template <class T>
void Queues::visit(const std::string& queue, Completion<T> done,
                   std::function<void(QueueLink&, Operation&, Completion<T>)> next) {
  const std::uint64_t id = ++last_id_;
  const auto begun =
      operations_.begin<T>(timeout_, [this, id, done = std::move(done)](Result<T> result) {
        discard(visits_, id);
        done(std::move(result));
      });
  resolve(*begun.first, queue, [=, this](const wire::DestinationMap& found) {
    visits_[id] = std::make_unique<QueueLink>(environment_, cluster_, operations_, found, timeout_);
    next(*visits_[id], *begun.first, begun.second);
  });
}

void Queues::peek(const std::string& queue, std::uint32_t count,
                  Completion<std::vector<Delivery>> done) {
  visit<std::vector<Delivery>>(
      queue, std::move(done), [count](QueueLink& link, Operation& operation, auto finish) {
        link.ask<std::vector<wire::Ticket>>(
            operation, wire::Peek{count}, std::nullopt,
            [&link, &operation, finish](std::vector<wire::Ticket> tickets) {
              link.read(operation, std::move(tickets), finish);
            });
      });
}

void Queues::counts(const std::string& queue, Completion<QueueCounts> done) {
  visit<QueueCounts>(queue, std::move(done),
                     [](QueueLink& link, Operation& operation, auto finish) {
                       link.ask<QueueCounts>(operation, wire::GetCounts{}, std::nullopt, finish);
                     });
}

void Queues::purge(const std::string& queue, Completion<std::uint64_t> done) {
  visit<std::uint64_t>(
      queue, std::move(done), [](QueueLink& link, Operation& operation, auto finish) {
        operation.note({ErrorCode::unknown_outcome, "the queue may or may not have been purged"});
        link.step(wire::Purge{}, [finish](const Result<Decoder*>& result) {
          finish(result.map([](Decoder* decoder) {
            std::uint64_t count = 0;
            (*decoder)(count);
            return count;
          }));
        });
      });
}

void Queues::on_map() {
  for (const auto* table : {&workers_, &leaving_}) {
    // By key, as a callback may close a worker.
    for (auto next = table->begin(); next != table->end();) {
      const WorkerId id = next->first;
      next->second->on_map();
      next = table->upper_bound(id);
    }
  }
  for (const auto& [id, link] : visits_) link->on_map();
}

void Queues::abandon(const Error& why) {
  leaving_.merge(workers_);
  for (const auto& [id, worker] : leaving_) worker->abandon(why);
  for (const auto& [id, link] : visits_) link->abandon(why);
}

}  // namespace weir::client
