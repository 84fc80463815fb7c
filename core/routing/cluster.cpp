#include "core/routing/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/routing/topics.h"

namespace weir::routing {
namespace {

constexpr Duration kMapWait = std::chrono::seconds(1);

template <class T>
bool contains(const std::vector<T>& values, const T& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

/// Whether the client can route by the map without further checks.
bool well_formed(const wire::ClusterMap& map) {
  const auto placed = [&map](const wire::PartitionMap& partition) {
    return !partition.members.empty() && std::ranges::all_of(partition.members, [&map](NodeId id) {
      return std::ranges::find(map.nodes, id, &wire::NodeMap::id) != map.nodes.end();
    });
  };
  return map.bindings != CatalogVersion() && placed(map.catalog) &&
         std::ranges::all_of(map.destinations, [&](const wire::DestinationMap& destination) {
           return !destination.partitions.empty() &&
                  (destination.kind != wire::DestinationKind::state || destination.program) &&
                  std::ranges::all_of(destination.partitions, placed) &&
                  std::ranges::all_of(destination.options.bindings, [](const std::string& filter) {
                    return check_filter(filter).has_value();
                  });
         });
}

}  // namespace

bool worth_retrying(const wire::ResponseBody& response) {
  if (const auto* error = std::get_if<Error>(&response)) {
    return error->code == ErrorCode::unavailable || error->code == ErrorCode::overloaded ||
           error->code == ErrorCode::unknown_outcome;
  }
  return std::holds_alternative<wire::Moved>(response) ||
         std::holds_alternative<wire::NotLeader>(response) ||
         std::holds_alternative<wire::StaleBindings>(response) ||
         std::holds_alternative<wire::FanoutNeeded>(response) ||
         std::holds_alternative<wire::Gap>(response);
}

Error failure_of(const wire::ResponseBody& response) {
  const auto unavailable = [](const char* why) { return Error{ErrorCode::unavailable, why}; };
  return std::visit(
      Overloaded{
          [](const Error& error) {
            return Error{
                error.code == ErrorCode::unknown_outcome ? ErrorCode::unavailable : error.code,
                error.message};
          },
          [&](const wire::Moved&) { return unavailable("the partition is moving"); },
          [&](const wire::NotLeader&) {
            return unavailable("the partition has no leader; most of its replicas must be up");
          },
          [&](const wire::StaleBindings&) { return unavailable("the bindings have changed"); },
          [&](const wire::FanoutNeeded&) {
            return unavailable("the subscribers have not been fed");
          },
          [&](const wire::Gap&) { return unavailable("an earlier request has not arrived"); },
          [](const wire::Expired&) {
            return Error{ErrorCode::expired, "the first try is older than the receipt window"};
          },
          [](const auto&) {
            return Error{ErrorCode::protocol, "the node's answer does not fit the request"};
          }},
      response);
}

Cluster::Cluster(Environment environment, std::vector<std::string> servers,
                 std::string namespace_name, std::optional<wire::Login> login, Callback on_map)
    : environment_(environment),
      namespace_name_(std::move(namespace_name)),
      login_(std::move(login)),
      on_map_(std::move(on_map)),
      servers_(std::move(servers)),
      addresses_(servers_) {}

const wire::PartitionMap* Cluster::find(PartitionId partition) const {
  const auto found = partitions_.find(partition);
  return found == partitions_.end() ? nullptr : found->second;
}

const wire::DestinationMap* Cluster::find(std::optional<wire::DestinationKind> kind,
                                          std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      map_.destinations, name, {},
      [](const wire::DestinationMap& each) { return std::string_view(each.options.name); });
  if (found == map_.destinations.end() || found->options.name != name) return nullptr;
  return !kind || found->kind == kind ? &*found : nullptr;
}

const std::string& Cluster::address_of(NodeId node) const {
  const auto found = std::ranges::find(map_.nodes, node, &wire::NodeMap::id);
  return found == map_.nodes.end() ? addresses_.front() : found->address;
}

void Cluster::call(const std::string& address, wire::RequestBody&& request, Link::Handler handler,
                   Link::Patience patience) {
  std::unique_ptr<Link>& link = links_[address];
  if (!link) link = std::make_unique<Link>(environment_, address, login_);
  link->call(std::move(request), std::move(handler), patience);
}

void Cluster::call(const wire::PartitionMap& partition, wire::RequestBody&& request,
                   Link::Handler handler) {
  // Only a well-formed map is adopted.
  WEIR_ASSERT(!partition.members.empty());
  NodeId& leader = leaders_[partition.route.partition];
  if (!contains(partition.members, leader)) leader = partition.members.front();
  call(
      address_of(leader), std::move(request),
      [this, id = partition.route.partition, asked = leader,
       handler = std::move(handler)](wire::ResponseBody& response) {
        if (worth_retrying(response)) learn(id, asked, response);
        handler(response);
      },
      Link::Patience::brief);
}

void Cluster::learn(PartitionId partition, NodeId asked, const wire::ResponseBody& response) {
  const auto* error = std::get_if<Error>(&response);
  if (std::holds_alternative<wire::Gap>(response) ||
      std::holds_alternative<wire::FanoutNeeded>(response)) {
    return;
  }
  if (error != nullptr && error->code == ErrorCode::overloaded) return;
  // A change of leader needs no new map. But if the node that was asked is named as the leader,
  // another one has taken its address.
  const auto* redirect = std::get_if<wire::NotLeader>(&response);
  if (redirect == nullptr || redirect->leader == asked) {
    // After an error the node may be gone for good, so the map is fetched from another one.
    refresh_from(error != nullptr ? addresses_[next_refresh_++ % addresses_.size()]
                                  : address_of(asked));
  }
  if (std::holds_alternative<wire::StaleBindings>(response)) return;

  const wire::PartitionMap* known = find(partition);
  if (known == nullptr || leaders_[partition] != asked) return;
  const std::vector<NodeId>& members = known->members;
  if (redirect != nullptr && contains(members, redirect->leader)) {
    leaders_[partition] = redirect->leader;
  } else {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(members, asked) - members.begin());
    leaders_[partition] = members[(place + 1) % members.size()];
  }
}

