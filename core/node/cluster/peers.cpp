#include "core/node/cluster/peers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace weir::node {
namespace {

static_assert(Caps().links == 2 * wire::kMaxNodes);

constexpr int kMaxLinkSlowdown = 4;
/// The link to the node that is being joined, whose id is not known.
constexpr NodeId kSeed;

bool is_bulk(const PeerFrame::Body& body) {
  // Without messages, the frame ends subscriptions that would otherwise go on with a gap.
  if (const auto* live = std::get_if<LiveMessages>(&body)) return !live->messages.empty();
  const auto* envelope = std::get_if<partition::Envelope>(&body);
  if (envelope == nullptr) {
    return !std::holds_alternative<Heartbeat>(body) && !std::holds_alternative<Leaving>(body) &&
           !std::holds_alternative<BindingsQuestion>(body) &&
           !std::holds_alternative<BindingsAnswer>(body);
  }
  const auto* message = std::get_if<consensus::Message>(&envelope->body);
  if (message == nullptr) return std::holds_alternative<partition::TransferReply>(envelope->body);
  const auto* append = std::get_if<consensus::AppendEntries>(&message->body);
  return append != nullptr && !append->entries.empty();
}

}  // namespace

Peers::Peers(Environment environment, const NodeConfig& config, trace::Tracer tracer, Gate& gate,
             wire::PeerIdentity self, Events events)
    : environment_(environment),
      config_(config),
      tracer_(tracer),
      gate_(gate),
      self_(std::move(self)),
      events_(std::move(events)) {
  for (const Peer& peer : config.peers) {
    if (peer.id != config.id) link_to(peer.id, peer.address).member = true;
  }
  if (!config.join.empty()) link_to(kSeed, config.join).member = true;
}

Peers::Link& Peers::link_to(NodeId node, const std::string& address) {
  Link& link = links_[node];
  link.wanted = environment_.clock.now();
  if (!link.dialer) link.created = link.wanted;
  // A link that works is kept: nodes may reach one another by other addresses than clients do.
  if (!address.empty()) link.address = address;
  if (!link.dialer) aim(node, link, address);
  return link;
}

void Peers::aim(NodeId node, Link& link, const std::string& address) {
  link.dialer = std::make_unique<wire::Dialer>(
      environment_, address,
      wire::Dialer::Events{[this, node](const wire::Welcome& welcome) { on_open(node, welcome); },
                           [](wire::Response&) {},
                           [this, node](const Error& why) {
                             notice(node, trace::Level::warning,
                                    node == kSeed
                                        ? fmt::format("cannot join: {}", why.message)
                                        : fmt::format("no link to node {}: {}", node, why.message));
                             links_.at(node).failed = true;
                             events_.closed(node);
                           }});
  link.failed = false;
}

void Peers::dial(NodeId node, Link& link) {
  if (!link.dialer->is_closed()) return;
  // The configuration may be out of date, and so may the catalog, so each has its turn.
  const auto configured = std::ranges::find(config_.peers, node, &Peer::id);
  const bool turn_of_configured = configured != config_.peers.end() &&
                                  (!link.failed || configured->address != link.dialer->address());
  const std::string& next = turn_of_configured ? configured->address : link.address;
  if (next != link.dialer->address()) {
    tracer_.probe(Probe::other_address_dialled, link.failed);
    aim(node, link, next);
  }
  if (link.dialer->address().empty()) return;
  wire::PeerIdentity identity = self_;
  if (link.member) identity.seeks = node;
  link.dialer->dial(gate_.greet_peer(identity, node, link.dialer->address()));
}

void Peers::follow(const catalog::Catalog& catalog) {
  self_.cluster = catalog.cluster;
  ancestor_ = catalog.ancestor;
  self_.founders = nodes_of(catalog.founders);
  links_.erase(kSeed);
  gate_.follow(catalog);
  for (auto& [node, link] : links_) link.dialer->review();
  for (auto& [node, link] : links_) link.member = catalog.nodes.contains(node);
  for (const auto& [id, node] : catalog.nodes) {
    if (id == config_.id) continue;
    // What a node says itself is newer than what the catalog has recorded.
    link_to(id, heard(id) != nullptr ? "" : node.profile.address).member = true;
  }
}

