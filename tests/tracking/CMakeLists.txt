weir_test(tracking_test assignment_test.cpp claims_test.cpp effects_test.cpp handlers_test.cpp
          harness.cpp requests_test.cpp settings_test.cpp
          USES weir_node weir_sim_world weir_tracking)
