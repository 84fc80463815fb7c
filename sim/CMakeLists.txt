weir_library(weir_sim_world
  world/disk.cpp world/drive.cpp world/endpoint.cpp world/fabric.cpp world/fiber.cpp
  world/process.cpp world/scheduler.cpp world/tasks.cpp world/world.cpp
  USES weir_base Boost::context)

weir_library(weir_sim_mqtt mqtt/line.cpp mqtt/packets.cpp USES weir_base)
weir_library(weir_sim_kafka kafka/batches.cpp kafka/caller.cpp USES weir_kafka_wire)

weir_library(weir_sim_plan
  plan/draw.cpp plan/duration.cpp plan/generate.cpp plan/generate_faults.cpp
  plan/generate_limits.cpp plan/plan.cpp plan/plan_file.cpp plan/shrink.cpp plan/cuts.cpp
  plan/generate_tracking.cpp plan/deployed.cpp
  USES weir_broker)
target_link_libraries(weir_sim_plan PRIVATE rapidcheck $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

weir_library(weir_sim_checks
  checks/checks.cpp checks/convergence.cpp checks/durability.cpp checks/exactly_once.cpp
  checks/fencing.cpp checks/handoff.cpp checks/history.cpp checks/judge.cpp checks/ledger.cpp
  checks/lineage.cpp checks/liveness.cpp checks/ordering.cpp
  checks/command_durability.cpp checks/command_exactly_once.cpp checks/command_ordering.cpp
  checks/docket.cpp checks/instruction.cpp checks/linearizability.cpp checks/register_search.cpp
  checks/dead_letters.cpp checks/isolation.cpp checks/leases.cpp checks/queue.cpp
  checks/queue_counts.cpp checks/retention.cpp checks/routing.cpp checks/subscription.cpp
  checks/readers.cpp checks/timeline.cpp checks/wording.cpp
  checks/duties.cpp checks/position.cpp checks/requests.cpp checks/tracking.cpp
  checks/tracking_record.cpp checks/bounded.cpp checks/meanings.cpp checks/promises.cpp checks/mqtt.cpp
  checks/kafka.cpp checks/access.cpp checks/backup.cpp
  USES weir_sim_plan)

weir_library(weir_registers run/registers.cpp USES weir_base)

weir_library(weir_sim
  run/application.cpp run/chores.cpp run/cluster.cpp run/host_faults.cpp run/injector.cpp
  run/journal.cpp run/network_faults.cpp run/operator_faults.cpp run/run.cpp run/session.cpp
  run/stage.cpp run/workloads.cpp
  run/commands.cpp run/damage.cpp run/disk_faults.cpp run/ending.cpp run/pace.cpp run/loss_faults.cpp
  run/absence.cpp run/taint.cpp
  run/destinations.cpp run/queue_tasks.cpp run/session_messaging.cpp run/subscribers.cpp
  run/handlers.cpp run/tracking_tasks.cpp run/deployment.cpp run/instances.cpp run/recorder.cpp
  run/rig.cpp run/rollout.cpp run/services.cpp run/gauges.cpp run/minority.cpp run/users.cpp
  run/access_tasks.cpp run/errand.cpp run/intruders.cpp
  run/flood_fault.cpp run/stop_fault.cpp run/device.cpp run/device_tasks.cpp
  sweep/real_clock.cpp sweep/record.cpp sweep/reduce.cpp sweep/summary.cpp sweep/sweep.cpp sweep/workers.cpp
  cli/check.cpp cli/commands.cpp cli/debugger.cpp cli/diagram.cpp cli/main.cpp cli/progress.cpp
  cli/replay.cpp
  run/kafka_link.cpp run/kafka_member.cpp run/kafka_producer.cpp run/kafka_tasks.cpp
  run/backup.cpp run/restore.cpp
  USES weir_backup weir_client weir_kafka weir_sim_kafka weir_mqtt weir_sim_mqtt weir_registers weir_reports ${CMAKE_DL_LIBS} weir_sim_checks weir_sim_plan weir_sim_world weir_tracking)
target_link_libraries(weir_sim PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_property(SOURCE cli/main.cpp PROPERTY COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")

# These run once for each command, and their libraries are slow to optimise. With no
# optimising at all, the linker would give the whole program their copies of std::string's members.
set_source_files_properties(cli/main.cpp plan/cuts.cpp plan/plan_file.cpp plan/shrink.cpp sweep/summary.cpp
                            PROPERTIES COMPILE_OPTIONS -O1)
