#include "core/broker/catalog_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::broker {
namespace {

constexpr std::size_t kMaxWaitingMapRequests = 16'384;

}  // namespace

CatalogView::CatalogView(Clock& clock, const NodeConfig& config, trace::Tracer tracer,
                         storage::Volume& volume, Peers& peers, Identity identity,
                         std::function<void(const catalog::Catalog&)> stored)
    : clock_(clock),
      config_(config),
      tracer_(tracer),
      volume_(volume),
      peers_(peers),
      identity_(std::move(identity)),
      stored_(std::move(stored)) {
  for (const NodeId node : identity_.founders) {
    if (node != config.id) others_[node] = {};
  }
}

void CatalogView::start(std::optional<catalog::Catalog> recovered) {
  if (!recovered) return try_founding();
  catalog_ = std::make_shared<const catalog::Catalog>(std::move(*recovered));
  check_incarnation();
}

std::vector<NodeId> CatalogView::absent_founders() const {
  std::vector<NodeId> absent;
  for (const auto& [node, other] : others_) {
    if (!other.heard || clock_.now() - *other.heard > config_.tuning.link_timeout ||
        other.cluster != ClusterId()) {
      absent.push_back(node);
    }
  }
  return absent;
}

void CatalogView::try_founding() {
  if (catalog_ || !absent_founders().empty()) return;
  std::vector<Member> founders{identity_.member};
  for (const auto& [node, other] : others_) founders.push_back({node, other.incarnation});
  adopt(catalog::found(std::move(founders)));
}

void CatalogView::offer(const catalog::Catalog& catalog) {
  if (catalog.version <= catalog_->version) return;
  adopt(catalog);
  for (const auto& [node, other] : others_) send_catalog(node);
}

void CatalogView::on_catalog(catalog::Catalog catalog) {
  if (!catalog_ || (catalog.cluster == cluster() && catalog.version > catalog_->version)) {
    adopt(std::move(catalog));
  }
}

void CatalogView::adopt(catalog::Catalog catalog) {
  const bool first = !catalog_;
  catalog_ = std::make_shared<const catalog::Catalog>(std::move(catalog));
  if (first) {
    tracer_.notice(trace::Level::info,
                   fmt::format("node {} is part of cluster {:016x}", config_.id, cluster().value));
    check_incarnation();
  }
  store();
  answer_map_requests();
}

void CatalogView::check_incarnation() const {
  if (std::ranges::find(catalog_->nodes, identity_.member) != catalog_->nodes.end()) return;
  tracer_.notice(trace::Level::warning,
                 fmt::format("the cluster knows node {} by another data directory; this one holds "
                             "none of its replicas, and never votes for them",
                             config_.id));
}

void CatalogView::store() {
  if (std::exchange(storing_, true)) return;
  volume_.replace(kCatalogFile, storage::seal(storage::kCatalogFormat, *catalog_),
                  lifetime_.watch(), [this, written = catalog_] {
                    storing_ = false;
                    if (catalog_ != written) store();
                    stored_(*written);
                  });
}

void CatalogView::on_link_opened(NodeId node) {
  others_.at(node).version = CatalogVersion();  // What was on its way may have been lost.
  send_heartbeat(node);
}

void CatalogView::on_heartbeat(Member from, ClusterId cluster, const Heartbeat& heartbeat) {
  Acquaintance& other = others_.at(from.node);
  if (cluster != ClusterId() && catalog_ && cluster != catalog_->cluster &&
      other.cluster != cluster) {
    tracer_.notice(trace::Level::warning,
                   fmt::format("node {} belongs to another cluster, and is ignored", from.node));
  }
  other.incarnation = from.incarnation;
  other.cluster = cluster;
  other.heard = clock_.now();
  if (!catalog_) return try_founding();
  if (cluster != ClusterId() && cluster != catalog_->cluster) return check_majority();
  if (heartbeat.version < catalog_->version) send_catalog(from.node);
  if (heartbeat.age && heartbeat.version <= catalog_->version) {
    // A tick older at each hop, or two nodes that are cut off would keep each other's news young.
    const Duration age = std::clamp(*heartbeat.age, Duration(), config_.tuning.catalog_timeout);
    const MonotonicTime when = clock_.now() - age - config_.tuning.tick;
    news_ = std::max(news_.value_or(when), when);
  }
}

