weir_library(weir_scenarios handoff.cpp membership.cpp state.cpp streams.cpp USES weir_sim_plan)
