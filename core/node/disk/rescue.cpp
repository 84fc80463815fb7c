#include "core/node/disk/rescue.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace weir::node {

Rescue::Rescue(Environment environment, const NodeConfig& config, trace::Tracer tracer, Gate& gate,
               wire::PeerIdentity self, Remains remains, Error damage, Completion<void> decided)
    : clock_(environment.clock),
      config_(config),
      tracer_(tracer),
      damage_(std::move(damage)),
      in_log_(remains.reading_log),
      decided_(std::move(decided)),
      began_(clock_.now()),
      sessions_(environment, config, tracer, gate, *this),
      peers_(environment, config, tracer, gate, std::move(self),
             {[](NodeId) {}, [](const Error&) {}}),
      tick_(clock_) {
  tracer.damage(
      fmt::format("{}; asking the other nodes whether this one can be rebuilt", damage_.message));
  if (remains.catalog) adopt(std::move(*remains.catalog));
  tick_.set(Duration(), [this] { tick(); });
}

void Rescue::adopt(catalog::Catalog catalog) {
  if (catalog_ && (catalog.cluster != catalog_->cluster || catalog.version <= catalog_->version)) {
    return;
  }
  catalog_ = std::move(catalog);
  peers_.follow(*catalog_);
}

void Rescue::on_request(const Caller& /*caller*/, wire::RequestBody& /*request*/,
                        partition::Reply reply) {
  reply(Error{ErrorCode::unavailable, fmt::format("the disk of node {} is damaged", config_.id)});
}

Result<void> Rescue::on_peer_frame(const std::shared_ptr<const wire::PeerIdentity>& peer,
                                   const Bytes& body) {
  std::optional<PeerFrame> frame = decode<PeerFrame>(body);
  if (!frame) return {};
  if (auto* catalog = std::get_if<catalog::Catalog>(&frame->body)) adopt(std::move(*catalog));
  const auto* heartbeat = std::get_if<Heartbeat>(&frame->body);
  if (heartbeat == nullptr) return {};
  return peers_.on_heartbeat(peer, frame->cluster, *heartbeat).map([&] {
    fresh_ = fresh_ || (catalog_ && heartbeat->age && heartbeat->version <= catalog_->version);
  });
}

void Rescue::tick() {
  if (const std::optional<Result<void>> result = verdict()) return decided_(*result);
  if (clock_.now() - began_ > config_.tuning.catalog_timeout &&
      !std::exchange(wait_logged_, true)) {
    tracer_.notice(trace::Level::error,
                   "still waiting for a majority of each group on sound disks; start the other "
                   "nodes or, if theirs are damaged too, use `weir salvage` and `weir restore`");
  }
  tick_.set(config_.tuning.tick, [this] { tick(); });
  peers_.tick();
  sessions_.tick();
  for (const NodeId node : peers_.all()) {
    peers_.send(node, Heartbeat{catalog_ ? catalog_->version : CatalogVersion(), std::nullopt});
  }
}

Result<void> Rescue::give_up(std::string_view why) const {
  return fail(damage_.code,
              fmt::format("{}; {}, so nothing has been changed. {}", damage_.message, why,
                          in_log_ ? "`weir salvage` goes on without what is lost"
                                  : "`weir restore` makes a new cluster from a backup"));
}

std::optional<Result<void>> Rescue::verdict() const {
  // A node without a catalog may still be dialled by nodes that joined later.
  if (peers_.all().empty() && config_.join.empty() &&
      (catalog_ || clock_.now() - began_ > 2 * config_.tuning.link_timeout)) {
    return give_up("there is no other node to rebuild this one from");
  }
  if (!catalog_) return std::nullopt;
  bool all_alive = true;
  std::optional<GroupId> needed_by;
  for (const auto& [group, assignment] : catalog::assignments(*catalog_)) {
    // A handoff's target counts too: the catalog may not show yet that it has taken over.
    const catalog::Partition& partition = *assignment.partition;
    const bool owner = group == partition.owner.group;
    const std::vector<Member>& members = assignment.placement->members;
    const auto own = std::ranges::find(members, config_.id, &Member::node);
    if ((!owner && group != partition.destined().group) || own == members.end() ||
        !catalog_->current(*own)) {
      continue;
    }
    const auto alive = std::ranges::count_if(members, [this, id = group](Member each) {
      const Peers::Heard* heard = peers_.heard(each);
      return heard != nullptr && std::ranges::count(heard->condition.lost, id) == 0;
    });
    if (members.size() - 1 < catalog::quorum_of(members)) needed_by = group;
    all_alive = all_alive && (!owner || std::cmp_greater_equal(alive, catalog::quorum_of(members)));
  }
  // If the catalog itself needs this node, no peer can ever confirm that the catalog is the latest.
  if (needed_by && (fresh_ || clock_.now() - began_ > config_.tuning.catalog_timeout)) {
    return give_up(fmt::format("group {} has no majority without this node", *needed_by));
  }
  return fresh_ && all_alive ? std::optional(Result<void>()) : std::nullopt;
}

}  // namespace weir::node
