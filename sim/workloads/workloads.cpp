#include "sim/workloads/workloads.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "sim/deployment/deployment.h"
#include "sim/http/tasks.h"
#include "sim/kafka/tasks.h"
#include "sim/mqtt/tasks.h"
#include "sim/workloads/commands.h"
#include "sim/workloads/pace.h"
#include "sim/workloads/queues.h"
#include "sim/workloads/subscribers.h"
#include "sim/workloads/tracking.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// A task that works on streams. It lives outside the client's process, and goes on after a crash.
class StreamTask {
 public:
  StreamTask(Stage& stage, const TaskPlan& task) : stage_(stage), task_(task), pace_(stage, task) {}

  void operator()(Session& session) {
    while (pace_.next_round(session)) {
      if (task_.workload == Workload::produce) {
        produce(session);
      } else if (task_.workload == Workload::repeat) {
        repeat(session);
      } else if (task_.workload == Workload::read) {
        read(session);
      } else {
        look_up(session);
      }
    }
  }

 private:
  void pipeline(Session& session, auto&& next) {
    pace_.pipeline(session, next,
                   [&](Session::PendingPublish& pending) { session.finish(pending); });
  }

  /// The largest payload that the limit on messages leaves.
  [[nodiscard]] std::uint64_t room_in(const Message& message) const {
    std::uint64_t used = message.key.value_or("").size();
    for (const Header& header : message.headers)
      used += header.name.size() + header.value.value_or("").size();
    return stage_.plan.limits.max_message_bytes - used;
  }

  void fill(Message& message) {
    std::string payload = unique_payload(stage_);
    message.headers.clear();
    if (pace_.rng.percent(8)) {
      message.headers = {{"token", payload}, {"twice", std::nullopt}, {"twice", ""}};
      message.payload = pace_.rng.percent(50) ? std::optional<std::string>("") : std::nullopt;
      return;
    }
    // As when somebody publishes a dead letter again.
    if (pace_.rng.percent(5))
      message.headers = {{"weir-topic", "old"}, {"weir-deliveries", "9"}, {"own", "1"}};
    payload += ':';
    const std::uint32_t least = std::min(task_.min_payload_bytes, task_.max_payload_bytes);
    const std::uint64_t size =
        std::min(least + pace_.rng.below(task_.max_payload_bytes - least + 1), room_in(message));
    const std::size_t token_bytes = payload.size();
    payload.resize(std::max<std::size_t>(size, token_bytes));
    std::uint64_t bits = pace_.rng.next();
    for (char& byte : std::span(payload).subspan(token_bytes)) {
      byte = static_cast<char>(std::exchange(bits, bits * 5 + 1) >> 56U);
    }
    message.payload = std::move(payload);
  }

  Session::PendingPublish publish_again(Session& session,
                                        const std::vector<const Operation*>& identified) {
    Message message = message_of(pace_.pick_earlier(identified));
    if (pace_.rng.percent(task_.conflict_percent)) fill(message);
    return session.publish(std::move(message));
  }

  void produce(Session& session) {
    if (stage_.plan.topics.empty()) return;
    // Real producers stay with one topic for a while, which is what makes batches.
    const std::string& usual_topic = pace_.rng.pick(stage_.plan.topics);
    pipeline(session, [&] {
      std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
      // So a batch has new ids, old ones, and some that occur in it twice.
      if (task_.repeat_percent > 0 && !identified.empty() &&
          pace_.rng.percent(task_.repeat_percent)) {
        return publish_again(session, identified);
      }
      Message message{.topic =
                          pace_.rng.percent(80) ? usual_topic : pace_.rng.pick(stage_.plan.topics)};
      fill(message);
      if (pace_.rng.percent(task_.key_percent))
        message.key = fmt::format("k{}", pace_.rng.below(task_.keys));
      if (pace_.rng.percent(3)) message.partition = static_cast<std::uint32_t>(pace_.rng.below(2));
      const bool with_id = pace_.rng.percent(task_.id_percent);
      // Counted for each namespace, so that namespaces have ids in common.
      if (with_id) message.id = fmt::format("id{}", identified.size());
      Session::PendingPublish pending = session.publish(std::move(message));
      if (with_id) identified.push_back(pending.operation);
      return pending;
    });
  }

  void repeat(Session& session) {
    const std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
    if (identified.empty()) return;
    pipeline(session, [&] { return publish_again(session, identified); });
  }

