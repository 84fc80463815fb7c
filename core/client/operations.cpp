#include "core/client/operations.h"

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"

namespace weir::client {

Operation::Operation(Operations& owner, Duration timeout,
                     std::function<void(const Error&)> on_failure)
    : owner_(owner),
      on_failure_(std::move(on_failure)),
      deadline_(owner.environment_.clock),
      retry_(owner.environment_) {
  deadline_.set(timeout, [this] { fail(retry_.timed_out()); });
}

void Operation::retry_or_fail(const wire::ResponseBody& response, Callback again) {
  const Error why = routing::failure_of(response);
  routing::worth_retrying(response) ? retry_.back_off(why, std::move(again)) : fail(why);
}

routing::Retry& Operation::branch() { return branches_.emplace_back(owner_.environment_); }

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

void Operations::await_map(Operation& operation, const routing::MapWanted& wanted, Callback next) {
  cluster_.await_map(operation.retry_, wanted,
                     [&operation, next = std::move(next)](const Result<void>& got) {
                       got ? next() : operation.fail(got.error());
                     });
}

void Operations::await_map(Duration timeout, const routing::MapWanted& wanted,
                           Completion<void> done) {
  const auto begun = begin(timeout, std::move(done));
  cluster_.await_map(begun.first->retry_, wanted, begun.second);
}

void Operations::with_map_that(Operation& operation, std::function<bool()> serves, Callback next) {
  await_map(operation, {.fresh = true}, [=, this, &operation] {
    if (serves()) return next();
    const Callback again = [=, this, &operation] { with_map_that(operation, serves, next); };
    cluster_.call(cluster_.map().catalog, wire::Query{cluster_.map().catalog.route, Bytes()},
                  operation.guard([=, this, &operation](wire::ResponseBody& response) {
                    const auto* answer = std::get_if<wire::Answer>(&response);
                    if (answer == nullptr) return operation.retry_or_fail(response, again);
                    const auto latest = decode<CatalogVersion>(answer->body);
                    if (!latest) return operation.fail(undecodable_answer());
                    if (cluster_.map().version >= *latest) return next();
                    await_map(operation, {.at_least = *latest}, next);
                  }));
  });
}

const wire::DestinationMap* Operations::find(const Place& place) const {
  const wire::DestinationMap* found = cluster_.find(place.kind, place.name);
  return found != nullptr && place.created && place.created != found->created ? nullptr : found;
}

bool Operations::has(const Place& place) const {
  const wire::DestinationMap* found = find(place);
  return found != nullptr && place.partition < found->partitions.size();
}

void Operations::resolve(Operation& operation, const Place& place,
                         const std::function<void(const wire::DestinationMap&)>& next) {
  with_map_that(
      operation, [this, place] { return has(place); },
      [this, &operation, place, next] {
        const wire::DestinationMap* found = find(place);
        if (has(place)) return next(*found);
        if (found == nullptr && cluster_.find(place.kind, place.name) != nullptr) {
          return operation.fail(
              {ErrorCode::not_found, fmt::format("the {} '{}' has been deleted and made again",
                                                 to_string(place.kind), place.name)});
        }
        operation.fail(found == nullptr ? routing::no_such_destination(
                                              place.kind, cluster_.namespace_name(), place.name)
                                        : routing::no_such_partition(place.name, place.partition,
                                                                     found->partitions.size()));
      });
}

void Operations::ask_nodes(Operation& operation, std::vector<NodeId> nodes,
                           const wire::RequestBody& request,
                           const std::function<void(const Bytes&)>& answered) {
  const std::string address = cluster_.address_of(nodes.front());
  std::ranges::rotate(nodes, nodes.begin() + 1);
  cluster_.call(address, wire::RequestBody(request),
                operation.guard([=, this, &operation](wire::ResponseBody& response) {
                  if (const auto* answer = std::get_if<wire::Answer>(&response))
                    return answered(answer->body);
                  operation.retry_or_fail(response, [=, this, &operation] {
                    ask_nodes(operation, nodes, request, answered);
                  });
                }),
                routing::Link::Patience::brief);
}

void Operations::ask(Operation& operation, const std::shared_ptr<const Question>& question) {
  const Place& place = question->place;
  if (!has(place)) {
    return resolve(operation, place, [this, &operation, question](const wire::DestinationMap&) {
      ask(operation, question);
    });
  }
  const wire::PartitionMap& partition = find(place)->partitions[place.partition];
  operation.queried_ = find(place)->created;
  wire::Query query = question->query;
  query.route = partition.route;
  query.wait = std::max(question->wait_until - environment_.clock.now(), Duration());
  cluster_.call(partition, std::move(query),
                operation.guard([this, &operation, question](wire::ResponseBody& response) {
                  if (const auto* answer = std::get_if<wire::Answer>(&response)) {
                    return question->answered(answer->body);
                  }
                  operation.retry_or_fail(
                      response, [this, &operation, question] { ask(operation, question); });
                }));
}

}  // namespace weir::client
