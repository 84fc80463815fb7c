cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.2.0 LANGUAGES CXX)

option(WEIR_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Options.cmake)
include(cmake/Dependencies.cmake)

# A project that fetches Weir builds only what it links.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(only_if_linked EXCLUDE_FROM_ALL)
endif()
foreach(folder core fiber reports real server cli sim scenarios)
  add_subdirectory(${folder} ${only_if_linked})
endforeach()
if(WEIR_TESTS)
  add_subdirectory(bench)
endif()
include(cmake/Allocators.cmake)
include(cmake/Package.cmake)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples/balances)
  add_subdirectory(examples/first EXCLUDE_FROM_ALL)  # For the linter. tools/check-package builds it.
  add_subdirectory(examples/replicated-kv)
  add_subdirectory(examples/sensors)
  add_subdirectory(examples/shop)
  add_subdirectory(examples/workers)
endif()
