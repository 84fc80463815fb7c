#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/frontends/agent.h"
#include "core/frontends/kafka/coordinator.h"
#include "core/frontends/kafka/group_lags.h"
#include "core/frontends/kafka/high_watermarks.h"
#include "core/frontends/kafka/messages/common.h"
#include "core/frontends/kafka/produce_path.h"
#include "core/frontends/kafka/server_context.h"

namespace weir::kafka {

/// Whether Kafka allows `name` for a topic. Streams with other names are hidden from Kafka clients.
bool is_topic_name(std::string_view name);
/// The Weir topic of the messages that are produced to the stream `name`.
std::string topic_of(std::string name);
/// Of HOST:PORT, without brackets.
std::string host_in(std::string_view address);

/// What the Kafka connections of one namespace share on this node.
class NamespaceContext {
 public:
  /// `on_map` is called whenever the agent gets a newer map.
  NamespaceContext(ServerContext& server_context, const std::string& name, const Callback& on_map);

  /// Whether the agent's map is as new as the node's catalog. If not, requests a newer map.
  bool catch_up();

  // The methods below require that `catch_up` has returned true.

  [[nodiscard]] const wire::ClusterMap& map() const { return agent.cluster.map(); }
  /// Finds the stream, and checks that it has this partition. Every stream has partition 0.
  [[nodiscard]] Checked<const wire::DestinationMap*> find(const std::string& name,
                                                          std::int32_t partition = 0) const;
  [[nodiscard]] TopicId id_of(const wire::DestinationMap& stream) const {
    return {agent.cluster.id().value, stream.created.value};
  }
  /// Null if no topic has the id.
  [[nodiscard]] const std::string* name_of(TopicId id);
  /// Whether this node reaches too few of the catalog's members. It cannot tell whether those are
  /// down, so its clients are still told of them all.
  [[nodiscard]] bool is_cut_off() const;
  /// Clients ask every node for its groups and join the lists, so only the lowest-numbered one that
  /// is up has any.
  [[nodiscard]] bool lists_groups() const;
  /// The node that clients are sent to. Any replica's node can serve them, but the leader saves a
  /// hop.
  [[nodiscard]] NodeId leader_of(const wire::PartitionMap& partition) const;

  frontends::Agent agent;
  HighWatermarks high_watermarks;
  ProducePath produce_path;
  Coordinator coordinator;
  GroupLags group_lags;

 private:
  ServerContext& server_context_;
  bool asking_ = false;
  /// The topics' names by the versions that made them, as of the bindings `named_`.
  std::map<CatalogVersion, std::string> names_;
  CatalogVersion named_;
};

}  // namespace weir::kafka
