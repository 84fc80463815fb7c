#include "core/client/tools/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/base64.h"
#include "core/base/times.h"
#include "core/client/tools/names.h"
#include "core/routing/topics.h"

namespace weir::tools {
namespace {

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

/// Zero stands for no limit.
Json limit_json(std::uint64_t limit) { return limit > 0 ? Json(limit) : Json(); }

Json limit_json(Duration limit) {
  return limit > Duration() ? Json(format_duration(limit)) : Json();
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

Json grant_json(const Grant& grant) {
  return {{"right", to_string(grant.right)},
          {"namespace", grant.namespace_name},
          {"filter", grant.filter}};
}

/// Whether the text can stand in a larger JSON text as it is. The parser alone would let a
/// byte-order mark through, and whatever follows a zero byte.
bool embeddable(const std::string& text) {
  return !text.starts_with('\xef') && text.find('\0') == std::string::npos && Json::accept(text);
}

/// The object with one field more, which is spliced in, since parsing and writing it again could
/// round its numbers. `json` must be `embeddable`.
std::string text_with(const Json& object, std::string_view name, std::string json) {
  std::erase_if(json, [](char byte) { return byte == '\n' || byte == '\r'; });
  std::string text = text_of(object);
  text.pop_back();
  return fmt::format("{}{}\"{}\":{}}}", text, object.empty() ? "" : ",", name, json);
}

/// A payload that has a type and is JSON is also given as the field "value".
std::string message_text(const Json& object, const Message& message) {
  const bool named =
      header_of(message, kTypeHeader) && message.payload && embeddable(*message.payload);
  return named ? text_with(object, "value", *message.payload) : text_of(object);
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

Json session_name_json(const MqttSessionName& name) {
  return {{"client", name.client}, {"user", name.user}};
}

Json whole_seconds_json(std::optional<Duration> time) {
  return time ? Json(std::chrono::floor<std::chrono::seconds>(*time).count()) : Json();
}

Json subscription_json(const MqttSubscription& subscription) {
  return {{"filter", subscription.filter},
          {"qos", subscription.qos},
          {"no_local", subscription.no_local},
          {"retain_as_published", subscription.retain_as_published},
          {"identifier", subscription.identifier ? Json(*subscription.identifier) : Json()}};
}

}  // namespace

std::string text_of(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void put_bytes(Json& object, const std::string& name, const std::optional<std::string>& bytes) {
  if (!bytes) {
    object[name] = nullptr;
  } else if (routing::is_utf8(*bytes)) {
    object[name] = *bytes;
  } else {
    object[name + "_base64"] = to_base64(*bytes);
  }
}

Json node_or_null(std::optional<NodeId> node) { return node ? Json(node->value) : Json(); }

Json placement_json(const std::string& stream, const PartitionInfo& partition) {
  Json object{{"name", stream}};
  object.update(partition_json(partition));
  return object;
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

Json user_json(const UserInfo& info) {
  return {{"name", info.user.name},
          {"home", info.user.home},
          {"has_password", info.has_password},
          {"grants", array_of(info.user.grants, grant_json)}};
}

Json consumer_json(const ConsumerReport& consumer) {
  return {{"stream", consumer.stream},
          {"name", consumer.name},
          {"application", consumer.partitions.front().application},
          {"lag", consumer.lag()},
          {"partitions", array_of(consumer.partitions, position_json)}};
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

Json copy_json(const Copy& copy) {
  const auto& stored = std::get<Stored>(copy.outcome);
  return {{"name", copy.destination},
          {"partition", copy.partition},
          {"offset", stored.offset.value},
          {"epoch", stored.epoch.value},
          {"replayed", stored.replayed}};
}

Json status_json(const ClusterStatus& status) {
  // The id is text because many JSON readers round 64-bit numbers.
  return {{"cluster", fmt::format("{:016x}", status.cluster_id)},
          {"catalog_leader", node_or_null(status.catalog_leader)},
          {"catalog", partition_json(status.catalog)},
          {"settled", status.settled},
          {"at_rest", status.at_rest},
          {"problems", status.problems},
          {"warnings", status.warnings},
          {"nodes", array_of(status.nodes, node_json)},
          {"partitions", array_of(status.partitions, partition_status_json)}};
}

Json stream_report_json(const StreamReport& stream) {
  Json object = stream_json(stream.info);
  for (std::size_t i = 0; i < stream.info.partitions.size(); ++i) {
    const bool known = i < stream.ranges.size();
    object["partitions"][i]["earliest"] = known ? Json(stream.ranges[i].earliest.value) : Json();
    object["partitions"][i]["next"] = known ? Json(stream.ranges[i].next.value) : Json();
  }
  return object;
}

Json updated_json(const std::string& name, const Spread& spread) {
  return {{"name", name}, {"behind", array_of(spread.behind, node_or_null)}};
}

Json deleted_json(const std::string& name) { return {{"name", name}, {"deleted", true}}; }

Json trimmed_json(const std::string& name, std::uint32_t partition, Offset earliest) {
  return {{"name", name}, {"partition", partition}, {"earliest", earliest.value}};
}

Json key_json(const std::string& key) {
  Json object;
  put_bytes(object, "key", key);
  return object;
}

Json timer_change_json(const std::string& id, std::string_view outcome,
                       std::optional<WallTime> due) {
  Json object;
  put_bytes(object, "timer", id);
  object["outcome"] = outcome;
  if (due) object["due"] = format_time(*due);
  return object;
}

Json session_detail_json(const MqttSession& session) {
  Json object = session_json(session);
  object["subscriptions"] = array_of(session.subscriptions, subscription_json);
  return object;
}

Json session_change_json(const MqttSessionName& name, std::string_view outcome) {
  Json object = session_name_json(name);
  object["outcome"] = outcome;
  return object;
}

Json retained_json(const RetainedMessage& kept) {
  Json object = message_json(kept.message);
  object["qos"] = kept.qos;
  object["expires"] = kept.expires ? Json(format_time(*kept.expires)) : Json();
  return object;
}

Json session_store_json(const MqttLimits& limits, const MqttCounts& counts) {
  Json object{{"max_backlog", limit_json(limits.max_backlog)},
              {"session_expiry", limit_json(limits.session_expiry)}};
  for (const auto& [name, count] : kMqttCounts) object["counts"][std::string(name)] = counts.*count;
  return object;
}

std::string stored_text(const StoredMessage& stored) {
  return message_text(stored_json(stored), stored.message);
}

std::string live_text(const Message& message) {
  Json object = message_json(message);
  for (const char* field : {"partition", "offset", "timestamp"}) object[field] = nullptr;
  return message_text(object, message);
}

std::string result_text(const std::string& json) {
  Json object = Json::object();
  if (embeddable(json)) return text_with(object, "result", json);
  put_bytes(object, "result", json.empty() ? std::nullopt : std::optional(json));
  return text_of(object);
}

std::string receipt_text(const Receipt& receipt) {
  Json object{{"status", receipt.applied ? "applied" : "rejected"},
              {"partition", receipt.partition},
              {"sequence", receipt.sequence},
              {"epoch", receipt.epoch.value},
              {"replayed", receipt.replayed}};
  if (!receipt.applied || !embeddable(receipt.result)) {
    put_bytes(object, "result", receipt.result);
    return text_of(object);
  }
  return text_with(object, "result", receipt.result);
}

Json retried_json(const Retried& retried) {
  return {{"id", retried.failure}, {"retry", retried.retry}, {"replayed", retried.replayed}};
}

Json failure_json(const FailureReport& report) {
  const HandlerFailure& failure = report.failure;
  return {{"id", report.id},
          {"timestamp", format_time(report.time)},
          {"consumer", failure.consumer},
          {"handler", failure.handler},
          {"message", report.subject()},
          {"type", failure.payload_type},
          {"retried", report.retried},
          {"sent", report.has_sent()},
          {"reason", failure.reason}};
}

std::string delivery_text(const Delivery& delivery, const Json& more) {
  Json object = stored_json(delivery);
  object["deliveries"] = delivery.deliveries;
  object.update(more);
  return message_text(object, delivery.message);
}

std::string timer_text(const PendingTimer& timer) {
  Json object;
  put_bytes(object, "timer", timer.id);
  object["due"] = format_time(timer.due);
  object["cron"] = timer.cron.empty() ? Json() : Json(timer.cron);
  object["zone"] = timer.cron.empty() ? Json() : Json(timer.zone);
  object.update(message_json(timer.message));
  return message_text(object, timer.message);
}

std::string step_text(const SagaStep& step) {
  Json object{{"place", step.id}, {"depth", step.depth}};
  object.update(stored_json(step.stored));
  return message_text(object, step.stored.message);
}

}  // namespace weir::tools
