weir_library(weir_real address.cpp descriptors.cpp directory.cpp disk.cpp loop.cpp network.cpp
             threads.cpp USES weir_base Threads::Threads)

# What an application links: the client, on the real network.
weir_library(weir_connect connect.cpp USES weir_real weir_client)
