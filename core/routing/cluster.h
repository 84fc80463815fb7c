#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/routing/link.h"
#include "core/routing/retry.h"

namespace weir::routing {

/// Whether a try that got this answer may succeed if it is made again.
bool worth_retrying(const wire::ResponseBody& response);
/// Says why a try that got this answer did not succeed.
Error failure_of(const wire::ResponseBody& response);

/// The map that a caller waits for. By default, any map that a node has just confirmed.
struct MapWanted {
  CatalogVersion at_least{};
  /// The node that confirms the map must be in touch with the catalog.
  bool fresh = false;
  /// Optional: from the confirmed map on, the wait lasts until this holds for the client's map.
  std::function<bool()> holds{};
  /// The reason to give for a timeout while `holds` is false.
  std::string pending{};
};

/// A client's view of a cluster: its map of one namespace, who leads what, and links to the nodes.
class Cluster {
 public:
  /// `on_map` is called whenever a newer map has been adopted.
  Cluster(Environment environment, std::vector<std::string> servers, std::string namespace_name,
          std::optional<wire::Login> login, Callback on_map);

  /// From the next map on, nothing is routed to the session store. For a front end that relays
  /// messages to the session store by itself.
  void bypass_session_store() { bypass_session_store_ = true; }

  /// The map's version is zero until a node has answered. References into the map last until the
  /// next one is adopted.
  [[nodiscard]] const wire::ClusterMap& map() const { return map_; }
  [[nodiscard]] ClusterId id() const { return id_; }
  /// An empty name given to the constructor becomes the user's home with the first map.
  [[nodiscard]] const std::string& namespace_name() const { return namespace_name_; }
  [[nodiscard]] const wire::PartitionMap* find(PartitionId partition) const;
  [[nodiscard]] const wire::DestinationMap* find(std::optional<wire::DestinationKind> kind,
                                                 std::string_view name) const;
  [[nodiscard]] const std::string& address_of(NodeId node) const;
  /// The node that gets the requests which any node can serve.
  [[nodiscard]] const std::string& home() const { return addresses_[home_ % addresses_.size()]; }
  /// Turns to another node, if this one is still the home.
  void leave_home(const std::string& address);

  /// One try at the partition's likeliest leader. The answer corrects the guess and the map.
  void call(const wire::PartitionMap& partition, wire::RequestBody&& request,
            Link::Handler handler);
  /// A request that another node could serve should be brief, or a silent node may use up its time.
  void call(const std::string& address, wire::RequestBody&& request, Link::Handler handler,
            Link::Patience patience = Link::Patience::full);

  /// How many connections to this address have ended. The address must have been called.
  [[nodiscard]] std::uint64_t losses(const std::string& address) const {
    return links_.at(address)->losses();
  }
  /// The welcome of the node at such an address, while it is connected.
  [[nodiscard]] Result<wire::Welcome> welcome_of(const std::string& address) const {
    return links_.at(address)->welcome();
  }

  /// One try at bringing the map up to date, from this node. The node waits a while for `at_least`.
  void fetch_map(const std::string& address, CatalogVersion at_least,
                 Completion<wire::MapReply> done, Link::Patience patience = Link::Patience::full);
  /// The same from any node, another one after each failure. With `fresh`, a node that is cut off
  /// from the catalog counts as a failure.
  void fetch_map(CatalogVersion at_least, bool fresh, Completion<void> done);

  /// Tries until the map is as wanted. Fails only if the user is denied the first map asked for.
  /// The deadline is the caller's, who ends the wait by cancelling or destroying `retry`.
  void await_map(Retry& retry, const MapWanted& wanted, const Completion<void>& done);

 private:
  void follow_map(Retry& retry, const MapWanted& wanted, const Completion<void>& done);
  Result<wire::MapReply> accept(const std::string& address, wire::ResponseBody& response);
  void adopt(wire::ClusterMap map);
  void learn(PartitionId partition, NodeId asked, const wire::ResponseBody& response);
  void refresh_from(const std::string& address);

  Environment environment_;
  std::string namespace_name_;
  std::optional<wire::Login> login_;
  Callback on_map_;
  std::vector<std::string> servers_;
  /// The given servers, then the map's nodes.
  std::vector<std::string> addresses_;
  bool bypass_session_store_ = false;
  std::size_t home_ = 0;
  std::size_t next_refresh_ = 0;
  std::set<std::string> refreshing_;
  ClusterId id_;
  wire::ClusterMap map_;
  std::map<PartitionId, const wire::PartitionMap*> partitions_;
  std::map<PartitionId, NodeId> leaders_;
  std::map<std::string, std::unique_ptr<Link>> links_;
};

}  // namespace weir::routing
