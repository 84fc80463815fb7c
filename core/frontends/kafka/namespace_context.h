#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/frontends/agent.h"
#include "core/frontends/kafka/coordinator.h"
#include "core/frontends/kafka/high_watermarks.h"
#include "core/frontends/kafka/produce_path.h"
#include "core/frontends/kafka/server_context.h"

namespace weir::kafka {

/// Whether Kafka allows it for a topic. Streams of other names are not shown.
bool is_topic_name(std::string_view name);
/// The topic of the messages that are produced to this stream.
std::string topic_of(std::string name);

/// A server's part in one namespace.
class NamespaceContext {
 public:
  /// `on_map` is called whenever it has a newer map.
  NamespaceContext(ServerContext& server_context, const std::string& name, const Callback& on_map);

  /// Whether its map is as new as the node's catalog. If not, it asks for that.
  bool catch_up();

  // The rest is for once it has.

  [[nodiscard]] const wire::ClusterMap& map() const { return agent.cluster.map(); }
  [[nodiscard]] Checked<const wire::DestinationMap*> find(const std::string& name) const;
  /// The same, and it has this partition.
  [[nodiscard]] Checked<const wire::DestinationMap*> find(const std::string& name,
                                                          std::int32_t partition) const;
  /// The node that clients are sent to. Any can serve them, but the leader does with no more hops.
  [[nodiscard]] NodeId leader_of(const wire::PartitionMap& partition) const;
  /// Whether this node has no replica, and sends the partition's clients to one that has.
  [[nodiscard]] bool redirects(const wire::PartitionMap& partition) const;

  frontends::Agent agent;
  HighWatermarks high_watermarks;
  ProducePath produce_path;
  Coordinator coordinator;

 private:
  ServerContext& server_context_;
  bool asking_ = false;
};

}  // namespace weir::kafka
