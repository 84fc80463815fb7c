#include "core/frontends/mqtt/jobs.h"

#include <span>
#include <utility>

#include "core/routing/topics.h"

namespace weir::mqtt {
namespace {

constexpr Duration kJobsPause = std::chrono::seconds(1);

void ignore_result(const Result<void>& /*result*/) {}

}  // namespace

Jobs::Jobs(Environment environment, client::Consumers& consumers, WorkerOptions options,
           Callback arrived)
    : consumers_(consumers),
      options_(std::move(options)),
      arrived_(std::move(arrived)),
      retry_(environment) {}

Jobs::~Jobs() { close(); }

void Jobs::close() {
  lifetime_.renew();
  give_back_unsent();
  if (worker_) consumers_.workers().close(*std::exchange(worker_, std::nullopt), ignore_result);
}

void Jobs::open() {
  consumers_.open(options_, [this, &consumers = consumers_,
                             alive = lifetime_.watch()](const Result<std::uint64_t>& worker) {
    if (alive.expired()) {
      if (worker) consumers.workers().close(*worker, ignore_result);
    } else if (worker) {
      worker_ = *worker;
      on_taken({});
    } else {
      on_taken(fail(worker.error()));
    }
  });
}

std::optional<Delivery> Jobs::next(std::uint32_t room) {
  if (!at_hand_.empty()) {
    Delivery job = std::move(at_hand_.front());
    at_hand_.pop_front();
    bytes_ -= routing::message_bytes(job.message);
    return job;
  }
  if (retired_ || std::exchange(busy_, true)) return std::nullopt;
  if (worker_) {
    consumers_.workers().find(*worker_)->take(
        room, wire::kMaxWait, Offset(),
        lifetime_.guard(
            [this](Result<std::vector<Delivery>> taken) { on_taken(std::move(taken)); }));
  } else {
    open();
  }
  return std::nullopt;
}

void Jobs::on_taken(Result<std::vector<Delivery>> taken) {
  for (Delivery& job : taken ? std::span(*taken) : std::span<Delivery>()) {
    bytes_ += routing::message_bytes(job.message);
    at_hand_.push_back(std::move(job));
  }
  if (retired_) return retire();
  // Goes through a timer, since the owner may destroy this object, and with it the calling worker.
  retry_.pause(taken ? Duration() : kJobsPause,
               [this, deleted = !taken && taken.error().code == ErrorCode::not_found] {
                 // A queue of that name may be made again.
                 if (deleted) close();
                 busy_ = false;
                 const Callback arrived = arrived_;
                 arrived();
               });
}

void Jobs::judge(const wire::Verdict& verdict, std::uint64_t queue) {
  // If this verdict is lost, the job is delivered again.
  client::Worker* worker = worker_ ? consumers_.workers().find(*worker_) : nullptr;
  if (worker != nullptr) worker->judge(verdict, queue, ignore_result);
}

void Jobs::retire() {
  retired_ = true;
  give_back_unsent();
}

void Jobs::give_back_unsent() {
  bytes_ = 0;
  for (const Delivery& job : std::exchange(at_hand_, {})) {
    judge({wire::ticket_of(job), wire::Verdict::Kind::give_back}, job.queue);
  }
}

}  // namespace weir::mqtt
