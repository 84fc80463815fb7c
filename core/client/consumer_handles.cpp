// The blocking API of queues and subscriptions.

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/client/bridge.h"

namespace weir {
namespace {

using Verdict = wire::Verdict;

Future<Result<void>> pass(const detail::ClientCore& core, std::uint64_t id, Verdict::Kind kind,
                          const Delivery& delivery, Duration delay = {}) {
  const Verdict verdict{wire::ticket_of(delivery), kind, delay};
  return core.bridge().start_buffered<Result<void>>(
      0, client::Bridge::on_member(id, &client::Worker::judge, verdict, delivery.queue));
}

/// Stops at the first error.
Result<void> for_each_partition(client::Bridge& bridge, const std::string& queue,
                                const std::function<Result<void>(const client::Place&)>& visit) {
  client::Place place{wire::DestinationKind::queue, queue};
  const auto found = bridge.call(&client::Admin::look_up, place.kind, queue);
  if (!found) return fail(found.error());
  for (; place.partition < found->partitions.size(); ++place.partition) {
    if (Result<void> visited = visit(place); !visited) return visited;
  }
  return {};
}

Result<std::vector<Delivery>> peek_all(client::Bridge& bridge, const std::string& queue,
                                       wire::Peek request) {
  std::vector<Delivery> all;
  const auto add = [&](const client::Place& place) {
    return bridge.call(&client::Consumers::peek, place, request).map([&](auto&& some) {
      std::ranges::move(some, std::back_inserter(all));
      if (place.partition == 0) return;
      std::ranges::stable_sort(all, {}, &Delivery::timestamp);
      all.resize(std::min<std::size_t>({all.size(), request.count, wire::kMaxPrefetch}));
    });
  };
  return for_each_partition(bridge, queue, add).map([&] { return std::move(all); });
}

Result<std::uint64_t> order_all(client::Bridge& bridge, const std::string& queue,
                                const wire::QueueStep& step) {
  std::uint64_t total = 0;
  const auto add = [&](const client::Place& place) {
    return bridge.call(&client::Consumers::order_queue, place, step).map([&](std::uint64_t count) {
      total += count;
    });
  };
  return for_each_partition(bridge, queue, add).map([&] { return total; });
}

}  // namespace

Result<Worker> Client::worker(const WorkerOptions& options) {
  return core_->bridge()
      .call<std::uint64_t>(
          [=](client::Session& s, auto done) { s.consumers().open(options, done); })
      .map([this](std::uint64_t id) { return Worker(core_, id); });
}

Result<std::vector<Delivery>> Client::peek(const std::string& queue, std::uint32_t count) {
  return peek_all(core_->bridge(), queue, {count});
}

Result<std::vector<Delivery>> Client::peek_parked(const std::string& queue, std::uint32_t count) {
  return peek_all(core_->bridge(), queue, {count, /*parked=*/true});
}

Result<std::uint64_t> Client::purge(const std::string& queue) {
  return order_all(core_->bridge(), queue, wire::Purge{});
}

Result<std::uint64_t> Client::redrive(const std::string& queue) {
  return order_all(core_->bridge(), queue, wire::Redrive{});
}

Result<QueueCounts> Client::queue_counts(const std::string& queue) {
  QueueCounts all;
  const auto add = [&](const client::Place& place) {
    return core_->bridge().call(&client::Consumers::counts, place).map([&](QueueCounts counts) {
      all = wire::sum_of(all, counts);
    });
  };
  return for_each_partition(core_->bridge(), queue, add).map([&] { return all; });
}

Worker::Worker(std::shared_ptr<detail::ClientCore> core, std::uint64_t id)
    : core_(std::move(core)), id_(id) {}

Worker::Worker(Worker&&) noexcept = default;

Worker& Worker::operator=(Worker&& other) noexcept {
  Worker replaced(std::move(other));
  std::swap(core_, replaced.core_);
  std::swap(id_, replaced.id_);
  return *this;
}

Worker::~Worker() {
  if (core_) core_->bridge().start(&client::Consumers::close<client::Worker>, id_);
}

Future<Result<std::vector<Delivery>>> Worker::take(std::uint32_t count, Duration wait,
                                                   Offset from) {
  return core_->bridge().start(id_, &client::Worker::take, count, wait, from);
}

void Worker::cancel_takes() { core_->bridge().tell(id_, &client::Worker::cancel_takes); }

Future<Result<void>> Worker::ack(const Delivery& delivery) {
  return pass(*core_, id_, Verdict::Kind::ack, delivery);
}

Future<Result<void>> Worker::nack(const Delivery& delivery, Duration delay) {
  return pass(*core_, id_, Verdict::Kind::nack, delivery, delay);
}

Future<Result<void>> Worker::give_back(const Delivery& delivery) {
  return pass(*core_, id_, Verdict::Kind::give_back, delivery);
}

Future<Result<void>> Worker::extend(const Delivery& delivery) {
  return pass(*core_, id_, Verdict::Kind::extend, delivery);
}

Result<void> Worker::close() {
  return core_->bridge().call(&client::Consumers::close<client::Worker>, id_);
}

Result<Subscription> Client::subscribe(const SubscribeOptions& options) {
  return core_->bridge()
      .call(&client::Subscribers::open, options)
      .map([this](client::Subscribers::Opened opened) {
        return Subscription(core_, opened.id.value, std::move(opened.behind));
      });
}

Subscription::Subscription(std::shared_ptr<detail::ClientCore> core, std::uint64_t id,
                           std::vector<NodeId> behind)
    : core_(std::move(core)), id_(id), behind_(std::move(behind)) {}

Subscription::Subscription(Subscription&&) noexcept = default;

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  Subscription replaced(std::move(other));
  std::swap(core_, replaced.core_);
  std::swap(id_, replaced.id_);
  std::swap(behind_, replaced.behind_);
  return *this;
}

Subscription::~Subscription() {
  if (!core_) return;
  core_->bridge().start<Result<void>>(
      [id = SubscriptionId(id_)](client::Session& s, auto /*done*/) { s.subscribers().close(id); });
}

Future<Result<std::vector<Message>>> Subscription::receive(Duration wait) {
  return core_->bridge().start(&client::Subscribers::receive, SubscriptionId(id_), wait);
}

}  // namespace weir
