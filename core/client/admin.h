#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/client/operations.h"
#include "core/routing/outbox.h"
#include "core/wire/admin.h"
#include "weir/client.h"

namespace weir::client {

/// Reads and changes the catalog. Each method is that of `weir::Client`, with a callback.
class Admin {
 public:
  Admin(Environment environment, routing::Cluster& cluster, Operations& operations,
        Duration timeout);

  void create_stream(const StreamOptions& options, Completion<StreamInfo> done);
  void delete_stream(const std::string& name, Completion<void> done);
  void stream(const std::string& name, Completion<StreamInfo> done);
  void streams(Completion<std::vector<StreamInfo>> done);
  void begin_handoff(const std::string& stream, std::uint32_t partition,
                     const std::vector<NodeId>& to, Completion<HandoffTicket> done);
  void await_handoff(const HandoffTicket& ticket, Completion<PartitionInfo> done);
  void abort_handoff(const std::string& stream, std::uint32_t partition, Completion<void> done);

  void on_map() { outbox_.wake(); }
  void abandon(const Error& why) { outbox_.abandon(why); }

 private:
  /// Makes the change, then gives the reachable nodes a while to learn of it.
  void change(const wire::AdminCommand& command, Completion<CatalogVersion> done);
  void spread(CatalogVersion version, MonotonicTime deadline, Callback done);
  void await_node(Operation& operation, const std::string& address, CatalogVersion version,
                  const Callback& done);
  void watch_handoff(Operation& operation, const HandoffTicket& ticket,
                     const Completion<PartitionInfo>& finish);
  [[nodiscard]] wire::StreamName name_of(const std::string& stream) const;

  Environment environment_;
  routing::Cluster& cluster_;
  Operations& operations_;
  Duration timeout_;
  routing::Outbox outbox_;
};

PartitionInfo info_of(const wire::PartitionMap& partition, std::uint32_t index);

}  // namespace weir::client
