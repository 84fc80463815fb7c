weir_test(sim_world_test world_test.cpp USES weir_sim_world)

weir_test(sim_checks_test access_checks_test.cpp backup_checks_test.cpp checks_test.cpp command_checks_test.cpp messaging_checks_test.cpp
          http_checks_test.cpp kafka_checks_test.cpp mqtt_checks_test.cpp mqtt_fleet_checks_test.cpp
          queue_checks_test.cpp timers_checks_test.cpp tracking_checks_test.cpp USES weir_sim_checks)

weir_test(sim_test bounded_test.cpp command_line_test.cpp damage_test.cpp deployment_test.cpp
          days_test.cpp directed_test.cpp findings_test.cpp linearizability_test.cpp parts_test.cpp
          plan_test.cpp processes_test.cpp search_test.cpp sweep_test.cpp USES weir_processes weir_sim weir_scenarios)
add_dependencies(sim_test weir-sim)
target_compile_definitions(sim_test PRIVATE WEIR_SIM="$<TARGET_FILE:weir-sim>"
                           WEIR_REGRESSIONS="${PROJECT_SOURCE_DIR}/scenarios/regressions")
