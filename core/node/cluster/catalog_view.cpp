#include "core/node/cluster/catalog_view.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::node {
namespace {

/// Whether both catalogs name the same groups, with the same members and programs, and no handoff.
bool same_replicas(const catalog::Catalog& before, const catalog::Catalog& after) {
  const auto stays = [](const catalog::Partition& a, const catalog::Partition& b) {
    return !a.handoff && !b.handoff && a.owner.group == b.owner.group &&
           a.owner.members == b.owner.members;
  };
  return stays(before.own, after.own) &&
         std::ranges::equal(
             before.destinations, after.destinations, [&](const auto& a, const auto& b) {
               return std::ranges::equal(a.second.partitions, b.second.partitions, stays) &&
                      encode_string(a.second.programs) == encode_string(b.second.programs);
             });
}

Digest digest_of_catalog(const catalog::Catalog& catalog) {
  return Digest(hash(encode(catalog).view()));
}

}  // namespace

CatalogView::CatalogView(Clock& clock, const NodeConfig& config, trace::Tracer tracer,
                         storage::Volume& volume, Peers& peers, Events events)
    : clock_(clock),
      config_(config),
      tracer_(tracer),
      volume_(volume),
      peers_(peers),
      events_(std::move(events)) {}

void CatalogView::start(std::optional<catalog::Catalog> recovered, CatalogBase base) {
  if (!recovered) return try_founding();
  base_ = std::move(base);
  catalog_ = std::make_shared<const catalog::Catalog>(std::move(*recovered));
  take_effect();
}

std::vector<NodeId> CatalogView::absent_founders() const {
  std::vector<NodeId> absent = peers_.self().founders;
  std::erase_if(absent, [this](NodeId node) {
    const Peers::Heard* heard = peers_.heard(node);
    return node == config_.id || (heard != nullptr && heard->cluster == ClusterId() &&
                                  !heard->identity->founders.empty() &&
                                  heard->identity->profile.member.incarnation != Incarnation());
  });
  return absent;
}

void CatalogView::try_founding() {
  if (catalog_ || peers_.self().founders.empty() || !absent_founders().empty()) return;
  std::vector<Member> founders;
  for (const NodeId node : peers_.self().founders) {
    founders.push_back(
        (node == config_.id ? peers_.self() : *peers_.heard(node)->identity).profile.member);
  }
  adopt(catalog::found(std::move(founders)));
}

void CatalogView::offer(const catalog::Catalog& catalog) {
  if (catalog.version <= catalog_->version) return;
  adopt(catalog);
  for (const NodeId node : peers_.all()) send_catalog(node);
}

void CatalogView::on_catalog(catalog::Catalog catalog) {
  if (!catalog_ || (catalog.cluster == cluster() && catalog.version > catalog_->version)) {
    adopt(std::move(catalog));
  }
}

void CatalogView::on_delta(NodeId from, const CatalogDelta& news) {
  const catalog::Catalog& changed = news.delta.changed;
  if (!catalog_ || changed.cluster != cluster() || changed.version <= catalog_->version) return;
  // Nodes skip different versions, so the delta may well fit though it is from another one.
  std::optional<catalog::Catalog> next = catalog::apply_delta(*catalog_, news.delta);
  if (next && digest_of_catalog(*next) == news.digest) return adopt(std::move(*next));
  missed_ = std::max(missed_, changed.version);
  send_heartbeat(from);
}

void CatalogView::adopt(catalog::Catalog catalog) {
  // A node's copy never goes back, or a deleted replica could be made again without its votes.
  WEIR_ASSERT(!catalog_ || catalog.version > catalog_->version);
  const bool first = !catalog_;
  delta_.reset();
  if (!first && !peers_.all().empty()) {
    delta_ = CatalogDelta{catalog::delta_between(*catalog_, catalog), digest_of_catalog(catalog)};
  }
  catalog_ = std::make_shared<const catalog::Catalog>(std::move(catalog));
  if (first) {
    const auto known = catalog_->nodes.find(config_.id);
    const bool lost = known != catalog_->nodes.end() && known->second.state != NodeState::joining &&
                      !catalog_->current(peers_.self().profile.member);
    tracer_.notice(
        lost ? trace::Level::warning : trace::Level::info,
        fmt::format("node {} is part of cluster {:016x}{}", config_.id, cluster().value,
                    lost ? ", which knew it by another data directory and will rebuild it" : ""));
  }
  take_effect();
  store();
  answer_map_requests();
}

void CatalogView::take_effect() {
  owners_ = catalog::Owners(*catalog_);
  peers_.follow(*catalog_);
  events_.adopted();
  std::erase_if(sent_, [this](const auto& each) { return !peers_.reaches(each.first); });
  if (std::ranges::binary_search(catalog_->removed, config_.id)) {
    volume_.fail(
        {ErrorCode::aborted,
         fmt::format("node {} has been removed from its cluster, and its id is never used again",
                     config_.id)});
  }
}

const catalog::Owner* CatalogView::owner_of(PartitionId partition) const {
  return owners_.find(partition);
}

