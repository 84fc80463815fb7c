weir_test(core_test access_test.cpp archive_test.cpp client_test.cpp consensus_test.cpp filter_index_test.cpp
          quiescence_test.cpp placement_test.cpp outbox_test.cpp queue_test.cpp retention_test.cpp routing_test.cpp
          ids_test.cpp shell_test.cpp sideload_test.cpp storage_test.cpp table_test.cpp
          restart_size_test.cpp starved_nodes_test.cpp stragglers_test.cpp
          catalog_view_test.cpp consumers_test.cpp groups_test.cpp
          cron_test.cpp json_test.cpp passwords_test.cpp session_limits_test.cpp
          USES weir_node weir_client weir_sim_world weir_tracking rapidcheck)
