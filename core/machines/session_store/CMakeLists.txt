weir_library(weir_session_store backlog.cpp chores.cpp delivery.cpp fan_out.cpp pull.cpp session_store.cpp sessions.cpp
             shares.cpp stored_filters.cpp subscription_index.cpp timers.cpp
             COLD migration.cpp reports.cpp version_1/delivery.cpp version_1/retained.cpp version_1/sessions.cpp
             version_1/spool.cpp version_1/store.cpp USES weir_machines)
