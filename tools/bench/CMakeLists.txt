add_executable(weir-bench backlog.cpp filters.cpp handoff.cpp main.cpp node.cpp numbered.cpp
               redis.cpp subscribers.cpp tracking.cpp weir.cpp)
target_link_libraries(weir-bench PRIVATE weir_connect weir_processes weir_tracking weir_units)
set_source_files_properties(handoff.cpp node.cpp PROPERTIES
                            COMPILE_DEFINITIONS WEIR_PROGRAM="$<TARGET_FILE:weir>")
add_dependencies(weir-bench weir)
