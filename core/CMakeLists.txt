# Each layer uses only those above it. The client library is the first four.
weir_library(weir_base base/errors.cpp base/frame.cpp base/secrets.cpp base/stretcher.cpp base/trace.cpp
             base/units.cpp
             USES fmt::fmt tl::expected cereal::cereal PkgConfig::weir_isal PkgConfig::weir_xxhash
             OpenSSL::Crypto $<BUILD_INTERFACE:utfcpp::utfcpp>)
weir_library(weir_wire wire/connection.cpp wire/dialer.cpp wire/handshake.cpp USES weir_base)
weir_library(weir_routing routing/cluster.cpp routing/feeder.cpp routing/filter_index.cpp routing/link.cpp
             routing/outbox.cpp routing/sender.cpp routing/topics.cpp
             routing/type_filter.cpp USES weir_wire PkgConfig::weir_re2)
weir_library(weir_client client/admin.cpp client/admin_access.cpp client/client.cpp client/consumer_handles.cpp
             client/consumer_link.cpp client/consumers.cpp client/operations.cpp client/reader.cpp
             client/session.cpp client/states.cpp client/status.cpp client/subscribers.cpp
             client/tracker.cpp client/tracker_handle.cpp client/worker.cpp USES weir_routing)
add_subdirectory(client/tracking)
weir_library(weir_storage storage/file_set.cpp storage/formats.cpp storage/log_chain.cpp
             storage/log_file.cpp storage/log_file_v1.cpp
             storage/recovery.cpp storage/replica_store.cpp storage/volume.cpp storage/wal.cpp
             USES weir_base $<BUILD_INTERFACE:Boost::headers>)
weir_library(weir_consensus consensus/group.cpp consensus/group_lulls.cpp consensus/group_messages.cpp
             USES weir_storage raft::raft)
weir_library(weir_partition partition/agreement.cpp partition/attendance.cpp partition/backup_source.cpp
             partition/donor.cpp partition/effects.cpp
             partition/image_fetch.cpp partition/leadership.cpp
             partition/learner.cpp partition/mender.cpp partition/receipts.cpp partition/replica.cpp
             partition/replica_agreement.cpp partition/replica_catch_up.cpp
             partition/replica_leading.cpp partition/shell.cpp USES weir_consensus weir_routing)
add_subdirectory(machines/state)
weir_library(weir_machines machines/catalog/accounts.cpp machines/catalog/catalog.cpp
             machines/catalog/destinations.cpp machines/catalog/keyring.cpp machines/catalog/machine.cpp
             machines/catalog/nodes.cpp machines/catalog/options.cpp machines/catalog/placement.cpp
             machines/catalog/programs.cpp machines/queue/ledger.cpp machines/queue/queue.cpp
             machines/stream/consumers.cpp machines/stream/scan.cpp
             machines/stream/message_log.cpp machines/stream/segments.cpp machines/stream/store.cpp
             machines/stream/stream.cpp USES weir_state)
add_subdirectory(machines/groups)
add_subdirectory(machines/hub)
weir_library(weir_broker broker/access.cpp broker/broker.cpp broker/broker_readings.cpp
             broker/broker_requests.cpp broker/budget.cpp broker/departure.cpp
             broker/catalog_view.cpp broker/config.cpp broker/controller.cpp
             broker/data_directory.cpp broker/dead_letters.cpp broker/interests.cpp broker/node.cpp
             broker/peers.cpp broker/planner.cpp broker/replicas.cpp broker/rescue.cpp
             broker/gate.cpp broker/key_store.cpp broker/reception.cpp broker/trust.cpp
             broker/sessions.cpp broker/subscriptions.cpp broker/verify.cpp
             broker/latest_bindings.cpp broker/salvage.cpp broker/witness.cpp
             broker/catalog_replay.cpp USES weir_groups weir_hub)
add_subdirectory(broker/backup)
add_subdirectory(frontends)

# These two use Boost's flat_map, whose assertions would call the operating system.
target_compile_definitions(weir_storage PRIVATE BOOST_DISABLE_ASSERTS)
target_compile_definitions(weir_broker PRIVATE BOOST_DISABLE_ASSERTS)
