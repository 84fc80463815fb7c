weir_test(conformance_test disk_test.cpp linux_test.cpp loop_test.cpp network_test.cpp
          open_files_test.cpp tls_test.cpp
          USES weir_processes weir_real weir_sim_world weir_tls)
