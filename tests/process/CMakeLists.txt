weir_library(weir_processes authority.cpp child.cpp scratch.cpp USES weir_base)
set_source_files_properties(authority.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEIR_SECURITY_MANUAL="${PROJECT_SOURCE_DIR}/docs/security.md")

add_executable(counter-server counter_server.cpp)
target_link_libraries(counter-server PRIVATE weir_serve)
add_executable(echo-application echo_application.cpp)
target_link_libraries(echo-application PRIVATE weir_run)
add_executable(teller-application teller_application.cpp)
target_link_libraries(teller-application PRIVATE weir_run)

add_library(fake-resolver MODULE fake_resolver.cpp)
set_target_properties(fake-resolver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(fake-resolver PRIVATE -fno-sanitize=all)

add_library(crash-recorder MODULE crash_recorder.cpp)
target_link_libraries(crash-recorder PRIVATE ${CMAKE_DL_LIBS})
# It is loaded before the program, and so before any sanitizer's runtime.
target_compile_options(crash-recorder PRIVATE -fno-sanitize=all
                       $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-coverage=inline-8bit-counters,pc-table>)
set_target_properties(crash-recorder PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

weir_test(process_test bad_input_test.cpp client_test.cpp cluster.cpp commands_test.cpp
          config_test.cpp consumer_test.cpp failover_test.cpp manual_test.cpp membership_test.cpp
          address_test.cpp fewer_replicas_test.cpp reading_test.cpp
          kv_test.cpp run_process_test.cpp messaging.cpp placement_test.cpp queue_test.cpp retention_test.cpp routing_test.cpp
          security_test.cpp shop_test.cpp state_test.cpp subscription_test.cpp take_test.cpp units_test.cpp
          USES weir_node weir_connect weir_own_process weir_processes weir_tracking
               nlohmann_json::nlohmann_json PkgConfig::weir_isal)
# Only one file sees the paths, so that the others compile the same in any checkout.
set_property(SOURCE cluster.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_PROGRAMS="$<TARGET_FILE_DIR:weir>" WEIR_SOURCES="${PROJECT_SOURCE_DIR}")
add_dependencies(process_test fake-resolver counter-server echo-application sensors-example shop shop-server shop-sim
                 kv kv-sim weir workers-example)

weir_test(backup_test backup_test.cpp cluster.cpp crashes.cpp fixtures_test.cpp messaging.cpp
          USES weir_backup weir_connect weir_processes nlohmann_json::nlohmann_json)
add_dependencies(backup_test crash-recorder weir weir-sim)

weir_test(clients_test cluster.cpp kafka/admin_test.cpp kafka/clients_test.cpp kafka/fixture.cpp
          kafka/login_test.cpp kafka/metrics_test.cpp kafka/tours_test.cpp monitored.cpp
          mqtt_clients_test.cpp USES weir_connect weir_processes)
add_dependencies(clients_test weir)

# For `tools/test --full`, after `tools/setup kafka`.
add_executable(more_clients_test EXCLUDE_FROM_ALL cluster.cpp kafka/fixture.cpp kafka/more_clients_test.cpp)
target_link_libraries(more_clients_test PRIVATE weir_connect weir_processes GTest::gmock GTest::gtest_main)
target_compile_options(more_clients_test PRIVATE -O0)
add_custom_target(sarama-tour
                  COMMAND ${CMAKE_COMMAND} -E env GO111MODULE=off CGO_ENABLED=0
                          GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
                          GOPATH=${PROJECT_SOURCE_DIR}/build/deps/sarama/usr/share/gocode
                          ${PROJECT_SOURCE_DIR}/build/deps/go/usr/bin/go build
                          -o ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sarama-tour
                          ${CMAKE_CURRENT_SOURCE_DIR}/kafka/sarama_tour.go VERBATIM)
add_dependencies(more_clients_test sarama-tour weir)

foreach(class Api Examples)
  add_test(NAME Http.${class} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/http/api_test.py ${class})
  set_tests_properties(Http.${class} PROPERTIES TIMEOUT 300 ENVIRONMENT WEIR_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

weir_test(growth_test cluster.cpp growth_test.cpp messaging.cpp
          USES weir_connect weir_processes nlohmann_json::nlohmann_json)
add_dependencies(growth_test weir)

weir_test(listeners_test cluster.cpp http/tls_test.cpp listeners_test.cpp USES weir_connect weir_processes)
add_dependencies(listeners_test weir)

weir_test(operation_test cluster.cpp messaging.cpp monitored.cpp monitoring_test.cpp overload_test.cpp
          descriptor_budget_test.cpp stop_test.cpp
          USES weir_connect weir_processes weir_serve nlohmann_json::nlohmann_json)
add_dependencies(operation_test weir)

weir_test(application_test application_test.cpp cluster.cpp lanes_test.cpp messaging.cpp monitored.cpp
          timers_test.cpp USES weir_connect weir_processes weir_tracking nlohmann_json::nlohmann_json)
add_dependencies(application_test counter-server teller-application weir)

weir_test(mqtt_operation_test cluster.cpp messaging.cpp monitored.cpp mqtt_admin_test.cpp mqtt_device.cpp
          USES weir_connect weir_processes nlohmann_json::nlohmann_json)
add_dependencies(mqtt_operation_test weir)

weir_test(table_process_test cluster.cpp large_batches_test.cpp memory_test.cpp messaging.cpp monitored.cpp
          table_test.cpp USES weir_serve weir_connect weir_processes nlohmann_json::nlohmann_json)
add_dependencies(table_process_test weir)

weir_test(admission_test admission_test.cpp cluster.cpp login_test.cpp monitored.cpp
          user_import_test.cpp USES weir_node weir_connect weir_processes nlohmann_json::nlohmann_json)
add_dependencies(admission_test weir)

# For tools/check-threads: the tests above that keep threads busy, without the simulator.
add_executable(threads_test EXCLUDE_FROM_ALL client_test.cpp cluster.cpp consumer_test.cpp
               failover_test.cpp messaging.cpp monitored.cpp stop_test.cpp)
target_link_libraries(threads_test PRIVATE weir_connect weir_processes weir_tracking GTest::gmock
                                           GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_options(threads_test PRIVATE -O0)
add_dependencies(threads_test echo-application weir)
