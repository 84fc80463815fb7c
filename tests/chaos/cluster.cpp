#include "tests/chaos/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <sstream>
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
  nodes_[node].damaged = damaged_ == node;
  nodes_[node].process = std::make_unique<test::Child>(
      network_.on(node, {programs_ / "chaos-server", "--insecure", "--data", data_ / id, "--node",
                         id, "--peers", peers}));
}

void Cluster::expect_well(Host node) {
  test::Child& process = *nodes_[node].process;
  if (!process.running()) {
    throw std::runtime_error(fmt::format("node {} has ended with status {}", node, process.wait()));
  }
  if (nodes_[node].damaged) return;
  // Such as a replica that differs from the others, or a damaged file.
  std::istringstream log(process.err());
  for (std::string line; std::getline(log, line);) {
    const bool copied_damage = std::ranges::any_of(ever_damaged_, [&line](Host source) {
      return line.ends_with(fmt::format("from node {} fails its checksum", source));
    });
    if (line.find("Z error ") != std::string::npos && !copied_damage) {
      throw std::runtime_error(fmt::format("node {} has logged: {}", node, line));
    }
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

void Cluster::damage(Host node, sim::Rng& rng) {
  kill(node);
  damaged_ = node;
  ever_damaged_.insert(node);
  const std::array kinds{"log-",   "log-",    ".checkpoint", ".segment",
                         ".index", "catalog", "identity"};
  std::vector<std::filesystem::path> files;
  while (files.empty()) {
    const std::string kind = rng.pick(kinds);
    for (const auto& file : std::filesystem::directory_iterator(data_ / std::to_string(node))) {
      if (file.path().filename().string().find(kind) != std::string::npos && file.file_size() > 0) {
        files.push_back(file);
      }
    }
  }
  const std::filesystem::path file = rng.pick(files);
  std::string bytes = test::read_file(file);
  const std::size_t at = rng.below(bytes.size());
  if (rng.percent(20)) return static_cast<void>(std::filesystem::remove(file));
  if (rng.percent(25)) {
    bytes.resize(at);
  } else if (rng.percent(50)) {
    bytes[at] = static_cast<char>(bytes[at] ^ 1);
  } else {
    const std::size_t sector = at - at % 4096;
    std::fill_n(&bytes[sector], std::min<std::size_t>(4096, bytes.size() - sector), '\0');
  }
  test::write_file(file, bytes);
}

bool Cluster::settled() const {
  test::Child status({programs_ / "weir", "status", "--timeout", "2s", "--server",
                      fmt::format("{}", fmt::join(servers(), ","))});
  return status.wait() == 0 && status.out().find(", settled") != std::string::npos;
}

bool Cluster::whole() {
  if (!damaged_) return true;
  if (!settled()) return false;
  // Damage to a segment may have gone unseen so far.
  const Host node = *damaged_;
  kill(node);
  test::Child verifier({programs_ / "weir", "verify", data_ / std::to_string(node)});
  if (verifier.wait() == 0) damaged_.reset();
  start(node);
  return !damaged_;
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
    const Node& each = nodes_[node];
    text += fmt::format("The end of node {}'s log:\n{}\n", node,
                        end_of(each.earlier_log + (each.process ? each.process->err() : "")));
  }
  return text;
}

}  // namespace weir::chaos
