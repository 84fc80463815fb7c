weir_test(http_test access_test.cpp messages_test.cpp rig.cpp transport_test.cpp work_test.cpp
          USES weir_api weir_sim_http weir_sim_world nlohmann_json::nlohmann_json)
