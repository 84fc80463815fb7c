// The blocking API of queues and subscriptions.

#include <utility>

#include "core/client/bridge.h"

namespace weir {
namespace {

using Verdict = wire::Verdict;

/// Runs `begin(worker, completion)` on the loop, unless the worker has been closed.
template <class T, class Begin>
auto on_worker(std::uint64_t id, Begin begin) {
  return [id, begin = std::move(begin)](client::Session& session, Completion<T> done) {
    if (client::Worker* worker = session.consumers().workers().find(id))
      return begin(*worker, std::move(done));
    done(fail(ErrorCode::closed, "the worker was closed"));
  };
}

Future<Result<void>> pass(const detail::ClientCore& core, std::uint64_t id, Verdict::Kind kind,
                          const Delivery& delivery, Duration delay = {}) {
  const Verdict verdict{wire::ticket_of(delivery), kind, delay};
  return core.bridge().start_buffered<Result<void>>(
      0, on_worker<void>(
             id, [verdict, queue = delivery.queue](client::Worker& worker, Completion<void> done) {
               worker.judge(verdict, queue, std::move(done));
             }));
}

Future<Result<void>> leave(const detail::ClientCore& core, std::uint64_t id) {
  return core.bridge().start<Result<void>>(
      [id](client::Session& s, auto done) { s.consumers().workers().close(id, done); });
}

}  // namespace

Result<Worker> Client::worker(const WorkerOptions& options) {
  return core_->bridge()
      .call<std::uint64_t>(
          [=](client::Session& s, auto done) { s.consumers().open(options, done); })
      .map([this](std::uint64_t id) { return Worker(core_, id); });
}

Result<std::vector<Delivery>> Client::peek(const std::string& queue, std::uint32_t count) {
  return core_->bridge().call<std::vector<Delivery>>(
      [=](client::Session& s, auto done) { s.consumers().peek(queue, count, done); });
}

Result<std::uint64_t> Client::purge(const std::string& queue) {
  return core_->bridge().call<std::uint64_t>(
      [=](client::Session& s, auto done) { s.consumers().purge(queue, done); });
}

Result<QueueCounts> Client::queue_counts(const std::string& queue) {
  return core_->bridge().call<QueueCounts>(
      [=](client::Session& s, auto done) { s.consumers().counts(queue, done); });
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
  if (core_) leave(*core_, id_);
}

Future<Result<std::vector<Delivery>>> Worker::take(std::uint32_t count, Duration wait,
                                                   Offset from) {
  using Deliveries = std::vector<Delivery>;
  return core_->bridge().start<Result<Deliveries>>(on_worker<Deliveries>(
      id_, [count, wait, from](client::Worker& worker, Completion<Deliveries> done) {
        if (count == 0)
          return done(fail(ErrorCode::invalid_argument, "the count must be at least 1"));
        worker.take(count, wait, from, std::move(done));
      }));
}

void Worker::cancel_takes() {
  core_->bridge().start<Result<void>>(
      on_worker<void>(id_, [](client::Worker& worker, const Completion<void>& done) {
        worker.cancel_takes();
        done({});
      }));
}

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

Result<void> Worker::close() { return leave(*core_, id_).get(); }

Result<Subscription> Client::subscribe(const SubscribeOptions& options) {
  using Opened = client::Subscribers::Opened;
  return core_->bridge()
      .call<Opened>([=](client::Session& s, auto done) { s.subscribers().open(options, done); })
      .map([this](Opened opened) {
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
  return core_->bridge().start<Result<std::vector<Message>>>(
      [id = SubscriptionId(id_), wait](client::Session& s, auto done) {
        s.subscribers().receive(id, wait, done);
      });
}

}  // namespace weir
