#include "core/client/tools/json.h"

#include <fmt/core.h>

#include "cli/output/format.h"
#include "core/base/times.h"

namespace weir::cli {

namespace {

using namespace tools;

std::string line_of(const Json& value) { return text_of(value) + '\n'; }

Json json_of(const backup::Summary& summary) {
  return {{"cluster", fmt::format("{:016x}", summary.cluster.value)},
          {"partitions", summary.partitions},
          {"bytes", summary.bytes}};
}

class JsonFormat final : public Format {
 public:
  [[nodiscard]] std::string status(const ClusterStatus& status) const override {
    return line_of(status_json(status));
  }

  [[nodiscard]] std::string stream(const StreamReport& stream) const override {
    return line_of(stream_report_json(stream));
  }

  [[nodiscard]] std::string streams(const std::vector<StreamInfo>& streams) const override {
    return line_of({{"streams", array_of(streams, stream_json)}});
  }

  [[nodiscard]] std::string queue(const QueueReport& queue) const override {
    return line_of(queue_json(queue));
  }

  [[nodiscard]] std::string queues(const std::vector<QueueReport>& queues) const override {
    return line_of({{"queues", array_of(queues, queue_json)}});
  }

  [[nodiscard]] std::string updated(const std::string& name, const Spread& spread) const override {
    return line_of(updated_json(name, spread));
  }

  [[nodiscard]] std::string consumer(const ConsumerReport& consumer) const override {
    return line_of(consumer_json(consumer));
  }

  [[nodiscard]] std::string consumers(const std::vector<ConsumerReport>& consumers) const override {
    return line_of({{"consumers", array_of(consumers, consumer_json)}});
  }

  [[nodiscard]] std::string trimmed(const std::string& name, std::uint32_t partition,
                                    Offset earliest) const override {
    return line_of(trimmed_json(name, partition, earliest));
  }

  [[nodiscard]] std::string purged(const std::string& name, std::uint64_t count) const override {
    return line_of({{"name", name}, {"purged", count}});
  }

  [[nodiscard]] std::string deleted(const std::string& name) const override {
    return line_of(deleted_json(name));
  }

  [[nodiscard]] std::string acknowledged(const Acknowledgement& acknowledgement,
                                         std::optional<std::uint64_t> line) const override {
    Json object{{"destinations", array_of(acknowledgement.copies, copy_json)}};
    if (line) object["line"] = *line;
    return line_of(object);
  }

  [[nodiscard]] std::string message(const StoredMessage& stored) const override {
    return stored_text(stored) + '\n';
  }

  [[nodiscard]] std::string delivery(const Delivery& delivery) const override {
    return delivery_text(delivery) + '\n';
  }

  [[nodiscard]] std::string parked(const Delivery& letter) const override {
    return delivery_text(letter, {{"parked", true}}) + '\n';
  }

  [[nodiscard]] std::string redriven(const std::string& name, std::uint64_t count) const override {
    return line_of({{"name", name}, {"redriven", count}});
  }

  [[nodiscard]] std::string timers(const std::vector<PendingTimer>& timers,
                                   bool /*first*/) const override {
    std::string text;
    for (const PendingTimer& timer : timers) text += timer_text(timer) + '\n';
    return text;
  }

  [[nodiscard]] std::string timer_changed(const std::string& id, std::string_view outcome,
                                          std::optional<WallTime> due) const override {
    return line_of(timer_change_json(id, outcome, due));
  }

  [[nodiscard]] std::string reply(const std::string& json) const override {
    return result_text(json) + '\n';
  }

  [[nodiscard]] std::string failures(const std::vector<FailureReport>& reports) const override {
    std::string text;
    for (const FailureReport& report : reports) text += line_of(failure_json(report));
    return text;
  }

  [[nodiscard]] std::string retried(const std::string& failure, const std::string& retry,
                                    bool replayed) const override {
    return line_of(retried_json({failure, retry, replayed}));
  }

  [[nodiscard]] std::string saga(const std::vector<SagaStep>& steps) const override {
    std::string text;
    for (const SagaStep& step : steps) text += step_text(step) + '\n';
    return text;
  }

