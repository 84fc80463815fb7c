#include "sim/run/workloads.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kKeys = 6;

/// One task of the plan. It lives outside the client's process, and goes on after a crash.
class Worker {
 public:
  Worker(Stage& stage, const TaskPlan& task)
      : stage_(stage),
        task_(task),
        rng_(stage.world.rng("task", task.salt)),
        began_(stage.world.now()) {}

  void operator()(Session& session) {
    // A task that faults have held up gets as long again to catch up.
    while (round_ < task_.rounds && elapsed() <= 2 * stage_.plan.duration) {
      ++round_;
      rest(session);
      switch (task_.workload) {
        case Workload::produce:
          produce(session);
          break;
        case Workload::repeat:
          repeat(session);
          break;
        case Workload::read:
          read(session);
          break;
        case Workload::look_up:
          look_up(session);
          break;
      }
    }
  }

 private:
  [[nodiscard]] Duration elapsed() const { return stage_.world.now() - began_; }

  void rest(Session& session) {
    session.sleep(rng_.between(0us, task_.rest));
    const Duration idle_left = stage_.plan.idle_at + stage_.plan.idle_for - elapsed();
    if (elapsed() >= stage_.plan.idle_at && idle_left > 0us) session.sleep(idle_left);
  }

  /// Publishes what `next` gives, all in flight together, and then takes the results.
  void pipeline(Session& session, auto&& next) {
    std::vector<Session::PendingPublish> in_flight;
    // With gaps the messages travel as several batches in flight, without them as one.
    const Duration gap =
        rng_.percent(50) ? stage_.plan.network.latency + stage_.plan.disk.sync / 2 : 0us;
    for (std::uint64_t left = 1 + rng_.below(task_.pipeline); left > 0; --left) {
      in_flight.push_back(next());
      if (left > 1 && gap > 0us && rng_.percent(40)) session.sleep(rng_.between(0us, gap));
    }
    for (Session::PendingPublish& pending : in_flight) session.finish(pending);
  }

  void fill(Message& message) {
    std::string payload = unique_payload(stage_);
    message.headers.clear();
    if (rng_.percent(8)) {
      message.headers = {{"token", payload}, {"twice", std::nullopt}, {"twice", ""}};
      message.payload = rng_.percent(50) ? std::optional<std::string>("") : std::nullopt;
      return;
    }
    payload += ':';
    const std::uint64_t size = rng_.below(task_.max_payload_bytes + 1);
    for (std::uint64_t bits = rng_.next(); payload.size() < size; bits = bits * 5 + 1) {
      payload += static_cast<char>(bits >> 56U);
    }
    message.payload = std::move(payload);
  }

  void produce(Session& session) {
    // Real producers stay with one topic for a while, which is what makes batches.
    const std::string& usual_topic = rng_.pick(stage_.plan.topics);
    pipeline(session, [&] {
      std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
      Message message{.topic = rng_.percent(80) ? usual_topic : rng_.pick(stage_.plan.topics)};
      fill(message);
      if (rng_.percent(task_.key_percent)) message.key = fmt::format("k{}", rng_.below(kKeys));
      if (rng_.percent(3)) message.partition = static_cast<std::uint32_t>(rng_.below(2));
      const bool with_id = rng_.percent(task_.id_percent);
      // Counted for each namespace, so that namespaces have ids in common.
      if (with_id) message.id = fmt::format("id{}", identified.size());
      Session::PendingPublish pending = session.publish(std::move(message));
      if (with_id) identified.push_back(pending.operation);
      return pending;
    });
  }

  /// Half the time one of the latest, which may still be in flight.
  const Operation& earlier_publish(const std::vector<const Operation*>& identified) {
    const std::size_t reach =
        rng_.percent(50) ? std::min<std::size_t>(identified.size(), 6) : identified.size();
    return *identified[identified.size() - 1 - rng_.below(reach)];
  }

  void repeat(Session& session) {
    const std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
    if (identified.empty()) return;
    pipeline(session, [&] {
      Message message = message_of(earlier_publish(identified));
      if (rng_.percent(task_.conflict_percent)) fill(message);
      return session.publish(std::move(message));
    });
  }

  void read(Session& session) {
    const std::vector<PartitionName> partitions = stage_.partitions(session.namespace_name());
    if (partitions.empty()) return;
    const PartitionName& partition = rng_.pick(partitions);
    Offset& position = positions_[partition];
    const Offset from = rng_.percent(15) ? Offset(rng_.below(position.value + 1)) : position;
    const std::size_t max_bytes = rng_.percent(30) ? 1 + rng_.below(600) : std::size_t{1} << 20U;
    const Duration wait = rng_.percent(70) ? rng_.between(0us, 2 * task_.rest) : 0us;
    if (const auto messages = session.fetch(partition, from, max_bytes, wait)) {
      position = std::max(position, from + messages->size());
    }
  }

  void look_up(Session& session) {
    const std::vector<PartitionName> partitions = stage_.partitions(session.namespace_name());
    if (partitions.empty()) return;
    PartitionName partition = rng_.pick(partitions);
    const std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
    if (!identified.empty() && rng_.percent(45)) {
      const auto& publish = std::get<call::Publish>(earlier_publish(identified).call);
      const Copy* copy = copy_for(publish, partition.stream);
      if (copy != nullptr && std::holds_alternative<Stored>(copy->outcome))
        partition.index = copy->partition;
      session.receipt(partition, publish.message.id.value());
    } else if (rng_.percent(60)) {
      session.offsets(partition);
    } else {
      const Duration then = rng_.between(0us, stage_.world.now() + 100ms);
      session.offset_at(partition, HostClock().wall(then));
    }
  }

  Stage& stage_;
  const TaskPlan& task_;
  Rng rng_;
  Duration began_;
  std::uint32_t round_ = 0;
  std::map<PartitionName, Offset> positions_;
};

}  // namespace

void start_workloads(Stage& stage) {
  for (std::size_t index = 0; index < stage.clients.size(); ++index) {
    int number = 0;
    for (const TaskPlan& task : stage.plan.clients[index].tasks) {
      stage.clients[index].start(fmt::format("{}{}", name(task.workload), ++number),
                                 Worker(stage, task));
    }
  }
}

std::string unique_payload(Stage& stage) { return fmt::format("m{}", ++stage.tokens); }

}  // namespace weir::sim
