#include "sim/kafka/requests.h"

#include "sim/kafka/octets.h"

namespace weir::sim::kafka {
namespace {

constexpr std::int8_t kTopicResource = 2;

Value topics_of(const Place& place, Value partition) {
  partition.set("index", place.partition);
  return {{"name", place.topic}, {"partitions", std::move(partition)}};
}

Value instance_of(const Membership& who) {
  return who.instance.empty() ? Value() : Value(who.instance);
}

Request from_member(Api api, const Membership& who) {
  return {api,
          {{"group", who.group},
           {"generation", who.generation},
           {"member", who.member},
           {"instance", instance_of(who)}}};
}

List list_of(const Settings& settings) {
  List list;
  for (const auto& [name, value] : settings) list.push_back({{"name", name}, {"value", value}});
  return list;
}

/// A consumer's metadata: the version 0, its topics, and no data of its own.
std::string subscription_to(const std::string& topic) {
  std::string out;
  put_fixed(out, 0, 2);
  put_fixed(out, 1, 4);
  put_fixed(out, std::ssize(topic), 2);
  out += topic;
  put_fixed(out, -1, 4);
  return out;
}

}  // namespace

namespace request {

Request api_versions() { return {Api::api_versions, {{"software", "sim"}, {"release", "1"}}}; }

Request sasl_handshake(const std::string& mechanism) {
  return {Api::sasl_handshake, {{"mechanism", mechanism}}};
}

Request sasl_authenticate(const std::string& token) {
  return {Api::sasl_authenticate, {{"token", token}}};
}

Request metadata(const std::string& topic) {
  return {Api::metadata, {{"topics", {{"name", topic}}}}};
}

Request produce(const Place& place, std::string records) {
  return {Api::produce, {{"topics", topics_of(place, {{"records", std::move(records)}})}}};
}

Request fetch(const Place& place, std::int64_t from, std::int32_t max_bytes) {
  Value topic = topics_of(place, {{"offset", from}, {"max_bytes", max_bytes}});
  topic.set("id", place.id);
  return {Api::fetch, {{"topics", std::move(topic)}}};
}

Request list_offsets(const Place& place, std::int64_t time) {
  return {Api::list_offsets, {{"topics", topics_of(place, {{"timestamp", time}})}}};
}

Request delete_records(const Place& place, std::int64_t before) {
  return {Api::delete_records, {{"topics", topics_of(place, {{"before", before}})}}};
}

Request create_topic(const std::string& topic, std::int32_t partitions, std::int16_t replicas,
                     const Settings& settings) {
  const Value wanted{{"name", topic},
                     {"partitions", partitions},
                     {"replicas", replicas},
                     {"settings", list_of(settings)}};
  return {Api::create_topics, {{"topics", wanted}}};
}

Request delete_topic(const std::string& topic) {
  return {Api::delete_topics, {{"names", topic}, {"topics", {{"name", topic}}}}};
}

Request create_partitions(const std::string& topic, std::int32_t count) {
  return {Api::create_partitions, {{"topics", {{"name", topic}, {"count", count}}}}};
}

Request describe_settings(const std::string& topic) {
  return {Api::describe_configs, {{"resources", {{"kind", kTopicResource}, {"name", topic}}}}};
}

Request alter_settings(Api api, const std::string& topic, const Settings& settings) {
  const Value resource{{"kind", kTopicResource}, {"name", topic}, {"settings", list_of(settings)}};
  return {api, {{"resources", resource}}};
}

Request find_coordinator(const std::string& group) {
  return {Api::find_coordinator, {{"key", group}, {"keys", group}}};
}

Request join(const Membership& who, const std::string& topic, std::int32_t session_ms,
             std::int32_t rebalance_ms) {
  return {Api::join_group,
          {{"group", who.group},
           {"session", session_ms},
           {"rebalance", rebalance_ms},
           {"member", who.member},
           {"instance", instance_of(who)},
           {"protocol_type", "consumer"},
           {"protocols", {{"name", "deal"}, {"metadata", subscription_to(topic)}}}}};
}

Request sync(const Membership& who, List assignments) {
  return from_member(Api::sync_group, who).with("assignments", std::move(assignments));
}

Request heartbeat(const Membership& who) { return from_member(Api::heartbeat, who); }

Request leave(const Membership& who) {
  return {Api::leave_group,
          {{"group", who.group},
           {"member", who.member},
           {"members", {{"member", who.member}, {"instance", instance_of(who)}}}}};
}

Request commit(const Membership& who, const Place& place, std::int64_t offset,
               const std::string& metadata) {
  return from_member(Api::offset_commit, who)
      .with("topics", topics_of(place, {{"offset", offset}, {"metadata", metadata}}));
}

Request positions(const std::string& group, const Value& topics) {
  return {
      Api::offset_fetch,
      {{"group", group}, {"topics", topics}, {"groups", {{"group", group}, {"topics", topics}}}}};
}

Request delete_position(const std::string& group, const Place& place) {
  return {Api::offset_delete, {{"group", group}, {"topics", topics_of(place, Value())}}};
}

}  // namespace request

std::int64_t offset_listed(const Value& response) {
  const Value& answer = response.partition();
  return (answer["offsets"].size() > 0 ? answer["offsets"].at(0) : answer["offset"]).number();
}

Status status_of_leave(const Value& response) {
  const Value& members = response["members"];
  return response.status() == Status::none && members.size() > 0 ? members.at(0).status()
                                                                 : response.status();
}

Value positions_in(const Value& response) {
  return response["groups"].size() > 0 ? response["groups"].at(0) : response;
}

Value setting_in(const Value& response, const std::string& name) {
  for (const Value& setting : response["resources"].at(0)["settings"].items()) {
    if (setting["name"].text() == name) return setting["value"];
  }
  return {};
}

}  // namespace weir::sim::kafka
