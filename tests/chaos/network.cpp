#include "tests/chaos/network.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <future>
#include <sstream>
#include <stdexcept>

namespace weir::chaos {
namespace {

using test::checked;

constexpr const char* kEmptyRules =
    "nft 'flush ruleset; add table ip chaos; "
    "add chain ip chaos input { type filter hook input priority 0; }'";

real::Descriptor own_namespace() {
  return real::Descriptor(
      checked(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "open"));
}

void leave_the_hosts_network() {
  if (::unshare(CLONE_NEWNET) == 0) return;
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  checked(::unshare(CLONE_NEWUSER | CLONE_NEWNET), "unshare");
  test::write_file("/proc/self/setgroups", "deny");
  test::write_file("/proc/self/uid_map", fmt::format("0 {} 1", user));
  test::write_file("/proc/self/gid_map", fmt::format("0 {} 1", group));
}

}  // namespace

Result<Network> Network::make() try {
  leave_the_hosts_network();
  Network network;
  network.namespaces_.push_back(own_namespace());
  network.run(kClients, fmt::format("ip link add name hub type bridge; ip link set hub up; "
                                    "ip address add {}/24 dev hub",
                                    address_of(kClients)));
  for (Host node = 1; node <= kNodes; ++node) network.add_host(node);
  return network;
} catch (const std::runtime_error& error) {
  return fail(ErrorCode::denied, error.what());
}

void Network::add_host(Host host) {
  // A thread has a namespace of its own, which outlives it for as long as the descriptor is open.
  namespaces_.push_back(std::async(std::launch::async, [] {
                          checked(::unshare(CLONE_NEWNET), "unshare");
                          return own_namespace();
                        }).get());
  run(kClients, fmt::format("ip link add name port{0} type veth peer name wire netns {1}; "
                            "ip link set port{0} master hub up",
                            host, path_of(host)));
  run(host, fmt::format("ip link set lo up; ip link set wire up; ip address add {}/24 dev wire; {}",
                        address_of(host), kEmptyRules));
}

std::string Network::address_of(Host host) {
  return fmt::format("192.0.2.{}", host == kClients ? 100 : host);
}

std::string Network::path_of(Host host) const {
  return fmt::format("/proc/{}/fd/{}", ::getpid(), namespaces_.at(host).get());
}

test::Words Network::on(Host host, const test::Words& command) const {
  return test::operator+({"nsenter", "--net=" + path_of(host)}, command);
}

std::string Network::run(Host host, const std::string& script) const {
  test::Child shell(on(host, {"sh", "-ec", script}), {"PATH=/usr/sbin:/usr/bin:/sbin:/bin"});
  if (shell.wait() == 0) return shell.out();
  throw std::runtime_error(fmt::format("'{}' failed: {}", script, shell.err()));
}

void Network::deafen(Host node, const std::vector<Host>& senders) const {
  std::string rules;
  for (const Host sender : senders) {
    rules += fmt::format("add rule ip chaos input ip saddr {} counter drop;", address_of(sender));
  }
  run(node, fmt::format("nft '{}'", rules));
}

std::uint64_t Network::heal() const {
  std::uint64_t dropped = 0;
  for (Host node = 1; node <= kNodes; ++node) {
    std::istringstream words(run(node, "nft list ruleset; nft flush chain ip chaos input"));
    for (std::string word; words >> word;) {
      if (std::uint64_t packets = 0; word == "packets" && words >> packets) dropped += packets;
    }
  }
  return dropped;
}

}  // namespace weir::chaos
