weir_library(weir_fiber fiber.cpp USES weir_base Boost::context)
