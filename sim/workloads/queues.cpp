#include "sim/workloads/queues.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sim/workloads/pace.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// The first of the namespace's queues has most of the work.
std::optional<StreamName> choose_queue(const Stage& stage, const Session& session, Rng& rng) {
  const std::vector<StreamName> queues = stage.queues(session.namespace_name());
  if (queues.empty()) return std::nullopt;
  return rng.percent(60) ? queues.front() : rng.pick(queues);
}

/// A worker's task. The object lives outside the client's process, and goes on after a crash.
class WorkerTask {
 public:
  WorkerTask(Stage& stage, const TaskPlan& task) : stage_(stage), task_(task), pace_(stage, task) {}

  void operator()(Session& session) {
    forget_worker();
    while (pace_.next_round(session)) {
      if (worker_ || open(session)) work(session);
    }
  }

 private:
  void forget_worker() {
    worker_.reset();
    held_.clear();
    past_.clear();
    replies_.clear();
  }

  bool open(Session& session) {
    const std::optional<StreamName> queue = choose_queue(stage_, session, pace_.rng);
    if (!queue) return false;
    queue_ = *queue;
    if (const Result<Handle> opened = session.open_worker(queue_, task_.pipeline))
      worker_ = *opened;
    return worker_.has_value();
  }

  void work(Session& session) {
    Rng& rng = pace_.rng;
    // Sometimes more than the prefetch allows.
    const auto count = static_cast<std::uint32_t>(1 + rng.below(task_.pipeline + 1));
    const Duration wait = rng.percent(70) ? rng.between(0us, task_.rest) : 0us;
    const Result<std::vector<Delivery>> taken = session.take(*worker_, count, wait);
    if (taken) held_.insert(held_.end(), taken->begin(), taken->end());
    for (std::vector<Delivery> due = std::exchange(held_, {}); !due.empty(); due.pop_back()) {
      std::swap(rng.pick(due), due.back());
      deal_with(session, due.back());
    }
    if (!past_.empty() && misbehaves()) {
      // Most often a recent one, which the queue may still have.
      const std::size_t reach =
          rng.percent(70) ? std::min<std::size_t>(past_.size(), 4) : past_.size();
      const Delivery& old = past_[past_.size() - 1 - rng.below(reach)];
      send(session, static_cast<Reply>(rng.below(names_of(Reply{}).size())), old);
    }
    const bool deleted = !taken && taken.error().code == ErrorCode::not_found;
    const bool leaves = deleted || (misbehaves() && rng.percent(15));
    // Replies may still be in flight.
    if (leaves) session.close_worker(*worker_, /*politely=*/rng.percent(50));
    for (Session::PendingReply& pending : replies_) session.finish(pending);
    replies_.clear();
    if (leaves) forget_worker();
  }

  void deal_with(Session& session, const Delivery& delivery) {
    Rng& rng = pace_.rng;
    if (!is_poison(delivery) && !misbehaves()) {
      send(session, Reply::ack, delivery);
    } else if (rng.percent(30)) {
      if (rng.percent(60)) send(session, Reply::extend, delivery);
      return held_.push_back(delivery);
    } else if (rng.percent(25)) {
      send(session, Reply::give_back, delivery);
    } else if (rng.percent(75)) {
      send(session, Reply::nack, delivery, rng.percent(40) ? rng.between(1ms, 400ms) : 0us);
    }
    past_.push_back(delivery);
  }

  void send(Session& session, Reply reply, const Delivery& delivery, Duration delay = {}) {
    replies_.push_back(session.reply(*worker_, reply, delivery, delay));
  }

  bool misbehaves() { return pace_.rng.percent(task_.mischief_percent); }

