#include "core/client/operations.h"

#include <algorithm>
#include <utility>

#include "core/routing/outbox.h"
#include "core/routing/topics.h"

namespace weir::client {

Operation::Operation(Operations& owner, Duration timeout,
                     std::function<void(const Error&)> on_failure)
    : owner_(owner),
      on_failure_(std::move(on_failure)),
      pause_(owner.environment_.clock),
      deadline_(owner.environment_.clock) {
  deadline_.set(timeout, [this] { fail(routing::timed_out(last_failure_)); });
}

void Operation::retry(Error why, Callback again) {
  note(std::move(why));
  pause_.set(backoff_.next(owner_.environment_.random), std::move(again));
}

void Operation::fail(const Error& why) {
  const auto on_failure = std::move(on_failure_);
  end();
  on_failure(why);
}

void Operation::end() { owner_.operations_.erase(place_); }

Operation& Operations::add(Duration timeout, std::function<void(const Error&)> on_failure) {
  const auto place = operations_.emplace(operations_.end(), *this, timeout, std::move(on_failure));
  place->place_ = place;
  return *place;
}

void Operations::abandon(const Error& why) {
  while (!operations_.empty()) operations_.front().fail(why);
}

void Operations::with_fresh_map(Operation& operation, CatalogVersion at_least, Callback next) {
  with_map(operation, at_least, /*fresh=*/true, std::move(next));
}

void Operations::with_any_map(Operation& operation, Callback next) {
  with_map(operation, CatalogVersion(), /*fresh=*/false, std::move(next));
}

void Operations::with_map(Operation& operation, CatalogVersion at_least, bool fresh,
                          Callback next) {
  cluster_.fetch_map(at_least, fresh,
                     operation.guard([this, &operation, at_least, fresh,
                                      next = std::move(next)](const Result<void>& result) {
                       if (result) return next();
                       if (result.error().code == ErrorCode::denied)
                         return operation.fail(result.error());
                       operation.retry(result.error(), [this, &operation, at_least, fresh, next] {
                         with_map(operation, at_least, fresh, next);
                       });
                     }));
}

struct Operations::Question {
  Place place;
  wire::Query query;
  MonotonicTime wait_until;
  std::function<void(const Bytes&)> answered;
};

void Operations::ask_nodes(Operation& operation, std::vector<NodeId> nodes,
                           const wire::RequestBody& request,
                           const std::function<void(const Bytes&)>& answered) {
  const std::string address = cluster_.address_of(nodes.front());
  std::ranges::rotate(nodes, nodes.begin() + 1);
  cluster_.call(
      address, request, operation.guard([=, this, &operation](wire::ResponseBody& response) {
        if (const auto* answer = std::get_if<wire::Answer>(&response))
          return answered(answer->body);
        if (!routing::worth_retrying(response))
          return operation.fail(routing::failure_of(response));
        operation.retry(routing::failure_of(response),
                        [=, this, &operation] { ask_nodes(operation, nodes, request, answered); });
      }));
}

void Operations::query(Operation& operation, const Place& place, const wire::Query& query,
                       MonotonicTime wait_until,
                       const std::function<void(const Bytes&)>& answered) {
  ask(operation, std::make_shared<const Question>(Question{place, query, wait_until, answered}),
      /*confirmed=*/false);
}

void Operations::ask(Operation& operation, const std::shared_ptr<const Question>& question,
                     bool confirmed) {
  const Place& place = question->place;
  const wire::DestinationMap* destination = cluster_.find(place.kind, place.name);
  if (destination != nullptr && place.created && place.created != destination->created) {
    destination = nullptr;
  }
  if (destination == nullptr || place.partition >= destination->partitions.size()) {
    if (!confirmed) {
      return with_fresh_map(operation, CatalogVersion(), [this, &operation, question] {
        ask(operation, question, /*confirmed=*/true);
      });
    }
    return operation.fail(
        destination == nullptr
            ? routing::no_such_destination(place.kind, cluster_.namespace_name(), place.name)
            : routing::no_such_partition(place.name, place.partition,
                                         destination->partitions.size()));
  }
  const wire::PartitionMap& partition = destination->partitions[place.partition];
  wire::Query query = question->query;
  query.route = partition.route;
  query.wait = std::max(question->wait_until - environment_.clock.now(), Duration());
  cluster_.call(partition, std::move(query),
                operation.guard([this, &operation, question](wire::ResponseBody& response) {
                  if (const auto* answer = std::get_if<wire::Answer>(&response)) {
                    return question->answered(answer->body);
                  }
                  if (!routing::worth_retrying(response)) {
                    return operation.fail(routing::failure_of(response));
                  }
                  operation.retry(routing::failure_of(response), [this, &operation, question] {
                    ask(operation, question, /*confirmed=*/false);
                  });
                }));
}

}  // namespace weir::client
