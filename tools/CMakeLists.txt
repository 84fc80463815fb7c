add_subdirectory(traffic)
add_subdirectory(weir)
add_subdirectory(weir-sim)
if(WEIR_TESTS)
  add_subdirectory(bench)
endif()

# Both programs spend a good part of their time on allocation. The sanitizers bring their own allocator.
find_package(mimalloc QUIET)
if(mimalloc_FOUND AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize")
  foreach(program weir weir-sim weir-bench)
    if(TARGET ${program})
      target_link_libraries(${program} PRIVATE mimalloc)
    endif()
  endforeach()
endif()
target_sources(weir PRIVATE weir/bench.cpp) #TMP
target_link_libraries(weir PRIVATE weir_traffic) #TMP
