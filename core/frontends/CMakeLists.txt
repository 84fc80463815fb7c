weir_library(weir_frontends agent.cpp channel.cpp gateway.cpp pipe.cpp port.cpp
             USES weir_node weir_client)
weir_library(weir_http http/origins.cpp http/request.cpp http/service.cpp http/upgrade.cpp http/websocket.cpp
             USES weir_frontends wslay::wslay $<BUILD_INTERFACE:Boost::headers>)
# Boost's assertions would call the operating system.
target_compile_definitions(weir_http PRIVATE BOOST_DISABLE_ASSERTS)
weir_library(weir_mqtt mqtt/connection.cpp mqtt/connection_deliveries.cpp
             mqtt/connection_publishes.cpp mqtt/connection_subscriptions.cpp mqtt/decode.cpp
             mqtt/encode.cpp mqtt/jobs.cpp mqtt/namespace_context.cpp mqtt/server.cpp
             mqtt/listeners.cpp mqtt/live_path.cpp mqtt/refusals.cpp USES weir_frontends weir_http)
weir_library(weir_kafka_wire kafka/compression.cpp kafka/records.cpp kafka/requests.cpp
             kafka/scram.cpp kafka/sequences.cpp kafka/topic_settings.cpp
             USES weir_routing PkgConfig::weir_codecs)
weir_library(weir_kafka kafka/connection.cpp kafka/connection_cluster.cpp kafka/connection_groups.cpp
             kafka/connection_login.cpp kafka/connection_positions.cpp kafka/connection_records.cpp
             kafka/connection_settings.cpp kafka/connection_topics.cpp kafka/coordinator.cpp
             kafka/fetcher.cpp kafka/group_lags.cpp kafka/high_watermarks.cpp kafka/namespace_context.cpp
             kafka/offset_lookup.cpp kafka/produce_path.cpp kafka/server.cpp
             USES weir_frontends weir_kafka_wire)
add_subdirectory(api)
