weir_library(weir_frontends agent.cpp channel.cpp gateway.cpp passwords.cpp pipe.cpp port.cpp
             USES weir_broker weir_client)
weir_library(weir_mqtt mqtt/connection.cpp mqtt/connection_deliveries.cpp
             mqtt/connection_publishes.cpp mqtt/connection_subscriptions.cpp mqtt/decode.cpp
             mqtt/encode.cpp mqtt/jobs.cpp mqtt/realm.cpp mqtt/server.cpp mqtt/translate.cpp
             mqtt/wills.cpp USES weir_frontends)
