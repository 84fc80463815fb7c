weir_library(weir_processes authority.cpp child.cpp scratch.cpp USES weir_base)
set_source_files_properties(authority.cpp PROPERTIES COMPILE_DEFINITIONS
                            WEIR_SECURITY_MANUAL="${PROJECT_SOURCE_DIR}/docs/security.md")

weir_test(process_test bad_input_test.cpp client_test.cpp cluster.cpp commands_test.cpp
          config_test.cpp failover_test.cpp membership_test.cpp security_test.cpp state_test.cpp
          units_test.cpp
          USES weir_broker weir_connect weir_processes weir_units
               nlohmann_json::nlohmann_json PkgConfig::isal)
# Only one file sees the path, so that the others compile the same in any checkout.
set_source_files_properties(cluster.cpp PROPERTIES
                            COMPILE_DEFINITIONS WEIR_PROGRAM="$<TARGET_FILE:weir>")
add_dependencies(process_test weir)
