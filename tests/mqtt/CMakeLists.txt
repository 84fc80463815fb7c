weir_test(mqtt_test broker_test.cpp connect_test.cpp deliver_test.cpp malformed_test.cpp rig.cpp
          backlog_test.cpp dialect_test.cpp live_test.cpp share_test.cpp
          passwords_test.cpp statements_test.cpp subscribe_test.cpp websocket_test.cpp
          USES weir_mqtt weir_sim_mqtt weir_sim_world)
set_property(SOURCE statements_test.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_STATEMENTS="${PROJECT_SOURCE_DIR}/docs/mqtt-statements.md")
