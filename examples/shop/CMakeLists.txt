# The shop uses only the three targets that an installed Weir has.
add_library(shop_services STATIC services.cpp)
target_link_libraries(shop_services PUBLIC weir::client)

add_executable(shop main.cpp)
target_link_libraries(shop PRIVATE shop_services)

add_executable(shop-server server.cpp)
target_link_libraries(shop-server PRIVATE weir::server)

add_library(shop_simulation STATIC simulation.cpp tutorial.cpp)
target_link_libraries(shop_simulation PUBLIC shop_services weir::sim)

add_executable(shop-sim simulator.cpp)
target_link_libraries(shop-sim PRIVATE shop_simulation)

find_package(GTest REQUIRED)
weir_test(shop_test shop_test.cpp USES shop_simulation)