void CatalogView::check_majority() {
  std::map<ClusterId, std::size_t> sizes;
  for (const auto& [node, other] : others_) {
    if (other.cluster == ClusterId() || other.cluster == cluster()) continue;
    if (++sizes[other.cluster] * 2 <= identity_.founders.size()) continue;
    return volume_.fail({ErrorCode::invalid_argument,
                         fmt::format("the data directory belongs to another cluster ({:016x}) than "
                                     "most of the peers ({:016x})",
                                     cluster().value, other.cluster.value)});
  }
}

void CatalogView::send_heartbeat(NodeId to) {
  Heartbeat heartbeat{catalog_ ? catalog_->version : CatalogVersion(), std::nullopt};
  if (fresh()) heartbeat.age = clock_.now() - *news_;
  peers_.send(to, {cluster(), heartbeat});
}

void CatalogView::send_catalog(NodeId to) {
  Acquaintance& other = others_.at(to);
  if (other.version < catalog_->version && peers_.send(to, {cluster(), *catalog_})) {
    other.version = catalog_->version;
  }
}

void CatalogView::vouch() {
  const bool was_fresh = fresh();
  news_ = clock_.now();
  if (!was_fresh) tick();
}

bool CatalogView::fresh() const {
  return news_ && clock_.now() - *news_ < config_.tuning.catalog_timeout;
}

void CatalogView::tick() {
  for (const auto& [node, other] : others_) send_heartbeat(node);
  answer_map_requests();
}

std::optional<wire::ResponseBody> CatalogView::check_bindings(CatalogVersion bindings) const {
  if (!fresh()) {
    return Error{
        ErrorCode::unavailable,
        fmt::format("node {} has no news of the catalog; most nodes must be up", config_.id)};
  }
  if (bindings >= catalog_->bindings) return std::nullopt;
  tracer_.probe(Probe::stale_bindings_refused);
  return wire::StaleBindings{};
}

void CatalogView::get_map(wire::GetMap request, partition::Reply reply) {
  if ((catalog_ && catalog_->version >= request.at_least) ||
      map_requests_.size() >= kMaxWaitingMapRequests) {
    return reply(map_reply(request));
  }
  const Duration wait = std::clamp(request.wait, Duration(), wire::kMaxWait);
  request.namespace_name.resize(std::min(request.namespace_name.size(), wire::kMaxNameBytes + 1));
  map_requests_.push_back({std::move(request), std::move(reply), clock_.now() + wait});
}

void CatalogView::answer_map_requests() {
  const MonotonicTime now = clock_.now();
  for (MapRequest& waiting : std::exchange(map_requests_, {})) {
    if (now >= waiting.wait_until || (catalog_ && catalog_->version >= waiting.request.at_least)) {
      waiting.reply(map_reply(waiting.request));
    } else {
      map_requests_.push_back(std::move(waiting));
    }
  }
}

wire::ResponseBody CatalogView::map_reply(const wire::GetMap& request) const {
  if (!catalog_) {
    return Error{ErrorCode::unavailable,
                 fmt::format("the cluster is not founded yet: node {} waits for the nodes {}",
                             config_.id, list_nodes(absent_founders()))};
  }
  wire::MapReply reply{cluster(), catalog_->version, fresh(), std::nullopt};
  if (catalog_->version > request.known) {
    reply.map = catalog::map_for(*catalog_, request.namespace_name);
    reply.map->nodes = peers_.addresses();
    reply.map->max_message_bytes = config_.limits.max_message_bytes;
  }
  return reply;
}

}  // namespace weir::broker
