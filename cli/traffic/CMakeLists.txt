weir_library(weir_traffic traffic.cpp USES weir_client weir_real)
