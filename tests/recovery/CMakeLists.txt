add_executable(tally-server tally_server.cpp)
target_link_libraries(tally-server PRIVATE weir_serve)

add_library(failing-reads MODULE failing_reads.cpp)
target_link_libraries(failing-reads PRIVATE ${CMAKE_DL_LIBS})
# It is loaded before the program, and so before any sanitizer's runtime.
target_compile_options(failing-reads PRIVATE -fno-sanitize=all
                       $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-coverage=inline-8bit-counters,pc-table>)
set_target_properties(failing-reads PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

weir_test(recovery_test differing_test.cpp forgetting_test.cpp nodes.cpp shape_test.cpp
          mend_test.cpp segment_mend_test.cpp segment_salvage_test.cpp table_salvage_test.cpp ../process/crashes.cpp
          ../process/cluster.cpp ../process/messaging.cpp ../process/monitored.cpp
          USES weir_node weir_connect weir_processes nlohmann_json::nlohmann_json)
set_property(SOURCE ../process/cluster.cpp PROPERTY COMPILE_DEFINITIONS
             WEIR_PROGRAMS="$<TARGET_FILE_DIR:weir>" WEIR_SOURCES="${PROJECT_SOURCE_DIR}")
add_dependencies(recovery_test crash-recorder failing-reads tally-server weir)
