# The programs spend a good part of their time on allocation. The sanitizers bring their own allocator.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize")
  find_package(mimalloc QUIET)
  if(mimalloc_FOUND)
    target_link_libraries(weir-sim PRIVATE mimalloc)
  endif()
  # Under mimalloc each disk thread would keep the most memory that its reads have ever taken.
  find_library(WEIR_TCMALLOC NAMES tcmalloc_minimal libtcmalloc_minimal.so.4)
  foreach(program weir weir-bench)
    if(WEIR_TCMALLOC AND TARGET ${program})
      target_link_libraries(${program} PRIVATE ${WEIR_TCMALLOC})
    endif()
  endforeach()
endif()
