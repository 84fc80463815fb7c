weir_library(weir_groups group.cpp groups.cpp USES weir_partition)
weir_optimise_lightly(weir_groups)
