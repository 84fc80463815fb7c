add_executable(weir-sim main.cpp)
target_link_libraries(weir-sim PRIVATE weir_sim weir_scenarios)
