add_executable(balances-server server.cpp)
target_link_libraries(balances-server PRIVATE weir::server)

add_executable(balances-client client.cpp)
target_link_libraries(balances-client PRIVATE weir::client)
