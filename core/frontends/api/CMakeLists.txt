file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} schemas.json console/*)
list(JOIN files , names)
add_custom_command(OUTPUT files.cpp DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DNAMES=${names}
                           -DOUTPUT=files.cpp -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake VERBATIM)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/files.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

weir_library(weir_api call.cpp delegate.cpp description.cpp errands.cpp fields.cpp pages.cpp queue_desk.cpp
             replies.cpp requester.cpp routes.cpp server.cpp stream_read.cpp watches.cpp
             operations/activity.cpp operations/applications.cpp operations/cluster.cpp
             operations/destinations.cpp operations/mqtt.cpp operations/publishing.cpp
             operations/reading.cpp operations/working.cpp ${CMAKE_CURRENT_BINARY_DIR}/files.cpp
             USES weir_http weir_kafka weir_tools)
target_compile_definitions(weir_api PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
weir_optimise_lightly(weir_api)
