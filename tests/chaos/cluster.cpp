#include "tests/chaos/cluster.h"

#include <fmt/core.h>

#include <csignal>
#include <stdexcept>
#include <utility>

namespace weir::chaos {
namespace {

constexpr std::size_t kKeptLogBytes = 4096;

std::string end_of(const std::string& log) {
  return log.substr(log.size() - std::min(log.size(), kKeptLogBytes));
}

}  // namespace

Cluster::Cluster(const Network& network, std::filesystem::path programs)
    : network_(network), programs_(std::move(programs)) {
  revive();
}

std::vector<std::string> Cluster::servers() {
  std::vector<std::string> addresses;
  for (Host node = 1; node <= kNodes; ++node)
    addresses.push_back(Network::address_of(node) + ":7420");
  return addresses;
}

void Cluster::start(Host node) {
  std::string peers;
  for (Host peer = 1; peer <= kNodes; ++peer) {
    peers += fmt::format("{}{}={}", peer == 1 ? "" : ",", peer, servers()[peer - 1]);
  }
  const std::string id = std::to_string(node);
  nodes_[node].process = std::make_unique<test::Child>(
      network_.on(node, {programs_ / "chaos-server", "--insecure", "--data", data_ / id, "--node",
                         id, "--peers", peers}));
}

void Cluster::expect_well(Host node) {
  test::Child& process = *nodes_[node].process;
  if (!process.running()) {
    throw std::runtime_error(fmt::format("node {} has ended with status {}", node, process.wait()));
  }
  // Such as a replica that differs from its leader, or a damaged file.
  const std::string log = process.err();
  if (const std::size_t at = log.find("Z error "); at != std::string::npos) {
    throw std::runtime_error(fmt::format("node {} has logged an{}", node,
                                         log.substr(at + 1, log.find('\n', at) - at - 1)));
  }
}

void Cluster::kill(Host node) {
  Node& victim = nodes_[node];
  if (!victim.process) return;
  expect_well(node);
  victim.process->signal(SIGKILL);
  victim.earlier_log = end_of(victim.earlier_log + victim.process->err() + "(killed)\n");
  victim.process.reset();
}

void Cluster::pause(Host node) {
  if (nodes_[node].process) nodes_[node].process->signal(SIGSTOP);
}

void Cluster::revive() {
  for (Host node = 1; node <= kNodes; ++node) {
    if (!nodes_[node].process) start(node);
    nodes_[node].process->signal(SIGCONT);
    expect_well(node);
  }
}

void Cluster::verify() {
  for (Host node = 1; node <= kNodes; ++node) kill(node);
  for (Host node = 1; node <= kNodes; ++node) {
    test::Child verifier({programs_ / "weir", "verify", data_ / std::to_string(node)});
    if (verifier.wait() != 0) throw std::runtime_error(verifier.err());
  }
}

std::string Cluster::logs() const {
  std::string text;
  for (Host node = 1; node <= kNodes; ++node) {
    const auto& [process, earlier_log] = nodes_[node];
    text += fmt::format("The end of node {}'s log:\n{}\n", node,
                        end_of(earlier_log + (process ? process->err() : "")));
  }
  return text;
}

}  // namespace weir::chaos
