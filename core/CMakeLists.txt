# From version 1.1 on, tl::expected asserts that a value is there before it gives it. Its default,
# C's assert, would call the operating system. Programs that use the public headers keep that one.
add_compile_definitions(TL_ASSERT=WEIR_ASSERT)
add_compile_options("SHELL:-include core/base/assert.h")

# Each layer uses only those listed before it. The client library is the first four.
weir_library(weir_base base/base64.cpp base/errors.cpp base/frame.cpp base/secrets.cpp base/stretcher.cpp base/trace.cpp
             base/units.cpp COLD base/json.cpp base/times.cpp
             USES fmt::fmt tl::expected PkgConfig::weir_isal PkgConfig::weir_xxhash
             OpenSSL::Crypto $<BUILD_INTERFACE:utfcpp::utfcpp>
             $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_include_directories(weir_base_cold PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
weir_library(weir_wire wire/connection.cpp wire/dialer.cpp wire/handshake.cpp USES weir_base)
weir_library(weir_routing routing/cluster.cpp routing/live_fanout.cpp routing/filter_index.cpp routing/link.cpp
             routing/layout.cpp routing/outcomes.cpp routing/producer.cpp routing/sender.cpp
             routing/sender_look_back.cpp routing/topics.cpp
             routing/type_filter.cpp USES weir_wire PkgConfig::weir_re2)
weir_library(weir_client
  client/consumer_link.cpp client/operations.cpp client/reader.cpp client/states.cpp
  client/subscribers.cpp client/timers.cpp client/tracker.cpp client/partition_worker.cpp client/worker.cpp
  COLD client/admin.cpp client/admin_access.cpp client/client.cpp client/consumer_handles.cpp
  client/consumers.cpp client/mqtt_admin.cpp client/session.cpp client/state_keys.cpp client/status.cpp
  client/tracker_handle.cpp
  USES weir_routing)
add_subdirectory(client/tracking)
add_subdirectory(client/tools)
weir_library(weir_storage storage/file_set.cpp storage/formats.cpp storage/hollow_entries.cpp
             storage/log_chain.cpp storage/sideloader.cpp
             storage/log_file.cpp storage/log_file_v1.cpp
             storage/recovery.cpp storage/replica_store.cpp storage/spill.cpp storage/volume.cpp storage/wal.cpp
             storage/table/cache.cpp storage/table/file.cpp storage/table/files.cpp storage/table/memtable.cpp
             storage/table/merge.cpp storage/table/reader.cpp storage/table/scan.cpp storage/table/table.cpp
             storage/table/mend.cpp
             USES weir_base $<BUILD_INTERFACE:Boost::headers>)
weir_library(weir_consensus consensus/group.cpp consensus/group_quiescence.cpp consensus/group_messages.cpp
             USES weir_storage raft::raft)
weir_library(weir_partition partition/agreement.cpp partition/liveness.cpp
  partition/transfer/backup_source.cpp partition/transfer/snapshot_source.cpp partition/effects.cpp
  partition/transfer/snapshot_fetch.cpp partition/leadership.cpp partition/transfer/learner.cpp
  partition/transfer/scrubber.cpp partition/receipts.cpp partition/replica.cpp
  partition/replica_agreement.cpp partition/replica_catch_up.cpp partition/replica_leading.cpp
  partition/shell.cpp partition/ids.cpp partition/replica_apply.cpp partition/replica_sideload.cpp
  partition/outbox.cpp partition/sequences.cpp partition/version_1.cpp
  USES weir_consensus weir_routing)
add_subdirectory(machines/state)
weir_library(weir_machines
  machines/queue/dead_letters.cpp machines/queue/ledger.cpp machines/queue/queue.cpp machines/queue/stragglers.cpp
  machines/queue/keys.cpp machines/stream/consumers.cpp machines/stream/kept_results.cpp
  machines/stream/mend.cpp machines/stream/message_log.cpp machines/stream/scan.cpp machines/stream/segments.cpp
  machines/stream/store.cpp machines/stream/stream.cpp
  COLD machines/catalog/accounts.cpp machines/catalog/catalog.cpp machines/catalog/destinations.cpp
  machines/catalog/delta.cpp
  machines/catalog/keyring.cpp machines/catalog/machine.cpp machines/catalog/nodes.cpp
  machines/catalog/options.cpp machines/catalog/placement.cpp machines/catalog/programs.cpp
  USES weir_state)
add_subdirectory(machines/groups)
add_subdirectory(machines/schedule)
add_subdirectory(machines/session_store)
weir_library(weir_node
  node/broker.cpp node/broker_requests.cpp node/clients/budget.cpp node/clients/sessions.cpp
  node/cluster/latest_bindings.cpp node/cluster/peers.cpp node/cluster/witness.cpp
  node/live/subscriptions.cpp node/replicas.cpp node/shipper.cpp
  COLD node/broker_readings.cpp node/clients/access.cpp node/clients/authenticator.cpp
  node/cluster/catalog_view.cpp node/cluster/controller.cpp node/cluster/gate.cpp
  node/cluster/key_store.cpp node/cluster/planner.cpp node/cluster/trust.cpp node/config.cpp
  node/disk/catalog_files.cpp node/disk/catalog_replay.cpp node/disk/data_directory.cpp
  node/disk/segment_salvage.cpp node/disk/table_salvage.cpp
  node/disk/rescue.cpp node/disk/salvage.cpp node/disk/verify.cpp node/kinds.cpp
  node/live/interests.cpp node/memory.cpp node/node.cpp node/shutdown.cpp
  USES weir_groups weir_schedule weir_session_store)
add_subdirectory(node/backup)
add_subdirectory(frontends)

# These two use Boost's flat_map, whose assertions would call the operating system.
target_compile_definitions(weir_storage PRIVATE BOOST_DISABLE_ASSERTS)
target_compile_definitions(weir_node PRIVATE BOOST_DISABLE_ASSERTS)
