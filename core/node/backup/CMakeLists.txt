weir_library(weir_backup backup.cpp cut.cpp restore.cpp source.cpp target.cpp USES weir_node)
weir_optimise_lightly(weir_backup)