void Cluster::refresh_from(const std::string& address) {
  if (!refreshing_.insert(address).second) return;
  fetch_map(address, CatalogVersion(),
            [this, address](const Result<wire::MapReply>&) { refreshing_.erase(address); });
}

void Cluster::fetch_map(const std::string& address, CatalogVersion at_least,
                        Completion<wire::MapReply> done, Link::Patience patience) {
  call(
      address, wire::GetMap{namespace_name_, map_.version, at_least, kMapWait},
      [this, address, done = std::move(done)](wire::ResponseBody& response) {
        done(accept(address, response));
      },
      patience);
}

void Cluster::leave_home(const std::string& address) {
  if (address == home()) ++home_;
}

void Cluster::fetch_map(CatalogVersion at_least, bool fresh, Completion<void> done) {
  const std::string address = home();
  fetch_map(
      address, at_least,
      [this, address, at_least, fresh,
       done = std::move(done)](const Result<wire::MapReply>& reply) {
        if (reply && map_.version >= at_least && (reply->fresh || !fresh)) return done({});
        leave_home(address);
        if (!reply) return done(fail(reply.error()));
        done(fail(ErrorCode::unavailable,
                  fmt::format("{} has no news of the catalog; most nodes must be up", address)));
      },
      Link::Patience::brief);
}

void Cluster::await_map(Retry& retry, const MapWanted& wanted, const Completion<void>& done) {
  fetch_map(wanted.at_least, wanted.fresh, retry.guard([=, this, &retry](const Result<void>& got) {
    if (got) return follow_map(retry, wanted, done);
    if (got.error().code == ErrorCode::denied) return done(got);
    retry.back_off(got.error(), [=, this, &retry] { await_map(retry, wanted, done); });
  }));
}

void Cluster::follow_map(Retry& retry, const MapWanted& wanted, const Completion<void>& done) {
  if (!wanted.holds || wanted.holds()) return done({});
  retry.note({ErrorCode::unavailable, wanted.pending});
  const Callback again = [=, this, &retry] { follow_map(retry, wanted, done); };
  fetch_map(map_.version + 1, /*fresh=*/false,
            retry.guard([again, &retry](const Result<void>& got) {
              got ? again() : retry.back_off(again);
            }));
}

Result<wire::MapReply> Cluster::accept(const std::string& address, wire::ResponseBody& response) {
  auto* reply = std::get_if<wire::MapReply>(&response);
  if (reply == nullptr) return fail(failure_of(response));
  if (id_ != ClusterId() && reply->cluster != id_) {
    return fail(ErrorCode::unavailable, fmt::format("{} belongs to another cluster", address));
  }
  if (reply->map && reply->map->version > map_.version) {
    if (!well_formed(*reply->map)) {
      return fail(ErrorCode::protocol, fmt::format("{} sent a malformed map", address));
    }
    id_ = reply->cluster;
    adopt(std::move(*reply->map));
  }
  return wire::MapReply{reply->cluster, reply->version, reply->fresh, std::nullopt};
}

void Cluster::adopt(wire::ClusterMap map) {
  // A client's map never goes back, whichever node answers.
  WEIR_ASSERT(map.version > map_.version);
  map_ = std::move(map);
  namespace_name_ = map_.namespace_name;
  partitions_ = {{kCatalogPartition, &map_.catalog}};
  for (wire::DestinationMap& destination : map_.destinations) {
    if (bypass_session_store_ && destination.kind == wire::DestinationKind::session_store)
      destination.options.bindings.clear();
    for (const wire::PartitionMap& each : destination.partitions) {
      partitions_[each.route.partition] = &each;
    }
  }
  std::erase_if(leaders_, [this](const auto& entry) { return !partitions_.contains(entry.first); });
  addresses_ = servers_;
  for (const wire::NodeMap& node : map_.nodes) {
    if (!node.address.empty() && !contains(addresses_, node.address))
      addresses_.push_back(node.address);
  }
  on_map_();
}

}  // namespace weir::routing
