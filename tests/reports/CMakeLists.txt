weir_test(reports_test pictures_test.cpp trace_file_test.cpp
          USES weir_processes weir_scenarios weir_sim)