  [[nodiscard]] std::string live_message(const Message& message) const override {
    return live_text(message) + '\n';
  }

  [[nodiscard]] std::string placement(const std::string& stream,
                                      const PartitionInfo& partition) const override {
    return line_of(placement_json(stream, partition));
  }

  [[nodiscard]] std::string state(const StateInfo& state) const override {
    return line_of(state_json(state));
  }

  [[nodiscard]] std::string states(const std::vector<StateInfo>& states) const override {
    return line_of({{"states", array_of(states, state_json)}});
  }

  [[nodiscard]] std::string key(const std::string& bytes) const override {
    return line_of(key_json(bytes));
  }

  [[nodiscard]] std::string receipt(const Receipt& receipt) const override {
    return receipt_text(receipt) + '\n';
  }

  [[nodiscard]] std::string mqtt_sessions(const std::vector<MqttSession>& sessions,
                                          bool /*first*/) const override {
    std::string lines;
    for (const MqttSession& session : sessions) lines += line_of(session_json(session));
    return lines;
  }

  [[nodiscard]] std::string cursor(const std::string& from) const override {
    return line_of({{"next", from}});
  }

  [[nodiscard]] std::string mqtt_session(const MqttSession& session) const override {
    return line_of(session_detail_json(session));
  }

  [[nodiscard]] std::string mqtt_session_changed(const MqttSessionName& name,
                                                 std::string_view outcome) const override {
    return line_of(session_change_json(name, outcome));
  }

  [[nodiscard]] std::string retained(const RetainedMessage& kept) const override {
    return line_of(retained_json(kept));
  }

  [[nodiscard]] std::string retained_deleted(const std::string& topic) const override {
    return line_of({{"topic", topic}, {"deleted", true}});
  }

  [[nodiscard]] std::string mqtt_store(const MqttLimits& limits,
                                       const MqttCounts& counts) const override {
    return line_of(session_store_json(limits, counts));
  }

  [[nodiscard]] std::string node_changed(NodeId node, std::string_view outcome) const override {
    return line_of({{"node", node.value}, {"outcome", outcome}});
  }

  [[nodiscard]] std::string users(const std::vector<UserInfo>& users) const override {
    return line_of({{"users", array_of(users, user_json)}});
  }

  [[nodiscard]] std::string generated_password(const User& user,
                                               const std::string& password) const override {
    return line_of({{"users", Json::array({user_json({user, /*has_password=*/true})})},
                    {"password", password}});
  }

  [[nodiscard]] std::string throughput(const traffic::Shape& shape,
                                       const traffic::Sample& sample) const override {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    return line_of({{"messages", shape.messages},
                    {"per_second", sample.per_second},
                    {"p50_ms", Milliseconds(sample.p50).count()},
                    {"p99_ms", Milliseconds(sample.p99).count()}});
  }

  [[nodiscard]] std::string salvaged(const node::Salvage& salvage) const override {
    return line_of({{"node", salvage.node.value},
                    {"damage", salvage.damage},
                    {"kept", salvage.kept},
                    {"emptied", salvage.emptied},
                    {"rebuilt", salvage.rebuilt}});
  }

  [[nodiscard]] std::string verdict(const node::Verdict& verdict) const override {
    const auto message_of = [](const Error& problem) { return problem.message; };
    return line_of({{"node", verdict.node.value},
                    {"replicas", verdict.replicas},
                    {"files", verdict.files},
                    {"bytes", verdict.bytes},
                    {"problems", array_of(verdict.problems, message_of)}});
  }

  [[nodiscard]] std::string backed_up(const backup::Summary& summary) const override {
    return line_of(json_of(summary));
  }

  [[nodiscard]] std::string restored(const backup::Restoration& restoration,
                                     bool /*written*/) const override {
    Json object = json_of(restoration.summary);
    object["taken"] = restoration.taken ? Json(format_time(*restoration.taken)) : Json();
    object["empty"] = restoration.empty;
    object["stale"] = restoration.stale;
    return line_of(object);
  }
};

}  // namespace

const Format& json_format() {
  static const JsonFormat format;
  return format;
}

}  // namespace weir::cli
