add_executable(weir-sim main.cpp)
target_link_libraries(weir-sim PRIVATE weir_sim weir_scenarios)

# A fifth of a run goes on allocation. The sanitizers bring an allocator of their own.
find_package(mimalloc QUIET)
if(mimalloc_FOUND AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize")
  target_link_libraries(weir-sim PRIVATE mimalloc)
endif()