void CatalogView::store() {
  if (std::exchange(storing_, true)) return;
  base_ = store_catalog(volume_, base_, catalog_, lifetime_.watch(), [this, written = catalog_] {
    // Copies are stored one at a time, and so in the order of their versions.
    WEIR_ASSERT(storing_ && written->version <= catalog_->version);
    storing_ = false;
    if (catalog_ != written) store();
    const auto before = std::exchange(stored_, written);
    if (!before || !same_replicas(*before, *written)) events_.stored(*written);
  });
}

void CatalogView::on_link_opened(NodeId node) {
  // The catalog is sent unasked, since the peer may not know this node, or be unable to reach it.
  sent_.erase(node);
  if (catalog_) send_catalog(node);
  send_heartbeat(node);
}

void CatalogView::on_heartbeat(NodeId from, const Heartbeat& heartbeat) {
  if (!catalog_) return try_founding();
  sent_[from].takes_deltas = heartbeat.takes_deltas;
  if (heartbeat.version < catalog_->version) send_catalog(from);
  if (heartbeat.age && heartbeat.version <= catalog_->version) {
    // A tick older at each hop, or two nodes that are cut off would keep each other's news young.
    const Duration age = std::clamp(*heartbeat.age, Duration(), config_.tuning.catalog_timeout);
    const MonotonicTime when = clock_.now() - age - config_.tuning.tick;
    news_ = std::max(news_.value_or(when), when);
  }
}

void CatalogView::send_heartbeat(NodeId to) {
  Heartbeat heartbeat{catalog_ ? catalog_->version : CatalogVersion(), std::nullopt};
  heartbeat.takes_deltas = catalog_ && catalog_->version >= missed_;
  events_.beating(to, heartbeat);
  if (fresh()) heartbeat.age = clock_.now() - *news_;
  peers_.send(to, heartbeat);
}

void CatalogView::send_catalog(NodeId to) {
  Sent& sent = sent_[to];
  const CatalogVersion version = catalog_->version;
  if (sent.whole >= version || !peers_.reaches(to)) return;
  if (sent.takes_deltas && delta_) {
    if (sent.delta < version && peers_.send(to, *delta_)) sent.delta = version;
  } else if (peers_.send(to, *catalog_)) {
    sent.whole = version;
  }
}

Error CatalogView::unready() const {
  if (catalog_) {
    return {ErrorCode::unavailable,
            fmt::format("node {} has no news of the catalog; most nodes must be up{}", config_.id,
                        catalog_->accounts.empty() ? "" : ", and must have admitted it")};
  }
  if (peers_.self().founders.empty()) {
    return {ErrorCode::unavailable,
            fmt::format("node {} has not reached its cluster yet", config_.id)};
  }
  return {ErrorCode::unavailable,
          fmt::format("the cluster is not founded yet: node {} waits for the nodes {}", config_.id,
                      fmt::join(absent_founders(), ", "))};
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
  for (const NodeId node : peers_.all()) send_heartbeat(node);
  answer_map_requests();
}

std::optional<wire::ResponseBody> CatalogView::check_bindings(CatalogVersion bindings) const {
  if (!fresh()) return unready();
  if (bindings >= catalog_->bindings) return std::nullopt;
  tracer_.probe(Probe::stale_bindings_refused);
  return wire::StaleBindings{};
}

void CatalogView::get_map(wire::GetMap request, partition::Reply reply) {
  if (catalog_->version >= request.at_least) return reply(map_reply(request));
  if (map_requests_.size() >= config_.tuning.caps.waiting_map_requests) {
    tracer_.probe(Probe::map_request_answered_early);
    return reply(map_reply(request));
  }
  const Duration wait = std::clamp(request.wait, Duration(), wire::kMaxWait);
  request.namespace_name.resize(std::min(request.namespace_name.size(), wire::kMaxNameBytes + 1));
  map_requests_.push_back({std::move(request), std::move(reply), clock_.now() + wait});
}

void CatalogView::answer_map_requests() {
  const MonotonicTime now = clock_.now();
  for (MapRequest& waiting : std::exchange(map_requests_, {})) {
    if (now >= waiting.wait_until || catalog_->version >= waiting.request.at_least) {
      waiting.reply(map_reply(waiting.request));
    } else {
      map_requests_.push_back(std::move(waiting));
    }
  }
}

wire::ResponseBody CatalogView::map_reply(const wire::GetMap& request) const {
  wire::MapReply reply{cluster(), catalog_->version, fresh(), std::nullopt};
  if (catalog_->version > request.known) {
    reply.map = catalog::map_for(*catalog_, request.namespace_name);
    for (wire::NodeMap& node : reply.map->nodes) {
      // A client asks for each version once. So the map must not carry this node's older idea of
      // an address that the version has changed.
      if (node.address.empty() || node.id == config_.id) {
        node.address = peers_.client_address(node.id);
      }
    }
    reply.map->max_message_bytes = config_.limits.max_message_bytes;
  }
  return reply;
}

}  // namespace weir::node
