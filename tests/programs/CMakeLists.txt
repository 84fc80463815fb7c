weir_test(programs_test bad_reducers.cpp capacity_test.cpp codec_test.cpp machine_test.cpp
          on_disk_test.cpp stock_test.cpp upgrade_test.cpp USES weir_state weir_programs weir_sim_world)
weir_test(states_test catalog_cost_test.cpp cluster_test.cpp
          USES weir_node weir_client weir_programs weir_sim_world)
weir_test(restore_test restore_test.cpp USES weir_backup weir_client weir_programs weir_sim_world)

add_test(NAME Reducer.CompileErrorsSayWhatIsMissing
         COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER}
                 "-DINCLUDES=$<TARGET_PROPERTY:weir_base,INCLUDE_DIRECTORIES>"
                 -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/bad_reducers.cpp
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_errors.cmake)