void Peers::on_open(NodeId node, const wire::Welcome& welcome) {
  if (node == kSeed) return;  // The seed now has our address, and dials back.
  wire::Dialer& dialer = *links_.at(node).dialer;
  if (welcome.node != node) {
    return dialer.close({ErrorCode::invalid_argument,
                         fmt::format("{} is node {}", dialer.address(), welcome.node)});
  }
  notice(node, trace::Level::info, fmt::format("linked to node {} at {}", node, dialer.address()));
  links_.at(node).connected = environment_.clock.now();
  events_.opened(node);
}

void Peers::notice(NodeId node, trace::Level level, std::string text) {
  auto& [last, before] = links_.at(node).notices;
  // Failures at two addresses alternate.
  if (text == last || (level == trace::Level::warning && text == before.value_or(""))) return;
  before = std::exchange(last, text);
  if (level != trace::Level::warning) before.reset();
  tracer_.notice(level, std::move(text));
}

bool Peers::reaches(NodeId node) const {
  const auto link = links_.find(node);
  return link != links_.end() && link->second.dialer->connection() != nullptr;
}

std::uint32_t Peers::version(NodeId node) const {
  const auto link = links_.find(node);
  return link == links_.end() ? 0 : link->second.dialer->version();
}

std::size_t Peers::backlog(NodeId node) const {
  return reaches(node) ? links_.at(node).dialer->connection()->unsent() : 0;
}

std::vector<NodeId> Peers::all() const {
  std::vector<NodeId> nodes;
  nodes.reserve(links_.size());
  for (const auto& [node, link] : links_) {
    if (node != kSeed) nodes.push_back(node);
  }
  return nodes;
}

bool Peers::send(NodeId to, const PeerFrame::Body& body) {
  const auto link = links_.find(to);
  wire::Connection* connection = link == links_.end() ? nullptr : link->second.dialer->connection();
  const std::size_t limit = caps().unsent_bytes + (is_bulk(body) ? 0 : caps().small_frame_bytes);
  if (connection == nullptr) return false;
  if (connection->unsent() > limit) {
    tracer_.probe(Probe::frame_dropped_for_backlog);
    return false;
  }
  LogMark mark = events_.mark();
  mark.run = RunId();
  connection->send(fields_of<PeerFrame>(self_.cluster, body, mark));
  return true;
}

void Peers::tick(std::size_t replicas) {
  const MonotonicTime now = environment_.clock.now();
  if (const auto last = std::exchange(ticked_, now)) slowdown_.observe(now - *last, now);
  factor_ = slowdown_.factor(replicas, now);
  std::erase_if(links_, [&](const auto& each) {
    return !each.second.member && now - each.second.wanted > 2 * config_.tuning.link_timeout;
  });
  for (auto& [node, link] : links_) {
    // A new connection ends every group's quiescence, which a slow node can least afford.
    link.dialer->check_silence(std::min(factor_, kMaxLinkSlowdown) * config_.tuning.link_timeout);
    dial(node, link);
  }
}

Result<void> Peers::check_cluster(NodeId node, ClusterId cluster) {
  const bool ours =
      cluster == ClusterId() || self_.cluster == ClusterId() || cluster == self_.cluster;
  // Nodes of the cluster that this one was restored from never outvote this node, however many they
  // are.
  if (!ours && cluster == ancestor_) {
    return fail(ErrorCode::denied,
                fmt::format("node {} belongs to the cluster {:016x}, which has been restored as "
                            "{:016x}; stop it, and let it join with an empty directory",
                            node, cluster.value, self_.cluster.value));
  }
  if (const auto link = links_.find(node); link != links_.end()) {
    link->second.foreign = ours ? ClusterId() : cluster;
  }
  if (ours) return {};
  const auto members =
      std::ranges::count_if(links_, [](const auto& each) { return each.second.member; });
  const auto agreeing = std::ranges::count_if(links_, [cluster](const auto& each) {
    return each.second.member && each.second.foreign == cluster;
  });
  if (2 * agreeing > members + 1) {
    events_.outvoted({ErrorCode::invalid_argument,
                      fmt::format("the data directory belongs to another cluster ({:016x}) than "
                                  "most of the peers ({:016x})",
                                  self_.cluster.value, cluster.value)});
  }
  return fail(ErrorCode::denied,
              fmt::format("node {} belongs to another cluster ({:016x}) than node {} ({:016x})",
                          node, cluster.value, config_.id, self_.cluster.value));
}

