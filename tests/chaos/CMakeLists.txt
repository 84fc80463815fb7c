# Run by tools/chaos.
add_executable(chaos-server server.cpp)
target_link_libraries(chaos-server PRIVATE weir_registers weir_serve)

add_executable(chaos cluster.cpp forgeries.cpp main.cpp nemesis.cpp network.cpp workload.cpp)
target_link_libraries(chaos PRIVATE weir_connect weir_processes weir_registers weir_sim_checks)
target_compile_options(chaos PRIVATE -O1)
add_dependencies(chaos chaos-server weir)
