weir_library(weir_processes child.cpp scratch.cpp USES weir_base)

weir_test(process_test bad_input_test.cpp client_test.cpp cluster.cpp commands_test.cpp
          failover_test.cpp units_test.cpp
          USES weir_connect weir_processes weir_units nlohmann_json::nlohmann_json PkgConfig::isal)
# Only one file sees the path, so that the others compile the same in any checkout.
set_source_files_properties(cluster.cpp PROPERTIES
                            COMPILE_DEFINITIONS WEIR_PROGRAM="$<TARGET_FILE:weir>")
add_dependencies(process_test weir)
