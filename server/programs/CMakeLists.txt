weir_library(weir_programs balances.cpp json_request.cpp kv.cpp USES weir_base)
target_link_libraries(weir_programs PRIVATE nlohmann_json::nlohmann_json)
