weir_test(kafka_test groups_test.cpp passwords_test.cpp receipts_test.cpp records_test.cpp rig.cpp
          rights_test.cpp settings_test.cpp topics_test.cpp versions_test.cpp
          USES weir_kafka weir_sim_kafka weir_sim_world)
set_property(SOURCE versions_test.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_KAFKA_MANUAL="${PROJECT_SOURCE_DIR}/docs/kafka.md")
