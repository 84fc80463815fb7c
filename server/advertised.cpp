#include "server/advertised.h"

#include <algorithm>

#include "real/address.h"

namespace weir::server {

void choose_advertised_addresses(ServerSettings& settings) {
  node::NodeConfig& node = settings.node;
  kafka::Config& kafka = settings.front_ends.kafka;
  // The flags have been parsed as addresses already.
  const auto parsed = [](const std::string& text) { return real::parse_address(text).value(); };
  const auto reachable = [&](real::Address address) {
    if (!real::is_wildcard(address)) return address;
    address.host = real::own_host(
        address, node.join.empty() ? std::nullopt : std::optional(parsed(node.join)));
    return address;
  };

  const bool told = !node.advertise.empty();
  const auto self = std::ranges::find(node.peers, node.id, &node::Peer::id);
  const real::Address given = parsed(told                       ? node.advertise
                                     : self != node.peers.end() ? self->address
                                                                : node.listen);
  real::Address own = reachable(given);
  if (own.host != given.host) node.advertise = real::to_string(own);

  if (kafka.listen.empty()) return;
  if (!kafka.advertise.empty()) {
    kafka.advertise = real::to_string(reachable(parsed(kafka.advertise)));
  }
  // Kafka's port may be open to other machines while the node's own is not.
  const real::Address port = parsed(kafka.listen);
  if (real::is_wildcard(port) && !told &&
      (real::is_wildcard(given) || real::is_loopback(given).value_or(false))) {
    own = reachable(port);
  }
  const std::string text = real::to_string(own);
  kafka.host = text.substr(0, text.rfind(':'));
}

}  // namespace weir::server
