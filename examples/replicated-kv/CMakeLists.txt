cmake_minimum_required(VERSION 3.25)
project(replicated-kv LANGUAGES CXX)

if(NOT TARGET weir::sim)
  find_package(weir REQUIRED)
endif()

# One source for both. Only the library that it is linked with differs.
add_library(kv_store OBJECT kv.cpp)
target_link_libraries(kv_store PUBLIC weir::client)

add_executable(kv main.cpp)
target_link_libraries(kv PRIVATE kv_store)

add_executable(kv-sim simulation.cpp)
target_link_libraries(kv-sim PRIVATE kv_store weir::sim)
