#include "core/broker/peers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/broker/data_directory.h"

namespace weir::broker {
namespace {

/// Everything between nodes is sent again if it is lost, so a full link drops frames.
constexpr std::size_t kMaxUnsentBytes = std::size_t{64} << 20U;
/// Beyond that, so that a link full of copies still carries votes and heartbeats.
constexpr std::size_t kRoomForSmallFrames = std::size_t{96} << 20U;

bool is_bulk(const PeerFrame& frame) {
  const auto* envelope = std::get_if<partition::Envelope>(&frame.body);
  if (envelope == nullptr) return std::holds_alternative<catalog::Catalog>(frame.body);
  const auto* message = std::get_if<consensus::Message>(&envelope->body);
  if (message == nullptr) return std::holds_alternative<partition::Donation>(envelope->body);
  const auto* append = std::get_if<consensus::AppendEntries>(&message->body);
  return append != nullptr && !append->entries.empty();
}

}  // namespace

Peers::Peers(Environment environment, const NodeConfig& config, trace::Tracer tracer,
             wire::PeerIdentity self, std::function<void(NodeId)> opened)
    : config_(config), tracer_(tracer), self_(std::move(self)), opened_(std::move(opened)) {
  for (const Peer& peer : config.peers) {
    if (peer.id == config.id) continue;
    wire::Dialer::Events events{
        [this, node = peer.id](const wire::Welcome& welcome) { on_open(node, welcome); },
        [](wire::Response&) {},
        [this, node = peer.id](const Error& why) {
          notice(node, trace::Level::warning,
                 fmt::format("no link to node {}: {}", node, why.message));
        }};
    links_[peer.id] = {std::make_unique<wire::Dialer>(environment, peer.address, std::move(events)),
                       peer.address,
                       {}};
  }
}

void Peers::on_open(NodeId node, const wire::Welcome& welcome) {
  wire::Dialer& dialer = *links_.at(node).dialer;
  if (welcome.node != node) {
    return dialer.close({ErrorCode::invalid_argument,
                         fmt::format("{} is node {}", dialer.address(), welcome.node)});
  }
  notice(node, trace::Level::info, fmt::format("linked to node {} at {}", node, dialer.address()));
  opened_(node);
}

void Peers::notice(NodeId node, trace::Level level, std::string text) {
  if (std::exchange(links_.at(node).last_notice, text) != text) {
    tracer_.notice(level, std::move(text));
  }
}

bool Peers::reaches(NodeId node) const {
  const auto link = links_.find(node);
  return link != links_.end() && link->second.dialer->connection() != nullptr;
}

bool Peers::send(NodeId to, const PeerFrame& frame) {
  const auto link = links_.find(to);
  wire::Connection* connection = link == links_.end() ? nullptr : link->second.dialer->connection();
  const std::size_t limit = kMaxUnsentBytes + (is_bulk(frame) ? 0 : kRoomForSmallFrames);
  if (connection == nullptr || connection->unsent() > limit) return false;
  connection->send(frame);
  return true;
}

void Peers::tick() {
  for (auto& [node, link] : links_) {
    link.dialer->check_silence(config_.tuning.link_timeout);
    if (link.dialer->is_closed()) link.dialer->dial(wire::hello(self_));
  }
}

Result<void> Peers::admit(const wire::PeerIdentity& peer) {
  const auto link = links_.find(peer.member.node);
  if (link == links_.end() || peer.founders != self_.founders) {
    return fail(ErrorCode::invalid_argument,
                fmt::format("node {} of the nodes {} is no peer of node {} of the nodes {}",
                            peer.member.node, list_nodes(peer.founders), config_.id,
                            list_nodes(self_.founders)));
  }
  link->second.client_address = peer.address;
  link->second.dialer->dial(wire::hello(self_));  // It is up again: no need to wait for a tick.
  return {};
}

std::vector<wire::NodeAddress> Peers::addresses() const {
  std::vector<wire::NodeAddress> all{{config_.id, self_.address}};
  for (const auto& [node, link] : links_) all.push_back({node, link.client_address});
  std::ranges::sort(all, {}, &wire::NodeAddress::id);
  return all;
}

}  // namespace weir::broker
