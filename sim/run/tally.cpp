#include "sim/run/tally.h"

namespace weir::sim {

void tally(Stage& stage, Counts& counts) {
  counts.events = stage.world.scheduler().events();
  counts.simulated = stage.world.now();
  const Evidence& evidence = stage.journal.evidence;
  counts.longest_failover_percent = static_cast<std::uint64_t>(
      100 * (evidence.longest_outage.to - evidence.longest_outage.from) / evidence.failover_bound);
  counts.skipped = stage.skipped;
  counts.longest_turn = stage.cluster.longest_turn.time;
  counts.largest_turn_bytes = stage.cluster.longest_turn.bytes;
  counts.probes = stage.journal.probes;
  counts.operations = stage.rollout.operations;
  counts.checks[static_cast<std::size_t>(Check::invariant)] = stage.rollout.expectations;
  counts.checks[static_cast<std::size_t>(Check::linearizability)] = stage.rollout.calls_judged;
  for (const Operation& operation : evidence.history) {
    ++counts.operations[static_cast<std::size_t>(operation.status())];
  }
  const TrackingRecord& tracking = evidence.tracking;
  for (const Submission& sent : tracking.submissions) {
    ++counts.operations[static_cast<std::size_t>(sent.status())];
  }
  for (const auto& [name, consumer] : tracking.consumers) {
    counts.operations[static_cast<std::size_t>(Status::ok)] +=
        consumer.stores.size() + consumer.listings.size();
  }
  for (const MqttPublish& publish : evidence.mqtt.publishes) {
    if (publish.sends == 0 || publish.qos == 0 || publish.erases) continue;
    ++counts
          .operations[static_cast<std::size_t>(publish.for_storage ? Status::ok : Status::unknown)];
  }
  for (const KafkaSend& send : evidence.kafka.sends) {
    ++counts.operations[static_cast<std::size_t>(send.offsets.empty() ? Status::unknown
                                                                      : Status::ok)];
  }
  for (const HttpSend& send : evidence.http.sends) {
    const Status status = !send.places.empty() ? Status::ok
                          : send.refused       ? Status::failed
                                               : Status::unknown;
    ++counts.operations[static_cast<std::size_t>(status)];
  }
}

}  // namespace weir::sim
