# Every preset compiles the targets. Only `sanitize` has the counters that guide libFuzzer.
add_library(weir_fuzz_targets OBJECT http.cpp kafka.cpp mqtt.cpp specimen.cpp table.cpp targets.cpp websocket.cpp)
target_link_libraries(weir_fuzz_targets PUBLIC weir_api weir_client weir_kafka weir_mqtt weir_sim_kafka weir_sim_mqtt
                                               weir_registers weir_scenarios)

if(CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize-coverage")
  add_executable(weir-fuzz)
  target_link_libraries(weir-fuzz PRIVATE weir_fuzz_targets)
  target_link_options(weir-fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(weir_fuzz_targets PRIVATE -O0)
endif()
