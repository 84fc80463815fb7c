add_subdirectory(programs)

weir_library(weir_console terminal/console.cpp terminal/input.cpp terminal/text_file.cpp USES weir_base)

weir_parser(weir_settings config_file.cpp server_flags.cpp settings.cpp USES weir_console weir_real)
target_link_libraries(weir_settings PRIVATE tomlplusplus::tomlplusplus)

# What an application's own server links.
weir_library(weir_serve advertised.cpp available_memory.cpp descriptor_budget.cpp log.cpp monitoring/metered_disk.cpp monitoring/monitor.cpp
             program_watch.cpp security.cpp serve.cpp USES weir_api weir_kafka weir_mqtt weir_settings weir_tls weir_zones)
target_link_libraries(weir_serve PRIVATE $<BUILD_INTERFACE:Boost::headers>
                                         $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(weir_serve PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
