# The simulator runs a tenth faster with mimalloc. The sanitizers bring their own allocator.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "sanitize")
  find_package(mimalloc QUIET)
  if(mimalloc_FOUND)
    target_link_libraries(weir-sim PRIVATE mimalloc)
  endif()
endif()
