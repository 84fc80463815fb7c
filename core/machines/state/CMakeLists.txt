weir_library(weir_state load.cpp machine.cpp upgrade.cpp USES weir_partition)
