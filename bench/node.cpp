#include "bench/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <stdexcept>

namespace weir::bench {

Nodes::Nodes(const std::filesystem::path& parent, std::size_t count, test::Words flags)
    : data_(parent), flags_(std::move(flags)), nodes_(count) {
  restart();
}

void Nodes::restart() {
  using test::operator+;
  std::vector<std::string> peers;
  for (Member& node : nodes_) {
    node.process.reset();
    peers.push_back(fmt::format("{}={}", peers.size() + 1, node.port.address()));
  }
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const std::string id = std::to_string(i + 1);
    nodes_[i].process.emplace(test::Words{WEIR_PROGRAM, "serve", "--data", data_ / id, "--node", id,
                                          "--peers", fmt::to_string(fmt::join(peers, ","))} +
                              flags_);
  }
  for (Member& node : nodes_) node.process->await("is ready");
}

ClientOptions Nodes::options() const {
  ClientOptions options{.servers = {}, .timeout = std::chrono::minutes(10)};
  for (const Member& node : nodes_) options.servers.push_back(node.port.address());
  return options;
}

std::uint64_t Nodes::peak_memory_bytes() const {
  std::uint64_t peak = 0;
  for (const Member& node : nodes_) {
    std::ifstream status(fmt::format("/proc/{}/status", node.process->pid()));
    for (std::string word; word != "VmHWM:" && status >> word;) {
    }
    std::uint64_t kibibytes = 0;
    if (!(status >> kibibytes))
      throw std::runtime_error("a node has ended: " + node.process->err());
    peak = std::max(peak, kibibytes << 10U);
  }
  return peak;
}

std::chrono::duration<double> Nodes::processor_time(NodeId node) const {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(nodes_.at(node.value - 1).process->pid(), &clock) != 0 ||
      ::clock_gettime(clock, &used) != 0) {
    throw std::runtime_error(fmt::format("node {} has ended", node.value));
  }
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

std::uint64_t Nodes::disk_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data_.path())) {
    std::error_code gone;  // The node removes files meanwhile.
    const std::uintmax_t size = entry.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

}  // namespace weir::bench
