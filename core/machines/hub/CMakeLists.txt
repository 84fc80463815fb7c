weir_library(weir_hub audience.cpp hub.cpp hub_delivery.cpp hub_queries.cpp hub_sessions.cpp
             retained.cpp spool.cpp USES weir_machines)
