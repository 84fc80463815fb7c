weir_library(weir_units units.cpp USES weir_base)

add_executable(weir admin.cpp command_line.cpp console.cpp input.cpp json.cpp main.cpp publish.cpp read.cpp
               serve.cpp text.cpp)
target_link_libraries(weir PRIVATE weir_broker weir_connect weir_units CLI11::CLI11
                                   nlohmann_json::nlohmann_json)
# Parsing runs once, and CLI11 is slow to optimise. At -O0 its copies of inline functions would
# replace the optimised ones.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O1
                            COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
