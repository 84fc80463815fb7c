weir_library(weir_tracking application.cpp assignment.cpp crew.cpp invocation.cpp responses.cpp runtime.cpp
             handling.cpp settler.cpp tracker_loop.cpp USES weir_client)
