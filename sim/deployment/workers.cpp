#include "sim/deployment/workers.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/assert.h"
#include "sim/deployment/caller.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPauseAfterFailure = 100ms;

class OwnWorker final : public HostCaller<> {
 public:
  OwnWorker(Stage& stage, const Session& session, const Deployed::Worker& part)
      : HostCaller(stage, session),
        part_(part),
        who_(fmt::format("{}@{}", part.name, process_.host().name())) {
    process_.start([this] { work(); });
  }

 private:
  void work() {
    for (;; process_.doze(kRetryPause)) {
      Result<Worker> worker = client().worker(part_.options);
      while (worker) {
        const auto taken = worker->take(part_.options.prefetch, 20s).get();
        if (!taken) break;
        for (const Delivery& delivery : *taken) settle(*worker, delivery);
      }
    }
  }

  void settle(Worker& worker, const Delivery& delivery) {
    const Message& message = delivery.message;
    stage_.journal.note(who_, fmt::format("works on offset {} of {}, try {}", delivery.offset,
                                          part_.options.queue, delivery.deliveries));
    stage_.tell_handling(Aim::handling, message);
    const Result<void> done = handle(delivery);
    stage_.tell_handling(Aim::handled, message);
    stage_.rollout.count_operation(done ? Status::ok : Status::failed);
    if (!done) {
      stage_.journal.note(who_, "fails: " + done.error().message);
      stage_.journal.keep_complaint(who_, done.error().message);
    }
    // If the reply is lost, the message comes again.
    const Duration pause = kPauseAfterFailure * std::min<std::int64_t>(delivery.deliveries, 50);
    static_cast<void>((done ? worker.ack(delivery) : worker.nack(delivery, pause)).get());
  }

  Result<void> handle(const Delivery& delivery) {
    try {
      return part_.handle(*this, delivery);
    } catch (const AssertionFailure&) {
      throw;
    } catch (const std::exception& thrown) {
      return fail(ErrorCode::handler_failed, thrown.what());
    }
  }

  const Deployed::Worker& part_;
  std::string who_;
};

}  // namespace

Application::Job own_worker_task(Stage& stage, const TaskPlan& task) {
  return [&stage, &task](Session& session) {
    const auto& parts = stage.rollout.parts.workers;
    session.process().make<OwnWorker>(
        stage, session, *std::ranges::find(parts, task.name, &Deployed::Worker::name));
    stage.outlast_faults(session);
  };
}

std::optional<std::string> unfinished_jobs(const Stage& stage, Client& client) {
  for (const Deployed::Worker& part : stage.rollout.parts.workers) {
    const Result<QueueCounts> counts = client.queue_counts(part.options.queue);
    if (!counts) return counts.error().message;
    if (counts->ready + counts->leased + counts->delayed == 0) continue;
    return fmt::format("the queue {} of the worker {} has {} ready, {} leased and {} delayed",
                       part.options.queue, part.name, counts->ready, counts->leased,
                       counts->delayed);
  }
  return std::nullopt;
}

}  // namespace weir::sim
