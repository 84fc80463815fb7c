weir_library(weir_programs balances.cpp json_request.cpp kv.cpp USES weir_base)
target_link_libraries(weir_programs PRIVATE nlohmann_json::nlohmann_json)

if(WEIR_TESTS)
  add_executable(weir-bench-state bench.cpp)
  target_link_libraries(weir-bench-state PRIVATE weir_programs weir_state)
endif()