Result<void> Peers::admit(const wire::PeerIdentity& peer) {
  const NodeId node = peer.profile.member.node;
  const auto refuse = [](std::string why) { return fail(ErrorCode::denied, std::move(why)); };
  const bool foreign = peer.cluster != ClusterId() && self_.cluster != ClusterId() &&
                       peer.cluster != self_.cluster && peer.cluster != ancestor_;
  if (foreign && peer.seeks == config_.id &&
      std::ranges::none_of(links_, [](const auto& each) { return each.second.member; })) {
    events_.claimed(peer);
  }
  if (Result<void> ours = check_cluster(node, peer.cluster); !ours) return ours;
  if (!peer.founders.empty() && !self_.founders.empty() && peer.founders != self_.founders) {
    return refuse(fmt::format(
        "node {} of the nodes {} belongs to another cluster than node {} of the nodes {}", node,
        fmt::join(peer.founders, ", "), config_.id, fmt::join(self_.founders, ", ")));
  }
  const Heard* running = heard(node);
  if (node == config_.id || node == kSeed ||
      (running != nullptr && running->identity->profile.member != peer.profile.member &&
       running->identity->profile.address != peer.profile.address)) {
    return refuse(
        fmt::format("the cluster already has a running node {}; choose another id", node));
  }
  if (!links_.contains(node) && links_.size() >= caps().links) {
    return fail(ErrorCode::overloaded,
                fmt::format("the node has {} peers, its limit", caps().links));
  }
  Link& link = link_to(node, peer.profile.address);
  link.leaving.reset();
  // The peer is up, so it is dialled without waiting for a tick.
  dial(node, link);
  return {};
}

Result<void> Peers::on_heartbeat(const std::shared_ptr<const wire::PeerIdentity>& from,
                                 ClusterId cluster, const Heartbeat& heartbeat) {
  const NodeId node = from->profile.member.node;
  return check_cluster(node, cluster).map([&] {
    Link& link = link_to(node, from->profile.address);
    // Each connection has an identity of its own.
    if (!link.heard || link.heard->identity != from) {
      link.connected = link.wanted;
    } else {
      slowdown_.observe(link.wanted - link.heard->when, link.wanted);
    }
    link.heard = Heard{from, cluster, heartbeat.condition, link.wanted};
  });
}

void Peers::on_leaving(NodeId node) {
  const auto link = links_.find(node);
  if (link == links_.end()) return;
  if (!leaving(node)) tracer_.notice(trace::Level::info, fmt::format("node {} is stopping", node));
  link->second.leaving = environment_.clock.now();
}

bool Peers::leaving(NodeId node) const {
  const auto link = links_.find(node);
  return link != links_.end() && link->second.leaving &&
         environment_.clock.now() - *link->second.leaving <= config_.tuning.link_timeout;
}

const Peers::Heard* Peers::heard(NodeId node) const {
  const auto link = links_.find(node);
  if (link == links_.end() || !link->second.heard) return nullptr;
  const Heard& last = *link->second.heard;
  return environment_.clock.now() - last.when <= config_.tuning.link_timeout ? &last : nullptr;
}

const Peers::Heard* Peers::heard(Member member) const {
  const Heard* last = heard(member.node);
  return last != nullptr && last->identity->profile.member == member ? last : nullptr;
}

Duration Peers::silence(NodeId node) const {
  const auto link = links_.find(node);
  if (link == links_.end()) return {};
  const std::optional<Heard>& last = link->second.heard;
  return environment_.clock.now() - (last ? last->when : link->second.created);
}

std::optional<consensus::Contact> Peers::contact(Member member) const {
  const auto found = links_.find(member.node);
  if (found == links_.end()) return std::nullopt;
  const Link& link = found->second;
  if (!link.heard || link.heard->identity->profile.member != member) return std::nullopt;
  return consensus::Contact{link.connected, link.heard->when, factor_};
}

std::string Peers::client_address(NodeId node) const {
  if (node == config_.id) return self_.profile.address;
  const auto link = links_.find(node);
  if (link == links_.end()) return {};
  return link->second.address;
}

}  // namespace weir::node
