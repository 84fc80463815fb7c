add_executable(workers-example pool.cpp)
target_link_libraries(workers-example PRIVATE weir::client)
