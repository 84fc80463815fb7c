# Each layer uses only those above it. The client library is the first four.
weir_library(weir_base base/errors.cpp base/frame.cpp base/trace.cpp
             USES fmt::fmt tl::expected cereal::cereal PkgConfig::isal PkgConfig::xxhash)
weir_library(weir_wire wire/connection.cpp wire/dialer.cpp USES weir_base)
weir_library(weir_routing routing/cluster.cpp routing/filter_index.cpp routing/link.cpp
             routing/outbox.cpp routing/sender.cpp routing/topics.cpp USES weir_wire)
weir_library(weir_client client/admin.cpp client/client.cpp client/operations.cpp client/reader.cpp
             client/session.cpp client/status.cpp USES weir_routing)
weir_library(weir_storage storage/file_set.cpp storage/formats.cpp storage/log_file.cpp
             storage/recovery.cpp storage/replica_store.cpp storage/volume.cpp storage/wal.cpp
             USES weir_base)
weir_library(weir_consensus consensus/group.cpp consensus/group_messages.cpp
             USES weir_storage raft::raft)
weir_library(weir_partition partition/donor.cpp partition/image_fetch.cpp partition/leadership.cpp
             partition/learner.cpp partition/receipts.cpp partition/replica.cpp
             partition/replica_catch_up.cpp partition/shell.cpp USES weir_consensus weir_routing)
weir_library(weir_machines machines/catalog/catalog.cpp machines/catalog/machine.cpp
             machines/catalog/streams.cpp machines/stream/segments.cpp machines/stream/stream.cpp
             USES weir_partition)
weir_library(weir_broker broker/broker.cpp broker/catalog_view.cpp broker/config.cpp
             broker/controller.cpp broker/data_directory.cpp broker/node.cpp broker/peers.cpp
             broker/replicas.cpp broker/sessions.cpp USES weir_machines)
add_subdirectory(machines/state)
