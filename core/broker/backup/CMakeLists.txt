weir_library(weir_backup backup.cpp restore.cpp source.cpp target.cpp USES weir_broker)
