find_package(GTest REQUIRED)
include(GoogleTest)

# weir_test(NAME SOURCES... [USES LIBRARIES...]): one GoogleTest program.
function(weir_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  # Test code is slow to optimise and gains nothing from it.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(chaos)
add_subdirectory(conformance)
add_subdirectory(core)
add_subdirectory(fuzz)
add_subdirectory(kafka)
add_subdirectory(mqtt)
add_subdirectory(process)
add_subdirectory(programs)
add_subdirectory(reports)
add_subdirectory(sim)
add_subdirectory(tracking)
