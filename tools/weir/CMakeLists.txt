weir_library(weir_units units.cpp USES weir_base)
weir_library(weir_console console.cpp input.cpp text_file.cpp USES weir_units)

# weir_parser(NAME SOURCES... [USES LIBRARIES...]): code that reads a command line. It runs once, and
# CLI11 is slow to optimise. At -O0 its copies of inline functions would replace the optimised ones.
function(weir_parser name)
  weir_library(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
  target_compile_options(${name} PRIVATE -O1)
  target_compile_definitions(${name} PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
endfunction()

weir_parser(weir_settings config_file.cpp server_flags.cpp settings.cpp USES weir_console weir_real)
target_link_libraries(weir_settings PRIVATE tomlplusplus::tomlplusplus)

# What an application's own server links.
weir_library(weir_serve advertised.cpp descriptor_budget.cpp http_server.cpp log.cpp metered_disk.cpp monitor.cpp
             serve.cpp USES weir_kafka weir_mqtt weir_settings weir_tls)
target_link_libraries(weir_serve PRIVATE $<BUILD_INTERFACE:Boost::headers>
                                         $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(weir_serve PRIVATE WEIR_VERSION="${PROJECT_VERSION}")

weir_parser(weir_command_line command_line.cpp names.cpp parse_cluster.cpp parse_queues.cpp
            parse_states.cpp parse_streams.cpp parse_topics.cpp USES weir_console weir_real weir_tls)

add_executable(weir admin.cpp backup.cpp bench.cpp changes.cpp consumers.cpp job.cpp json.cpp main.cpp nodes.cpp
               outlet.cpp publish.cpp queues.cpp read.cpp read_consumer.cpp salvage.cpp states.cpp streams.cpp subscribe.cpp
               take.cpp text.cpp users.cpp verify.cpp)
target_link_libraries(weir PRIVATE weir_backup weir_command_line weir_connect weir_interruption weir_programs
                                   weir_serve weir_traffic Boost::headers nlohmann_json::nlohmann_json)
