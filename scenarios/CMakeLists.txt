weir_library(weir_scenarios handoff.cpp streams.cpp USES weir_sim_plan)
