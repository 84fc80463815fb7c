add_executable(raft-sim raft.cpp simulation.cpp)
target_link_libraries(raft-sim PRIVATE weir_sim)

add_test(NAME Raft.PassesWithoutABug COMMAND raft-sim run raft --search --seeds 100 -o ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME Raft.FailsWithOne COMMAND raft-sim run late-append --seeds 2000 --fail-fast)
set_tests_properties(Raft.FailsWithOne PROPERTIES PASS_REGULAR_EXPRESSION "FAILED late-append")
