weir_library(weir_schedule cron.cpp schedule.cpp USES weir_machines)