  /// Whether every worker fails this message. Only a queue that gives up on messages in the end has
  /// such poison.
  [[nodiscard]] bool is_poison(const Delivery& delivery) const {
    const std::optional<DestinationPlan>& settings = stage_.era(queue_).settings;
    return settings && settings->queue->max_deliveries > 0 &&
           mix(0, token_of(delivery.message)) % 8 == 0;
  }

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  StreamName queue_;
  std::optional<Handle> worker_;
  /// The deliveries that the task has put off, and those that it has answered or abandoned.
  std::vector<Delivery> held_;
  std::vector<Delivery> past_;
  std::vector<Session::PendingReply> replies_;
};

bool takes_dead_letters_of(const Stage& stage, const StreamName& queue) {
  return std::ranges::any_of(stage.created, [&](const auto& entry) {
    const StreamName& other = entry.first;
    return other != queue && other.namespace_name == queue.namespace_name &&
           stage.era(other).binds("$dead/" + queue.name);
  });
}

void take_and_acknowledge(Session& session, Handle worker, std::uint32_t count) {
  const Result<std::vector<Delivery>> taken = session.take(worker, count, kRetryPause);
  if (!taken) return session.sleep(kRetryPause);
  std::vector<Session::PendingReply> acks;
  for (const Delivery& each : *taken) acks.push_back(session.reply(worker, Reply::ack, each));
  for (Session::PendingReply& pending : acks) session.finish(pending);
}

}  // namespace

Application::Job worker_task(Stage& stage, const TaskPlan& task) {
  return [work = std::make_shared<WorkerTask>(stage, task)](Session& session) { (*work)(session); };
}

Application::Job inspector_task(Stage& stage, const TaskPlan& task) {
  return [&stage, &task, pace = Pace(stage, task)](Session& session) mutable {
    while (pace.next_round(session)) {
      const std::optional<StreamName> queue = choose_queue(stage, session, pace.rng);
      if (!queue) continue;
      if (pace.rng.percent(task.mischief_percent)) {
        session.purge(*queue);
      } else if (pace.rng.percent(50)) {
        session.peek(*queue, static_cast<std::uint32_t>(1 + pace.rng.below(20)));
      } else {
        session.count(*queue);
      }
    }
  };
}

void start_lease_watch(Stage& stage) {
  for (Application& administrator : stage.administrators) {
    for (const StreamName& queue : stage.queues(administrator.namespace_name())) {
      administrator.start("leases-" + queue.name, [queue](Session& session) {
        for (Duration pause = kRetryPause;; pause += pause / 2) {
          const Result<QueueCounts> counts = session.count(queue);
          if (counts && counts->leased + counts->delayed == 0) return;
          session.sleep(std::min<Duration>(pause, 2s));
        }
      });
    }
  }
}

void start_drain(Stage& stage, Application& client) {
  const std::vector<StreamName> queues = stage.queues(client.namespace_name());
  if (queues.empty()) return;
  client.start("drain", [&stage, queues](Session& session) {
    constexpr std::uint32_t kPrefetch = 64;
    std::map<StreamName, Handle> workers;
    for (const StreamName& queue : queues) {
      workers[queue] = *persist(session, [&] { return session.open_worker(queue, kPrefetch); });
    }
    // Dead letters pass from one queue to another, so all must be seen at rest together.
    std::map<StreamName, const Operation*> looks;
    for (bool at_rest = false; !at_rest;) {
      at_rest = true;
      for (const StreamName& queue : queues) {
        const QueueCounts counts = *persist(session, [&] { return session.count(queue); });
        const Operation* last = std::exchange(looks[queue], &session.latest());
        const bool busy = counts.ready + counts.leased + counts.delayed > 0 ||
                          (counts.parked > 0 && takes_dead_letters_of(stage, queue));
        if (busy) take_and_acknowledge(session, workers.at(queue), kPrefetch);
        at_rest &= !busy && last != nullptr && std::get<call::Count>(last->call).answer == counts;
      }
    }
    stage.journal.evidence.drained.merge(looks);
  });
}

}  // namespace weir::sim
