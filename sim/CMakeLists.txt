weir_library(weir_sim_world
  world/disk.cpp world/drive.cpp world/endpoint.cpp world/fabric.cpp world/idleness.cpp
  world/process.cpp world/scheduler.cpp world/tasks.cpp world/world.cpp
  USES weir_fiber)

weir_library(weir_sim_mqtt mqtt/line.cpp mqtt/packets.cpp USES weir_base)
weir_library(weir_sim_http http/caller.cpp USES weir_base)
weir_library(weir_sim_kafka kafka/batches.cpp kafka/caller.cpp kafka/codec.cpp kafka/compression.cpp
  kafka/requests.cpp kafka/samples.cpp kafka/schema.cpp kafka/value.cpp USES weir_base PkgConfig::weir_codecs)

weir_library(weir_sim_plan
  plan/load.cpp plan/generate/draw.cpp plan/duration.cpp plan/generate/generate.cpp plan/generate/faults.cpp
  plan/generate/limits.cpp plan/plan.cpp plan/plan_file.cpp plan/shrink.cpp plan/cuts.cpp
  plan/generate/tracking.cpp plan/deployed.cpp plan/generate/combinations.cpp plan/generate/fault_draws.cpp
  plan/generate/caps.cpp plan/generate/own_faults.cpp plan/generate/tables.cpp plan/lulls.cpp
  plan/branch.cpp plan/script.cpp plan/generate/vocabulary.cpp
  USES weir_node)
target_link_libraries(weir_sim_plan PRIVATE rapidcheck $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

weir_library(weir_sim_checks checks/checks.cpp checks/cluster/convergence.cpp
  checks/streams/durability.cpp checks/streams/exactly_once.cpp checks/cluster/fencing.cpp
  checks/cluster/handoff.cpp checks/history.cpp checks/judge.cpp checks/streams/ledger.cpp
  checks/cluster/lineage.cpp checks/cluster/liveness.cpp checks/streams/ordering.cpp
  checks/state/durability.cpp checks/state/exactly_once.cpp checks/state/ordering.cpp
  checks/state/command_index.cpp checks/state/instruction.cpp checks/state/linearizability.cpp
  checks/state/register_search.cpp checks/queues/dead_letters.cpp checks/streams/isolation.cpp
  checks/queues/leases.cpp checks/queues/queue.cpp checks/queues/queue_counts.cpp
  checks/streams/retention.cpp checks/streams/routing.cpp checks/streams/subscription.cpp
  checks/streams/live_routes.cpp checks/streams/readers.cpp checks/streams/timeline.cpp checks/wording.cpp
  checks/tracking/expected_handlings.cpp checks/tracking/position.cpp checks/tracking/requests.cpp
  checks/tracking/tracking.cpp checks/tracking/record.cpp checks/cluster/bounded.cpp
  checks/meanings.cpp checks/cluster/promises.cpp checks/protocols/mqtt.cpp
  checks/protocols/mqtt_expiry.cpp checks/protocols/mqtt_ledger.cpp
  checks/protocols/mqtt_order.cpp checks/protocols/mqtt_retained.cpp
  checks/protocols/http.cpp checks/protocols/kafka.cpp checks/cluster/access.cpp checks/cluster/backup.cpp
  checks/state/listing.cpp checks/order_search.cpp checks/timers.cpp
  USES weir_sim_plan)

weir_library(weir_registers workloads/registers.cpp USES weir_base)

weir_library(weir_sim hosts/application.cpp workloads/chores.cpp hosts/cluster.cpp faults/host.cpp
  faults/injector.cpp run/journal.cpp faults/network.cpp workloads/operator.cpp run/run.cpp run/tally.cpp
  hosts/session.cpp run/stage.cpp workloads/workloads.cpp workloads/commands.cpp hosts/damage.cpp
  faults/disk.cpp run/ending.cpp workloads/pace.cpp hosts/loss.cpp workloads/absence.cpp
  faults/taint.cpp workloads/destinations.cpp workloads/queues.cpp hosts/session_messaging.cpp
  workloads/subscribers.cpp workloads/handlers.cpp workloads/tracking.cpp deployment/deployment.cpp
  deployment/instances.cpp run/recorder.cpp deployment/rig.cpp deployment/rollout.cpp
  deployment/services.cpp run/gauges.cpp faults/groups.cpp faults/minority.cpp workloads/users.cpp
  workloads/access.cpp hosts/errand.cpp workloads/intruders.cpp hosts/flood.cpp faults/stop.cpp
  mqtt/device.cpp mqtt/tasks.cpp sweep/real_clock.cpp sweep/record.cpp sweep/reduce.cpp
  sweep/summary.cpp sweep/sweep.cpp sweep/workers.cpp cli/check.cpp cli/commands.cpp
  cli/debugger.cpp cli/diagram.cpp cli/main.cpp cli/progress.cpp cli/replay.cpp kafka/link.cpp
  kafka/administration.cpp kafka/census.cpp kafka/member.cpp kafka/notes.cpp kafka/producer.cpp
  http/client.cpp http/client_messages.cpp http/client_queue.cpp http/tasks.cpp
  kafka/tasks.cpp workloads/backup.cpp workloads/restore.cpp
  workloads/parked_consumers.cpp mqtt/absentee.cpp mqtt/topics.cpp
  deployment/devices.cpp deployment/histories.cpp deployment/redeliveries.cpp deployment/upgrade.cpp
  deployment/timers.cpp deployment/workers.cpp faults/process_loss.cpp faults/sectors.cpp hosts/program_host.cpp
  run/explain.cpp run/failover.cpp run/path.cpp run/encounters.cpp sweep/chance.cpp sweep/channel.cpp sweep/findings.cpp sweep/guide.cpp
  USES weir_api weir_backup weir_client weir_kafka weir_sim_kafka weir_mqtt weir_sim_http weir_sim_mqtt weir_registers
       weir_reports ${CMAKE_DL_LIBS} weir_sim_checks weir_sim_plan weir_sim_world weir_tracking weir_zones)
target_link_libraries(weir_sim PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(weir_sim PRIVATE WEIR_VERSION="${PROJECT_VERSION}")

weir_optimise_lightly(weir_sim_http weir_sim_mqtt weir_sim_kafka weir_sim_plan weir_sim_checks weir_registers weir_sim)
