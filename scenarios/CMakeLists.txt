weir_library(weir_scenarios handoff.cpp membership.cpp queues.cpp state.cpp streams.cpp
             subscriptions.cpp tracking.cpp requests.cpp services.cpp safety_only.cpp everything.cpp
             mqtt.cpp kafka.cpp http.cpp large.cpp long.cpp parts.cpp growth.cpp lanes.cpp repeats.cpp timers.cpp usual_faults.cpp USES weir_sim)
weir_optimise_lightly(weir_scenarios)

add_executable(weir-sim main.cpp)
target_link_libraries(weir-sim PRIVATE weir_sim weir_scenarios)