  void read(Session& session) {
    const std::vector<PartitionName> partitions = stage_.partitions(session.namespace_name());
    if (partitions.empty()) return;
    const PartitionName& partition = pace_.rng.pick(partitions);
    if (pace_.rng.percent(40)) return follow(session, partition);
    Offset& position = positions_[{partition, stage_.created.at(partition.stream).life}];
    const Offset from =
        pace_.rng.percent(15) ? Offset(pace_.rng.below(position.value + 1)) : position;
    const std::size_t max_bytes =
        pace_.rng.percent(30) ? 1 + pace_.rng.below(600) : std::size_t{1} << 20U;
    const Duration wait = pace_.rng.percent(70) ? pace_.rng.between(0us, 2 * task_.rest) : 0us;
    if (const auto messages = session.fetch(partition, from, max_bytes, wait)) {
      position = std::max(position, from + messages->size());
    } else if (messages.error().code == ErrorCode::out_of_range) {
      position = earliest_named_by(messages.error()).value_or(Offset(0));
    }
  }

  /// Reads on from the task's last offset, without knowing what an operator has done to the stream.
  void follow(Session& session, const PartitionName& partition) {
    if (!cursors_.contains(partition)) {
      const Result<OffsetRange> range = session.offsets(partition);
      if (!range) return;
      cursors_[partition] = {Handle(session.latest().number), range->earliest};
    }
    Cursor& cursor = cursors_.at(partition);
    const auto messages = session.fetch(partition, cursor.next, 1 + pace_.rng.below(4000),
                                        pace_.rng.between(0us, 2 * task_.rest), cursor.opened);
    if (messages) {
      cursor.next = cursor.next + messages->size();
    } else if (messages.error().code != ErrorCode::unavailable) {
      cursors_.erase(partition);
    }
  }

  void look_up(Session& session) {
    const std::vector<PartitionName> partitions = stage_.partitions(session.namespace_name());
    if (partitions.empty()) return;
    PartitionName partition = pace_.rng.pick(partitions);
    const std::vector<const Operation*>& identified = stage_.identified[session.namespace_name()];
    if (!identified.empty() && pace_.rng.percent(45)) {
      const auto& publish = std::get<call::Publish>(pace_.pick_earlier(identified).call);
      const Copy* copy = copy_for(publish, partition.stream);
      if (copy != nullptr && std::holds_alternative<Stored>(copy->outcome))
        partition.index = copy->partition;
      session.receipt(partition, publish.message.id.value());
    } else if (pace_.rng.percent(60)) {
      session.offsets(partition);
    } else {
      const Duration then = pace_.rng.between(0us, stage_.world.now() + 100ms);
      session.offset_at(partition, HostClock().wall(then));
    }
  }

  struct Cursor {
    /// The call of `offsets` with which the following began.
    Handle opened;
    Offset next;
  };

  Stage& stage_;
  const TaskPlan& task_;
  Pace pace_;
  std::map<std::pair<PartitionName, Life>, Offset> positions_;
  std::map<PartitionName, Cursor> cursors_;
};

Application::Job job_for(Stage& stage, Application& client, const TaskPlan& task) {
  switch (task.workload) {
    case Workload::produce:
    case Workload::repeat:
    case Workload::read:
    case Workload::look_up:
      break;
    case Workload::execute:
    case Workload::execute_again:
    case Workload::query:
      return state_task(stage, task);
    case Workload::work:
      return worker_task(stage, task);
    case Workload::inspect:
      return inspector_task(stage, task);
    case Workload::subscribe:
      return subscriber_task(stage, task);
    case Workload::track:
    case Workload::emit:
    case Workload::request:
    case Workload::oversee:
      return tracking_task(stage, client, task);
    case Workload::instance:
    case Workload::custom:
    case Workload::own_client:
    case Workload::own_worker:
    case Workload::own_device:
      return deployed_task(stage, client, task);
    case Workload::device:
      return device_task(stage, client, task);
    case Workload::kafka_produce:
    case Workload::kafka_consume:
      return kafka_task(stage, client, task);
    case Workload::http:
      return http_task(stage, client, task);
  }
  return StreamTask(stage, task);
}

}  // namespace

std::vector<PartitionInfo> await_partitions(Session& session,
                                            std::span<const std::string_view> destinations,
                                            std::size_t count) {
  std::vector<PartitionInfo> partitions;
  while (partitions.size() < count) {
    partitions.clear();
    const ClusterStatus status = *persist(session, [&] { return session.client().status(); });
    for (const PartitionStatus& each : status.partitions) {
      if (std::ranges::count(destinations, each.stream) > 0) partitions.push_back(each.info);
    }
  }
  return partitions;
}

void start_workloads(Stage& stage) {
  for (std::size_t index = 0; index < stage.clients.size(); ++index) {
    int number = 0;
    for (const TaskPlan& task : stage.plan.clients[index].tasks) {
      stage.clients[index].start(fmt::format("{}{}", name(task.workload), ++number),
                                 job_for(stage, stage.clients[index], task));
    }
  }
}

std::string unique_payload(Stage& stage) { return "m" + std::to_string(++stage.tokens); }

}  // namespace weir::sim
