pkg_check_modules(weir_rdkafka REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(weir_rabbitmq REQUIRED IMPORTED_TARGET librabbitmq)
add_executable(weir-bench comparison.cpp main.cpp node.cpp numbered.cpp sequence.cpp table.cpp
  peers/mosquitto.cpp peers/mqtt_device.cpp peers/mqtt_link.cpp peers/nats.cpp peers/pipe.cpp
  peers/rabbitmq.cpp peers/redis.cpp peers/restate.cpp peers/weir.cpp peers/weir_mqtt.cpp
  workloads/backlog.cpp workloads/blobs.cpp workloads/builds.cpp workloads/endurance.cpp
  workloads/filters.cpp workloads/fleet.cpp workloads/handlers.cpp workloads/handoff.cpp workloads/ids.cpp
  workloads/http.cpp workloads/kafka.cpp workloads/queues.cpp workloads/timers.cpp
  workloads/mqtt.cpp workloads/partitions.cpp workloads/reconnects.cpp workloads/state.cpp
  workloads/subscribers.cpp workloads/tracking.cpp workloads/works.cpp)
target_link_libraries(weir-bench PRIVATE weir_connect weir_traffic weir_processes weir_serve weir_tracking
                                         nlohmann_json::nlohmann_json PkgConfig::weir_rabbitmq
                                         PkgConfig::weir_rdkafka)
set_property(SOURCE peers/rabbitmq.cpp peers/restate.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_DEPS="${PROJECT_SOURCE_DIR}/build/deps" WEIR_PEERS="${CMAKE_CURRENT_SOURCE_DIR}/peers")
set_source_files_properties(node.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_PROGRAM="$<TARGET_FILE:weir>")
add_dependencies(weir-bench weir)

add_executable(weir-deadlines deadlines.cpp)
target_link_libraries(weir-deadlines PRIVATE weir_sim)
weir_optimise_lightly(weir-deadlines)
