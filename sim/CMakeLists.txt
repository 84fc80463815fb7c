weir_library(weir_sim_world
  world/disk.cpp world/drive.cpp world/endpoint.cpp world/fabric.cpp world/fiber.cpp
  world/process.cpp world/scheduler.cpp world/tasks.cpp world/world.cpp
  USES weir_base Boost::context)
