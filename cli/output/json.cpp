#include <boost/beast/core/detail/base64.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/output/format.h"
#include "core/routing/topics.h"
#include "server/terminal/units.h"

namespace weir::cli {

using server::format_time;

namespace {

using Json = nlohmann::ordered_json;

std::string line_of(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

std::string base64(std::string_view bytes) {
  namespace codec = boost::beast::detail::base64;
  std::string text(codec::encoded_size(bytes.size()), '\0');
  codec::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

/// Sets NAME, or NAME_base64 if JSON cannot hold the bytes as they are.
void put_bytes(Json& object, const std::string& name, const std::optional<std::string>& bytes) {
  if (!bytes) {
    object[name] = nullptr;
  } else if (routing::is_utf8(*bytes)) {
    object[name] = *bytes;
  } else {
    object[name + "_base64"] = base64(*bytes);
  }
}

template <class T>
Json array_of(const std::vector<T>& values, auto convert) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(convert(value));
  return array;
}

Json node_or_null(std::optional<NodeId> node) { return node ? Json(node->value) : Json(); }

Json partition_json(const PartitionInfo& partition) {
  Json handoff;
  if (partition.handoff) {
    handoff = {{"id", partition.handoff->id.value},
               {"phase", to_string(partition.handoff->phase)},
               {"to", array_of(partition.handoff->to, node_or_null)}};
  }
  return {{"partition", partition.index},
          {"epoch", partition.epoch.value},
          {"replicas", array_of(partition.replicas, node_or_null)},
          {"lost", array_of(partition.lost, node_or_null)},
          {"handoff", std::move(handoff)}};
}

Json placement_json(const std::string& stream, const PartitionInfo& partition) {
  Json object{{"name", stream}};
  object.update(partition_json(partition));
  return object;
}

/// Zero stands for no limit.
Json limit_json(std::uint64_t limit) { return limit > 0 ? Json(limit) : Json(); }

Json limit_json(Duration limit) {
  return limit > Duration() ? Json(format_duration(limit)) : Json();
}

Json stream_json(const StreamInfo& stream) {
  const StreamOptions& options = stream.options;
  return {{"name", options.name},
          {"bindings", options.bindings},
          {"retention", limit_json(options.retention)},
          {"max_bytes", limit_json(options.max_bytes)},
          {"replicas", options.replicas},
          {"receipt_window", limit_json(options.receipt_window)},
          {"receipt_capacity", limit_json(options.receipt_capacity)},
          {"segment_bytes", options.segment_bytes},
          {"partitions", array_of(stream.partitions, partition_json)}};
}

Json counts_json(const QueueCounts& counts) {
  Json object;
  for (const auto& [name, count] : kQueueCounts) object[std::string(name)] = counts.*count;
  return object;
}

Json queue_json(const QueueReport& queue) {
  const QueueOptions& options = queue.info.options;
  return {{"name", options.name},
          {"bindings", options.bindings},
          {"ack_timeout", format_duration(options.ack_timeout)},
          {"max_deliveries", limit_json(options.max_deliveries)},
          {"max_messages", limit_json(options.max_messages)},
          {"ordered", options.ordered},
          {"when_full", to_string(options.when_full)},
          {"replicas", options.replicas},
          {"receipt_window", limit_json(options.receipt_window)},
          {"receipt_capacity", limit_json(options.receipt_capacity)},
          {"segment_bytes", options.segment_bytes},
          {"counts", queue.counts ? counts_json(*queue.counts) : Json()},
          {"partitions", array_of(queue.info.partitions, partition_json)}};
}

Json node_json(const NodeStatus& node) {
  return {{"id", node.id.value}, {"address", node.address},        {"reachable", node.reachable},
          {"zone", node.zone},   {"state", to_string(node.state)}, {"replicas", node.replicas}};
}

Json replica_json(const ReplicaStatus& replica) {
  return {{"node", replica.node.value},
          {"lag", replica.lag ? Json(*replica.lag) : Json()},
          {"bytes", replica.bytes}};
}

Json partition_status_json(const PartitionStatus& partition) {
  Json object = placement_json(partition.stream, partition.info);
  object["leader"] = node_or_null(partition.leader);
  object["members"] = array_of(partition.replicas, replica_json);
  object["targets"] = array_of(partition.targets, replica_json);
  return object;
}

Json copy_json(const Copy& copy) {
  const auto& stored = std::get<Stored>(copy.outcome);
  return {{"name", copy.destination},
          {"partition", copy.partition},
          {"offset", stored.offset.value},
          {"epoch", stored.epoch.value},
          {"replayed", stored.replayed}};
}

Json header_json(const Header& header) {
  Json object;
  put_bytes(object, "name", header.name);
  put_bytes(object, "value", header.value);
  return object;
}

Json message_json(const Message& message) {
  Json object{{"topic", message.topic}};
  put_bytes(object, "payload", message.payload);
  put_bytes(object, "key", message.key);
  put_bytes(object, "id", message.id);
  object["headers"] = array_of(message.headers, header_json);
  return object;
}

Json stored_json(const StoredMessage& stored) {
  Json object = message_json(stored.message);
  object["partition"] = stored.message.partition.value_or(0);
  object["offset"] = stored.offset.value;
  object["timestamp"] = format_time(stored.timestamp);
  return object;
}

Json state_json(const StateInfo& state) {
  const StateOptions& options = state.options;
  return {{"name", options.name},
          {"program", state.fingerprint.name},
          {"version", state.fingerprint.version},
          {"scope", state.fingerprint.scope == Scope::key ? "key" : "partition"},
          {"schema", state.fingerprint.schema},
          {"previous_version", state.previous ? Json(state.previous->version) : Json()},
          {"replicas", options.replicas},
          {"receipt_window", limit_json(options.receipt_window)},
          {"receipt_capacity", limit_json(options.receipt_capacity)},
          {"partitions", array_of(state.partitions, partition_json)}};
}

Json grant_json(const Grant& grant) {
  return {{"right", to_string(grant.right)},
          {"namespace", grant.namespace_name},
          {"filter", grant.filter}};
}

Json user_json(const UserInfo& info) {
  return {{"name", info.user.name},
          {"home", info.user.home},
          {"has_password", info.has_password},
          {"grants", array_of(info.user.grants, grant_json)}};
}

/// Whether the text can stand in a larger JSON text as it is. The parser alone would let a
/// byte-order mark through, and whatever follows a zero byte.
bool embeddable(const std::string& text) {
  return !text.starts_with('\xef') && text.find('\0') == std::string::npos && Json::accept(text);
}

/// The object with one field more, which is spliced in, since parsing and writing it again could
/// round its numbers. `json` must be `embeddable`.
std::string line_with(const Json& object, std::string_view name, std::string json) {
  std::erase_if(json, [](char byte) { return byte == '\n' || byte == '\r'; });
  std::string line = line_of(object);
  line.resize(line.size() - 2);
  return fmt::format("{}{}\"{}\":{}}}\n", line, object.empty() ? "" : ",", name, json);
}

/// A payload that has a type and is JSON is also given as the field "value".
std::string message_line(const Json& object, const Message& message) {
  const bool named =
      header_of(message, kTypeHeader) && message.payload && embeddable(*message.payload);
  return named ? line_with(object, "value", *message.payload) : line_of(object);
}

Json claim_json(const Claim& claim) {
  return {{"epoch", claim.epoch.value}, {"first", claim.first}, {"end", claim.end}};
}

Json position_json(const ConsumerInfo& info) {
  return {{"partition", info.partition},
          {"generation", info.generation},
          {"position", std::ranges::min(info.positions).value},
          {"lag", info.lag},
          {"claims", array_of(info.claims, claim_json)}};
}

Json consumer_json(const ConsumerReport& consumer) {
  return {{"stream", consumer.stream},
          {"name", consumer.name},
          {"application", consumer.partitions.front().application},
          {"lag", consumer.lag()},
          {"partitions", array_of(consumer.partitions, position_json)}};
}

Json session_name_json(const MqttSessionName& name) {
  return {{"client", name.client}, {"user", name.user}};
}

Json whole_seconds_json(std::optional<Duration> time) {
  return time ? Json(std::chrono::floor<std::chrono::seconds>(*time).count()) : Json();
}

Json session_json(const MqttSession& session) {
  Json object = session_name_json(session.name);
  object["node"] = node_or_null(session.node);
  object["away_seconds"] = session.node ? Json() : whole_seconds_json(session.away_for);
  object["expires_in_seconds"] = whole_seconds_json(session.expires_in);
  object["backlog"] = session.backlog;
  object["dropped"] = session.dropped;
  object["subscription_count"] = session.subscription_count;
  put_bytes(object, "will_topic", session.will_topic);
  return object;
}

Json subscription_json(const MqttSubscription& subscription) {
  return {{"filter", subscription.filter},
          {"qos", subscription.qos},
          {"no_local", subscription.no_local},
          {"retain_as_published", subscription.retain_as_published},
          {"identifier", subscription.identifier ? Json(*subscription.identifier) : Json()}};
}

Json json_of(const backup::Summary& summary) {
  return {{"cluster", fmt::format("{:016x}", summary.cluster.value)},
          {"partitions", summary.partitions},
          {"bytes", summary.bytes}};
}

class JsonFormat final : public Format {
 public:
  [[nodiscard]] std::string status(const ClusterStatus& status) const override {
    // The id is text because many JSON readers round 64-bit numbers.
    return line_of({{"cluster", fmt::format("{:016x}", status.cluster_id)},
                    {"catalog_leader", node_or_null(status.catalog_leader)},
                    {"catalog", partition_json(status.catalog)},
                    {"settled", status.settled},
                    {"at_rest", status.at_rest},
                    {"problems", status.problems},
                    {"warnings", status.warnings},
                    {"nodes", array_of(status.nodes, node_json)},
                    {"partitions", array_of(status.partitions, partition_status_json)}});
  }

  [[nodiscard]] std::string stream(const StreamReport& stream) const override {
    Json object = stream_json(stream.info);
    for (std::size_t i = 0; i < stream.info.partitions.size(); ++i) {
      const bool known = i < stream.ranges.size();
      object["partitions"][i]["earliest"] = known ? Json(stream.ranges[i].earliest.value) : Json();
      object["partitions"][i]["next"] = known ? Json(stream.ranges[i].next.value) : Json();
    }
    return line_of(object);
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
    return line_of({{"name", name}, {"behind", array_of(spread.behind, node_or_null)}});
  }

  [[nodiscard]] std::string consumer(const ConsumerReport& consumer) const override {
    return line_of(consumer_json(consumer));
  }

  [[nodiscard]] std::string consumers(const std::vector<ConsumerReport>& consumers) const override {
    return line_of({{"consumers", array_of(consumers, consumer_json)}});
  }

  [[nodiscard]] std::string trimmed(const std::string& name, std::uint32_t partition,
                                    Offset earliest) const override {
    return line_of({{"name", name}, {"partition", partition}, {"earliest", earliest.value}});
  }

  [[nodiscard]] std::string purged(const std::string& name, std::uint64_t count) const override {
    return line_of({{"name", name}, {"purged", count}});
  }

  [[nodiscard]] std::string deleted(const std::string& name) const override {
    return line_of({{"name", name}, {"deleted", true}});
  }

  [[nodiscard]] std::string acknowledged(const Acknowledgement& acknowledgement,
                                         std::optional<std::uint64_t> line) const override {
    Json object{{"destinations", array_of(acknowledgement.copies, copy_json)}};
    if (line) object["line"] = *line;
    return line_of(object);
  }

  [[nodiscard]] std::string message(const StoredMessage& stored) const override {
    return message_line(stored_json(stored), stored.message);
  }

  [[nodiscard]] std::string delivery(const Delivery& delivery) const override {
    Json object = stored_json(delivery);
    object["deliveries"] = delivery.deliveries;
    return message_line(object, delivery.message);
  }

  [[nodiscard]] std::string parked(const Delivery& letter) const override {
    Json object = stored_json(letter);
    object.update({{"deliveries", letter.deliveries}, {"parked", true}});
    return message_line(object, letter.message);
  }

  [[nodiscard]] std::string redriven(const std::string& name, std::uint64_t count) const override {
    return line_of({{"name", name}, {"redriven", count}});
  }

  [[nodiscard]] std::string timers(const std::vector<PendingTimer>& timers,
                                   bool /*first*/) const override {
    std::string text;
    for (const PendingTimer& timer : timers) {
      Json object;
      put_bytes(object, "timer", timer.id);
      object["due"] = format_time(timer.due);
      object["cron"] = timer.cron.empty() ? Json() : Json(timer.cron);
      object["zone"] = timer.cron.empty() ? Json() : Json(timer.zone);
      object.update(message_json(timer.message));
      text += message_line(object, timer.message);
    }
    return text;
  }

  [[nodiscard]] std::string timer_changed(const std::string& id, std::string_view outcome,
                                          std::optional<WallTime> due) const override {
    Json object;
    put_bytes(object, "timer", id);
    object["outcome"] = outcome;
    if (due) object["due"] = format_time(*due);
    return line_of(object);
  }

  [[nodiscard]] std::string reply(const std::string& json) const override {
    Json object = Json::object();
    if (embeddable(json)) return line_with(object, "result", json);
    put_bytes(object, "result", json.empty() ? std::nullopt : std::optional(json));
    return line_of(object);
  }

  [[nodiscard]] std::string failures(const std::vector<FailureReport>& reports) const override {
    std::string text;
    for (const FailureReport& report : reports) {
      const HandlerFailure& failure = report.failure;
      text += line_of({{"id", report.id},
                       {"timestamp", format_time(report.time)},
                       {"consumer", failure.consumer},
                       {"handler", failure.handler},
                       {"message", report.subject()},
                       {"type", failure.payload_type},
                       {"retried", report.retried},
                       {"reason", failure.reason}});
    }
    return text;
  }

  [[nodiscard]] std::string retried(const std::string& failure, const std::string& retry,
                                    bool replayed) const override {
    return line_of({{"id", failure}, {"retry", retry}, {"replayed", replayed}});
  }

  [[nodiscard]] std::string saga(const std::vector<SagaStep>& steps) const override {
    std::string text;
    for (const auto& [id, depth, stored] : steps) {
      Json object{{"place", id}, {"depth", depth}};
      object.update(stored_json(stored));
      text += message_line(object, stored.message);
    }
    return text;
  }

  [[nodiscard]] std::string live_message(const Message& message) const override {
    Json object = message_json(message);
    for (const char* field : {"partition", "offset", "timestamp"}) object[field] = nullptr;
    return message_line(object, message);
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
    Json object;
    put_bytes(object, "key", bytes);
    return line_of(object);
  }

  [[nodiscard]] std::string receipt(const Receipt& receipt) const override {
    Json object{{"status", receipt.applied ? "applied" : "rejected"},
                {"partition", receipt.partition},
                {"sequence", receipt.sequence},
                {"epoch", receipt.epoch.value},
                {"replayed", receipt.replayed}};
    if (!receipt.applied || !embeddable(receipt.result)) {
      put_bytes(object, "result", receipt.result);
      return line_of(object);
    }
    return line_with(object, "result", receipt.result);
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
    Json object = session_json(session);
    object["subscriptions"] = array_of(session.subscriptions, subscription_json);
    return line_of(object);
  }

  [[nodiscard]] std::string mqtt_session_changed(const MqttSessionName& name,
                                                 std::string_view outcome) const override {
    Json object = session_name_json(name);
    object["outcome"] = outcome;
    return line_of(object);
  }

  [[nodiscard]] std::string retained(const RetainedMessage& kept) const override {
    Json object = message_json(kept.message);
    object["qos"] = kept.qos;
    object["expires"] = kept.expires ? Json(format_time(*kept.expires)) : Json();
    return line_of(object);
  }

  [[nodiscard]] std::string retained_deleted(const std::string& topic) const override {
    return line_of({{"topic", topic}, {"deleted", true}});
  }

  [[nodiscard]] std::string mqtt_store(const MqttLimits& limits,
                                       const MqttCounts& counts) const override {
    Json object{{"max_backlog", limit_json(limits.max_backlog)},
                {"session_expiry", limit_json(limits.session_expiry)}};
    for (const auto& [name, count] : kMqttCounts)
      object["counts"][std::string(name)] = counts.*count;
    return line_of(object);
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
