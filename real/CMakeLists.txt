weir_library(weir_real address.cpp descriptors.cpp directory.cpp disk.cpp loop.cpp
             network.cpp resolver.cpp threads.cpp USES weir_fiber Threads::Threads)
weir_library(weir_zones zones.cpp USES weir_base cctz::cctz)
weir_library(weir_tls credentials.cpp tls.cpp tls_session.cpp USES weir_base OpenSSL::SSL)

# What an application links: the client, on the real network.
weir_library(weir_connect connect.cpp USES weir_real weir_tls weir_client weir_zones)

weir_library(weir_interruption interruption.cpp USES weir_real)
# The `main` of a program on the interfaces of weir/io.h, and of an application with handlers.
weir_parser(weir_own_process process.cpp USES weir_real)
weir_library(weir_run run.cpp
             USES weir_connect weir_interruption weir_own_process weir_trace_file weir_tracking)
