pkg_check_modules(weir_rdkafka REQUIRED IMPORTED_TARGET rdkafka)
add_executable(weir-bench backlog.cpp blobs.cpp comparison.cpp endurance.cpp filters.cpp handoff.cpp
               ids.cpp kafka.cpp main.cpp mqtt.cpp node.cpp numbered.cpp partitions.cpp
               peers/mosquitto.cpp peers/mqtt_link.cpp peers/nats.cpp peers/pipe.cpp peers/redis.cpp
               peers/weir.cpp sequence.cpp state.cpp subscribers.cpp table.cpp tracking.cpp works.cpp)
target_link_libraries(weir-bench PRIVATE weir_connect weir_traffic weir_processes weir_serve weir_tracking
                                         weir_units nlohmann_json::nlohmann_json PkgConfig::weir_rdkafka)
set_source_files_properties(node.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_PROGRAM="$<TARGET_FILE:weir>")
add_dependencies(weir-bench weir)
