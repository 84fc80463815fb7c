# A real application links only this one.
weir_library(weir_trace_file trace_file.cpp USES weir_base)
target_link_libraries(weir_trace_file PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

weir_library(weir_reports canvas.cpp chance.cpp chart.cpp flow.cpp handoff.cpp pictures.cpp render.cpp
             sequence.cpp topology.cpp trail.cpp junit.cpp markup.cpp page.cpp timeline.cpp
             USES weir_trace_file)
weir_optimise_lightly(weir_reports weir_trace_file)
