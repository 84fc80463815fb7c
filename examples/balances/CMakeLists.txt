find_package(GTest REQUIRED)

add_executable(balances-server server.cpp)
target_link_libraries(balances-server PRIVATE weir_serve)

weir_test(balances_example in_processes.cpp in_simulator.cpp story.cpp
          USES weir_broker weir_connect weir_processes weir_sim_world)
# Only one file sees the path, so that the others compile the same in any checkout.
set_source_files_properties(in_processes.cpp PROPERTIES
                            COMPILE_DEFINITIONS BALANCES_SERVER="$<TARGET_FILE:balances-server>")
add_dependencies(balances_example balances-server)
