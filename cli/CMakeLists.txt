add_subdirectory(traffic)

weir_parser(weir_command_line command_line.cpp commands/cluster/parse.cpp
  commands/queues/parse.cpp commands/states/parse.cpp commands/streams/parse.cpp
  commands/topics/parse.cpp commands/mqtt/parse.cpp commands/timers/parse.cpp
  commands/applications/parse.cpp
  USES weir_tools weir_zones weir_console weir_real weir_tls Boost::headers)

add_executable(weir commands/cluster/admin.cpp commands/cluster/backup.cpp
  commands/cluster/bench.cpp commands/topics/changes.cpp commands/streams/consumers.cpp
  commands/queues/job.cpp output/json.cpp main.cpp commands/cluster/nodes.cpp output/outlet.cpp
  commands/topics/publish.cpp commands/queues/queues.cpp commands/streams/read.cpp
  commands/streams/read_consumer.cpp commands/cluster/salvage.cpp commands/states/states.cpp
  commands/streams/streams.cpp commands/topics/subscribe.cpp commands/queues/take.cpp
  output/cells.cpp output/text.cpp commands/cluster/users.cpp commands/cluster/user_file.cpp
  commands/cluster/verify.cpp commands/mqtt/mqtt.cpp
  commands/timers/timers.cpp commands/applications/errors.cpp
  commands/applications/request.cpp commands/applications/saga.cpp)
target_link_libraries(weir PRIVATE weir_backup weir_command_line weir_connect weir_interruption weir_programs
                                   weir_serve weir_tracking weir_traffic Boost::headers nlohmann_json::nlohmann_json)
