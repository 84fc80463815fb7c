weir_test(balances_test in_processes.cpp in_simulator.cpp story.cpp
          USES weir_node weir_connect weir_processes weir_sim_world)
# Only one file sees the paths, so that the others compile the same in any checkout.
set_property(SOURCE in_processes.cpp PROPERTY COMPILE_DEFINITIONS
             BALANCES_SERVER="$<TARGET_FILE:balances-server>"
             BALANCES_CLIENT="$<TARGET_FILE:balances-client>")
add_dependencies(balances_test balances-client balances-server)
