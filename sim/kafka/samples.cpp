#include "sim/kafka/samples.h"

#include "sim/kafka/batches.h"
#include "sim/kafka/requests.h"

namespace weir::sim::kafka {

std::vector<Request> sample_requests(const std::string& topic, const Value& id) {
  const Place place{topic, 0, id};
  const Value partitions{{"name", topic}, {"partitions", 0}};
  const Membership stranger{"g", 1, "m", "i"};
  const Settings settings{{"retention.ms", "5000000"}};
  return {
      request::produce(place, pack({{"value", "key", {{"h", std::nullopt}}, 5}})),
      request::fetch(place, 0).with("wait", 5).with("rack", "r").with("forgotten", partitions),
      request::list_offsets(place, 3),
      request::metadata(topic).with("cluster_operations", true).with("topic_operations", true),
      request::commit({"g"}, place, 1, "metadata"),
      request::positions("g", partitions).with("stable", true),
      request::find_coordinator("g"),
      request::join({"joined", -1, "", "i"}, topic, 100, 100).with("reason", "why"),
      request::heartbeat(stranger),
      request::leave(stranger),
      request::sync(stranger, {Value{{"member", "m"}, {"assignment", "a"}}}).with("protocol", "p"),
      {Api::describe_groups, {{"groups", List{"g", "joined"}}, {"operations", true}}},
      {Api::list_groups, {{"states", "Empty"}}},
      request::sasl_handshake("PLAIN"),
      request::api_versions(),
      request::create_topic("made", 2, 1, settings),
      request::delete_topic("made"),
      request::delete_records(place, 1),
      {Api::init_producer_id},
      {Api::describe_acls, {{"name", topic}}},
      request::describe_settings(topic).with("synonyms", true).with("documentation", true),
      request::alter_settings(Api::alter_configs, topic, settings),
      {Api::describe_log_dirs, {{"topics", partitions}}},
      request::sasl_authenticate(std::string("\0u\0", 3)),
      request::create_partitions(topic, 2),
      {Api::delete_groups, {{"groups", "unknown"}}},
      request::alter_settings(Api::incremental_alter_configs, topic, settings),
      {Api::list_partition_reassignments, {{"topics", partitions}}},
      request::delete_position("g", place),
      {Api::describe_client_quotas, {{"components", {{"kind", "user"}, {"match", "u"}}}}},
      {Api::describe_cluster, {{"operations", true}}},
      {Api::list_transactions, {{"states", "Ongoing"}, {"producers", 1}}}};
}

}  // namespace weir::sim::kafka
