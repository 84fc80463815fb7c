#include "core/node/config.h"

#include <fmt/core.h>

#include <set>

#include "core/routing/topics.h"

namespace weir::node {
namespace {

constexpr std::size_t kMaxProfileBytes = wire::kMaxHandshakeBytes / 2;

tl::unexpected<Error> invalid(std::string why) {
  return fail(ErrorCode::invalid_argument, std::move(why));
}

Result<void> check_peers(const NodeConfig& config) {
  if (config.id == NodeId()) return invalid("a node's id must be at least 1");
  if (config.peers.size() > wire::kMaxNodes) {
    return invalid(fmt::format("a cluster has at most {} nodes", wire::kMaxNodes));
  }
  std::set<NodeId> ids;
  std::set<std::string> addresses;
  for (const Peer& peer : config.peers) {
    if (peer.id == NodeId()) return invalid("a peer's id must be at least 1");
    if (!ids.insert(peer.id).second) {
      return invalid(fmt::format("node {} is among the peers twice", peer.id));
    }
    if (!addresses.insert(peer.address).second) {
      return invalid(fmt::format("two peers have the address {}", peer.address));
    }
  }
  if (!ids.empty() && !ids.contains(config.id)) {
    return invalid(fmt::format("node {} is not among its peers; list every node", config.id));
  }
  return {};
}

Result<void> check_caps(const Caps& caps) {
  for (const auto& [name, cap] : kCapFields) {
    if (caps.*cap == 0) return invalid(fmt::format("the cap '{}' must be at least 1", name));
  }
  // A link would otherwise drop live messages before it has pushed back on their publishers.
  if (caps.live_backlog_bytes > caps.unsent_bytes) {
    return invalid("the cap 'live_backlog_bytes' must be at most 'unsent_bytes'");
  }
  return {};
}

Result<void> check_programs(const Programs& programs) {
  std::set<std::pair<std::string, std::uint32_t>> versions;
  std::size_t bytes = 0;
  for (const auto& program : programs) {
    if (!program) return invalid("a program is null");
    const Fingerprint fingerprint = program->fingerprint();
    if (Result<void> named = routing::check_name("program's name", fingerprint.name); !named) {
      return named;
    }
    if (fingerprint.version == 0 ||
        !versions.emplace(fingerprint.name, fingerprint.version).second) {
      return invalid(fmt::format("the versions of the program '{}' must differ, and start at 1",
                                 fingerprint.name));
    }
    bytes += encode(fingerprint).size();
  }
  if (bytes <= kMaxProfileBytes) return {};
  return invalid(fmt::format("the programs' names and schemas are over the limit of {} bytes",
                             kMaxProfileBytes));
}

}  // namespace

Result<void> validate(const NodeConfig& config) {
  const Limits& limits = config.limits;
  if (limits.max_message_bytes > kMaxMessageLimit) {
    return invalid("max-message-bytes must be at most 64MiB");
  }
  if (limits.max_connections == 0 || limits.max_requests_in_flight == 0 ||
      limits.max_buffered_bytes == 0 || limits.max_total_buffered_bytes == 0) {
    return invalid("the limits of connections, requests and buffered bytes must be at least 1");
  }
  if (limits.max_subscription_bytes == 0 || limits.max_subscription_bytes > std::size_t{1} << 40U) {
    return invalid("max-subscription-bytes must be from 1 byte to 1 TiB");
  }
  const Tuning& tuning = config.tuning;
  if (tuning.tick < std::chrono::milliseconds(2) || tuning.election_timeout < 4 * tuning.tick ||
      tuning.link_timeout < 4 * tuning.tick) {
    return invalid("a tick is at least 2 ms, and the election and link timeouts at least 4 ticks");
  }
  if (tuning.claim_timeout < std::chrono::seconds(1))
    return invalid("the claim timeout must be at least a second");
  if (tuning.replace_after < tuning.link_timeout) {
    return invalid(fmt::format("replace-after must be at least {} ms",
                               tuning.link_timeout / std::chrono::milliseconds(1)));
  }
  if (tuning.log_file_bytes < 1024 || tuning.log_files == 0 || tuning.transfer_chunk_bytes == 0) {
    return invalid("the log needs a file of at least 1024 bytes, and a chunk at least 1 byte");
  }
  if (!tuning.table.sound()) {
    return invalid(
        "a table's sizes must be from 1 byte to 64 MiB, a block no larger than a file, and its "
        "caps at least 1");
  }
  if (Result<void> caps = check_caps(tuning.caps); !caps) return caps;
  if (!config.join.empty() && !config.peers.empty()) {
    return invalid("a node either founds a cluster with its peers or joins one, not both");
  }
  if (!config.zone.empty()) {
    if (Result<void> named = routing::check_name("zone", config.zone); !named) return named;
  }
  return check_programs(config.programs).and_then([&config] { return check_peers(config); });
}

}  // namespace weir::node
