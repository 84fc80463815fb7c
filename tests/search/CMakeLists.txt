add_executable(raft-sim raft.cpp simulation.cpp)
target_link_libraries(raft-sim PRIVATE weir_sim)
