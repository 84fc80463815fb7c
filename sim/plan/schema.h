#pragma once

// The keys of a saved plan and the range of each, for both reading and writing. A visitor is called
// as `key(name, field)` or `key(name, field, lowest, highest)`.

#include <chrono>
#include <cstdint>

#include "sim/plan/plan.h"

namespace weir::sim::schema {

using namespace std::chrono_literals;

inline constexpr std::uint64_t kGiB = std::uint64_t{1} << 30U;
inline constexpr std::uint64_t kMostPayloadBytes = std::uint64_t{64} << 20U;
inline constexpr std::uint32_t kMostInstances = 16;
inline constexpr Duration kLongest = 24h * 366;
inline constexpr Duration kLongestJump = 24h * 3650;

void keys(auto& key, NetworkSpeed& speed) {
  key("latency", speed.latency, 2us, 1s);
  key("window_bytes", speed.window_bytes, 1U, kGiB);
}

void keys(auto& key, DiskSpeed& speed) {
  key("access", speed.access, 0s, 1s);
  key("sync", speed.sync, 0s, 1s);
  key("stall_percent", speed.stall_percent, 0U, 100U);
  key("sector_bytes", speed.sector_bytes, 512U, 4096U);
}

void keys(auto& key, ProcessorSpeed& speed) {
  key("bytes_per_second", speed.bytes_per_second, 0U, 1024 * kGiB);
  key("per_turn", speed.per_turn, 0s, 1s);
}

void keys(auto& key, table::Sizes& sizes) {
  key("block_bytes", sizes.block_bytes, 1U, kGiB / 32);
  key("file_bytes", sizes.file_bytes, 1U, kGiB / 32);
  key("memtable_bytes", sizes.memtable_bytes, 1U, kGiB / 32);
  key("senders", sizes.senders, 1U, 1'000'000U);
  key("receipt_bytes", sizes.receipt_bytes, 1U, kGiB);
  key("effect_bytes", sizes.effect_bytes, 1U, kGiB);
  key("queue_rows", sizes.queue_rows, 1U, kGiB);
  key("lease_bytes", sizes.lease_bytes, 1U, kGiB);
  key("trackers", sizes.trackers, 1U, kGiB);
  key("group_bytes", sizes.group_bytes, 1U, kGiB);
}

void keys(auto& key, Caps& caps) {
  for (const auto& [cap_name, cap] : kCapFields) key(cap_name, caps.*cap, 1U, kGiB);
}

void keys(auto& key, node::Tuning& tuning) {
  key("tick", tuning.tick, 1ms, kLongest);
  key("election_timeout", tuning.election_timeout, 1ms, kLongest);
  key("link_timeout", tuning.link_timeout, 1ms, kLongest);
  key("client_timeout", tuning.client_timeout, 1ms, kLongest);
  key("claim_timeout", tuning.claim_timeout, 1s, kLongest);
  key("catalog_timeout", tuning.catalog_timeout, 1ms, kLongest);
  key("freeze_timeout", tuning.freeze_timeout, 1ms, kLongest);
  key("stop_timeout", tuning.stop_timeout, 1ms, kLongest);
  key("replace_after", tuning.replace_after, 1ms, kLongest);
  key("log_file_bytes", tuning.log_file_bytes, 1024U, kGiB);
  key("log_files", tuning.log_files, 1U, 1000U);
  key("trailing_log_bytes", tuning.trailing_log_bytes, 0U, kGiB);
  key("max_unapplied_bytes", tuning.max_unapplied_bytes, 1U, kGiB);
  key("transfer_chunk_bytes", tuning.transfer_chunk_bytes, 1U, kGiB);
  key("reserve_bytes", tuning.reserve_bytes, 0U, kGiB / 2);
  key("scrub_interval", tuning.scrub_interval, 1ms, kLongest);
  key("table", tuning.table);
  key("table_cache_bytes", tuning.table_cache_bytes, 0U, kGiB);
  key("unflushed_bytes", tuning.unflushed_bytes, 0U, kGiB);
  key("caps", tuning.caps);
}

void keys(auto& key, node::Limits& limits) {
  key("max_message_bytes", limits.max_message_bytes, 1024U, kMostPayloadBytes);
  key("max_subscription_bytes", limits.max_subscription_bytes, 1024U, kGiB);
  key("max_total_buffered_bytes", limits.max_total_buffered_bytes, 1024U, kGiB);
}

void keys(auto& key, MqttPlan& mqtt) {
  key("timeout", mqtt.timeout, 100ms, kLongest);
  key("max_in_flight", mqtt.max_in_flight, 1U, 1024U);
  // Older plans have this setting, which no longer has any effect.
  std::uint64_t segment_bytes = 0;
  key.omit_zeros();
  key("segment_bytes", segment_bytes, 0U, kGiB);
}

void keys(auto& key, KafkaPlan& kafka) {
  key("timeout", kafka.timeout, 100ms, kLongest);
  key("segment_bytes", kafka.segment_bytes, 256U, kGiB);
}

void keys(auto& key, QueueRules& rules) {
  key("ack_timeout", rules.ack_timeout, 100ms, kLongest);
  key("max_deliveries", rules.max_deliveries, 0U, 1000U);
  key("max_messages", rules.max_messages, 0U, kGiB);
  key("when_full", rules.when_full);
}

void keys(auto& key, DestinationPlan& destination) {
  StreamOptions& options = destination.options;
  key("namespace", destination.namespace_name);
  key("name", options.name);
  key("bindings", options.bindings);
  if (destination.queue) {
    keys(key, *destination.queue);
  } else {
    key("partitions", options.partitions, 1U, 1024U);
    key("retention", options.retention, 0s, kLongest);
    key("max_bytes", options.max_bytes, 0U, kGiB);
  }
  key("replicas", options.replicas, 0U, Plan::kMaxReplicas);
  key("receipt_window", options.receipt_window, 0s, kLongest);
  key("receipt_capacity", options.receipt_capacity, 0U, 1'000'000U);
  key("segment_bytes", options.segment_bytes, 256U, kGiB);
  key("create_at", destination.create_at, 0s, kLongest);
}

void keys(auto& key, StatePlan& state) {
  key.required("name", state.options.name);
  key.required("program", state.options.program);
  key("partitions", state.options.partitions, 1U, 1024U);
  key("replicas", state.options.replicas, 0U, Plan::kMaxReplicas);
  key("receipt_window", state.options.receipt_window, 0s, kLongest);
  key("receipt_capacity", state.options.receipt_capacity, 0U, 1'000'000U);
  key("keys", state.keys, 1U, 1000U);
  key("upgrade_at", state.upgrade_at, 0s, kLongest);
  key("retire_after", state.retire_after, 0s, kLongest);
}

void keys(auto& key, ConsumerPlan& consumer) {
  key.required("name", consumer.name);
  key("feed", consumer.feed);
  key("threads", consumer.threads, 1U, 16U);
  key("max_fetch_size", consumer.max_fetch_size, 1U, 10'000U);
  key("max_wait", consumer.max_wait, 10ms, kLongest);
  key.omit_zeros();
  key("single_tracker", consumer.single_tracker);
  key("filtered", consumer.filtered);
  key("effort", consumer.effort, 0s, kLongest);
  key("stumble_percent", consumer.stumble_percent, 0U, 100U);
  key("retry_pause", consumer.retry_pause, 0s, kLongest);
  key("once", consumer.once);
  key("publishes", consumer.publishes);
  key("access", consumer.access);
}

void keys(auto& key, TaskPlan& task) {
  key.required("workload", task.workload);
  key("salt", task.salt, 0U, UINT32_MAX);
  key("rounds", task.rounds, 1U, 100'000U);
  key("spare_rounds", task.spare_rounds, 0U, 100'000U);
  key("rest", task.rest, 0s, kLongest);
  key("pipeline", task.pipeline, 1U, 1000U);
  key("keys", task.keys, 1U, 1'000'000U);
  key.omit_zeros();
  key("start", task.start, 0s, kLongest);
  key("min_payload_bytes", task.min_payload_bytes, 0U, kMostPayloadBytes);
  key("max_payload_bytes", task.max_payload_bytes, 0U, kMostPayloadBytes);
  key("key_percent", task.key_percent, 0U, 100U);
  key("id_percent", task.id_percent, 0U, 100U);
  key("repeat_percent", task.repeat_percent, 0U, 100U);
  key("list_percent", task.list_percent, 0U, 100U);
  key("conflict_percent", task.conflict_percent, 0U, 100U);
  key("mischief_percent", task.mischief_percent, 0U, 100U);
  key("filters", task.filters);
  key("share", task.share);
  key("stall", task.stall, 0s, kLongest);
  key("name", task.name);
  key("qos", task.qos, 0U, 2U);
  key("retain_percent", task.retain_percent, 0U, 100U);
  key("expiry_percent", task.expiry_percent, 0U, 100U);
  key("absentees", task.absentees, 0U, 100U);
  key("dies", task.dies);
}

void keys(auto& key, ClientPlan& client) {
  key("namespace", client.options.namespace_name);
  key("timeout", client.options.timeout, 1ms, kLongest);
  key("max_batch_bytes", client.options.max_batch_bytes, 1U, kGiB);
  key("max_batches_in_flight", client.options.max_batches_in_flight, 1U, 64U);
  key("max_buffered_bytes", client.options.max_buffered_bytes, 1U, kGiB);
  key("rotation", client.rotation, 0U, Plan::kMaxNodes);
  key("tasks", client.tasks);
}

void keys(auto& key, FaultPlan& fault) {
  key.required("kind", fault.kind);
  key.omit_zeros();
  key("salt", fault.salt, 0U, UINT32_MAX);
  key("at", fault.at, 0s, kLongest);
  key("lasts", fault.lasts, 0s, kLongest);
  key("aim", fault.aim);
  key("skip", fault.skip, 0U, 1'000'000U);
  key("lag", fault.lag, 0s, kLongest);
  key("on_catalog", fault.on_catalog);
  key("nodes", fault.nodes);
  key("hits_controller", fault.hits_controller);
  key("client", fault.client, 0U, UINT32_MAX);
  key("shape", fault.shape);
  key("keep_percent", fault.keep_percent, 0U, 100U);
  key("by", fault.by, -kLongestJump, kLongestJump);
  key("drift_ppm", fault.drift_ppm, -500'000, 500'000);
  key("namespace", fault.namespace_name);
  key("stream", fault.stream);
  key("partition", fault.partition, 0U, UINT32_MAX);
  key("change", fault.change);
  key("files", fault.files);
  key("free_bytes", fault.free_bytes, 0U, kGiB);
  key("edit", fault.edit);
  key("filters", fault.filters);
  key("retention", fault.retention, 0s, kLongest);
  key("max_bytes", fault.max_bytes, 0U, kGiB);
  key("rules", fault.rules);
  key("receipt_window", fault.receipt_window, 0s, kLongest);
  key("receipt_capacity", fault.receipt_capacity, 0U, 1'000'000U);
  key("service", fault.service);
  key("process", fault.process);
  key("instances", fault.instances);
  key("hits_cause", fault.hits_cause);
  key("subject", fault.subject);
  key("key", fault.key);
  key("optional", fault.optional);
}

void keys(auto& key, ProcessPlan& process) {
  key.required("name", process.name);
  key("count", process.count, 1U, kMostInstances);
}

void keys(auto& key, Lull& lull) {
  key("at", lull.at, 0s, kLongest);
  key("lasts", lull.lasts, 0s, kLongest);
}

void keys(auto& key, Fork& fork) {
  key("at", fork.at, 0s, kLongest);
  key("salt", fork.salt, 0U, UINT32_MAX);
  key("drop_percent", fork.drop_percent, 0U, 100U);
  key("haste", fork.haste, 1U, 1000U);
  key("lasts", fork.lasts, 0s, kLongest);
}

void keys(auto& key, Plan& plan) {
  key("scenario", plan.scenario);
  key("seed", plan.seed, 0U, UINT64_MAX);
  key("salt", plan.salt, 0U, UINT32_MAX);
  key("nodes", plan.nodes, 0U, Plan::kMaxNodes);
  key("spares", plan.spares, 0U, Plan::kMaxNodes - 1);
  key("zones", plan.zones);
  key("network", plan.network);
  key("disk", plan.disk);
  key("processor", plan.processor);
  key("tuning", plan.tuning);
  key("mixed_tables", plan.mixed_tables);
  key("limits", plan.limits);
  key("mqtt", plan.mqtt);
  key("kafka", plan.kafka);
  key("streams", plan.streams);
  key("queues", plan.queues);
  key("states", plan.states);
  key("consumers", plan.consumers);
  key("topics", plan.topics);
  key.required("clients", plan.clients);
  key("duration", plan.duration, 0s, kLongest);
  key("lulls", plan.lulls);
  key("faults", plan.faults);
  key("faults_from_boot", plan.faults_from_boot);
  key("left_down", plan.left_down);
  key("left_as", plan.left_as);
  key("final_power_cut", plan.final_power_cut);
  key("safety_only", plan.safety_only);
  key("secured", plan.secured);
  key("backup_at", plan.backup_at, 0s, kLongest);
  key("backup_nodes", plan.backup_nodes);
  key.omit_zeros();
  key("processes", plan.processes);
  key("upgrade_at", plan.upgrade_at, 0s, kLongest);
  key("retunes", plan.retunes);
  key("directed", plan.directed);
  key("forks", plan.forks);
  key("reaches", plan.reaches);
}

}  // namespace weir::sim::schema
