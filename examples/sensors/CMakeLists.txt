add_executable(sensors-example plant.cpp)
target_link_libraries(sensors-example PRIVATE weir::client)
