// The blocking API of queues and subscriptions.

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

}  // namespace

Result<Worker> Client::worker(const WorkerOptions& options) {
  return core_->bridge()
      .call<std::uint64_t>(
          [=](client::Session& s, auto done) { s.consumers().open(options, done); })
      .map([this](std::uint64_t id) { return Worker(core_, id); });
}

Result<std::vector<Delivery>> Client::peek(const std::string& queue, std::uint32_t count) {
  return core_->bridge().call(&client::Consumers::peek, queue, count);
}

Result<std::uint64_t> Client::purge(const std::string& queue) {
  return core_->bridge().call(&client::Consumers::purge, queue);
}

Result<QueueCounts> Client::queue_counts(const std::string& queue) {
  return core_->bridge().call(&client::Consumers::counts, queue);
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
