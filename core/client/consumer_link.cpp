#include "core/client/consumer_link.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/routing/topics.h"
#include "core/wire/queue.h"

namespace weir::client {
namespace {

constexpr std::size_t kConsumerCommandsInFlight = 16;

void deliver_results(const std::vector<ConsumerLink::StepDone>& step_callbacks,
                     const routing::WriteOutcome& outcome) {
  const Result<Bytes> results = routing::result_of(outcome, "it may or may not have taken effect");
  const Bytes bytes = results.value_or(Bytes());
  Decoder decoder(bytes);
  for (const ConsumerLink::StepDone& done : step_callbacks) {
    results ? done(&decoder) : done(fail(results.error()));
  }
}

}  // namespace

ConsumerLink::ConsumerLink(Environment environment, routing::Cluster& cluster,
                           Operations& operations, const wire::DestinationMap& destination,
                           std::uint32_t partition, Duration timeout)
    : environment_(environment),
      cluster_(cluster),
      operations_(operations),
      place_{destination.kind, destination.options.name, partition, destination.created},
      timeout_(timeout),
      lease_owner_(environment.random.next()),
      producer_(environment, cluster,
                {destination.partitions.at(partition).route.partition,
                 destination.options.receipt_window, kConsumerCommandsInFlight,
                 [this](wire::Write& write) { write.lease_owner = lease_owner_; }}) {}

Error ConsumerLink::deleted() const {
  return {ErrorCode::not_found,
          fmt::format("the {} '{}' has been deleted", to_string(place_.kind), place_.name)};
}

void ConsumerLink::answer_refused() {
  const Error why = deleted();
  for (const StepDone& done : std::exchange(refused_, {})) done(fail(why));
}

void ConsumerLink::abandon(const Error& why) {
  producer_.abandon(why);
  while (!refused_.empty()) answer_refused();
}

void ConsumerLink::on_map() {
  cluster_.find(producer_.partition()) != nullptr ? producer_.wake() : producer_.abandon(deleted());
}

std::uint64_t ConsumerLink::weight_by_size(std::string_view step) {
  constexpr std::size_t kBytesInAWeight = wire::kMaxBatchBytes / wire::kMaxPrefetch;
  return step.size() / kBytesInAWeight + 1;
}

void ConsumerLink::step(std::string_view step, std::uint64_t weight, StepDone done,
                        std::optional<wire::Effect> effect) {
  if (cluster_.find(producer_.partition()) == nullptr) {
    refused_.push_back(std::move(done));
    return refusal_.request();
  }
  const MonotonicTime deadline = environment_.clock.now() + timeout_;
  routing::Producer::Request* request = producer_.open_batch(deadline, timeout_);
  if (request == nullptr || effect || step_callbacks_->size() >= wire::kMaxStepsInACommand ||
      weight_ + weight > wire::kMaxPrefetch) {
    weight_ = 0;
    step_callbacks_ = std::make_shared<std::vector<StepDone>>();
    request =
        &producer_.push({std::string(wire::kConsumerMark), std::nullopt, deadline,
                         [step_callbacks = step_callbacks_](const routing::WriteOutcome& outcome) {
                           deliver_results(*step_callbacks, outcome);
                         },
                         effect});
  }
  weight_ += weight;
  request->command.append(step);
  step_callbacks_->push_back(std::move(done));
}

void ConsumerLink::keep_alive(std::function<bool()> holds) {
  if (!holds() || std::exchange(keeping_alive_, true)) return;
  long_poll<Bytes>(wire::KeepAlive{}, wire::kMaxWait, [this, holds](const Result<Bytes>& result) {
    keeping_alive_ = false;
    if (result || routing::worth_retrying(result.error())) keep_alive(holds);
  });
}

}  // namespace weir::client
