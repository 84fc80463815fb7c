weir_library(weir_session_store subscription_index.cpp session_store.cpp delivery.cpp queries.cpp sessions.cpp
             retained.cpp spool.cpp USES weir_machines)
