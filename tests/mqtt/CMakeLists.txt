weir_test(mqtt_test broker_test.cpp connect_test.cpp deliver_test.cpp malformed_test.cpp rig.cpp
          statements_test.cpp subscribe_test.cpp USES weir_mqtt weir_sim_mqtt weir_sim_world)
set_property(SOURCE statements_test.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_STATEMENTS="${PROJECT_SOURCE_DIR}/docs/mqtt-statements.md")
target_sources(mqtt_test PRIVATE passwords_test.cpp)
