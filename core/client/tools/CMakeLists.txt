weir_library(weir_tools failures.cpp json.cpp names.cpp places.cpp redrive.cpp reports.cpp
             requests.cpp saga.cpp
             USES weir_tracking $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
weir_optimise_lightly(weir_tools)
