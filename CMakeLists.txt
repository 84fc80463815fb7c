cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

option(WEIR_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(core)
add_subdirectory(programs)
add_subdirectory(real)
add_subdirectory(sim)
add_subdirectory(scenarios)
add_subdirectory(tools)
if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples/balances)
endif()
