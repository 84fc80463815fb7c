weir_test(sim_world_test world_test.cpp USES weir_sim_world)
