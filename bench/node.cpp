#include "bench/node.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "bench/results.h"
#include "weir/connect.h"

namespace weir::bench {

void raise_open_file_limit() {
  rlimit files{};
  test::checked(::getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
  files.rlim_cur = files.rlim_max;
  test::checked(::setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
}

Nodes::Nodes(const std::filesystem::path& parent, std::size_t count, test::Words flags,
             std::optional<std::string> program)
    : data_(parent),
      program_(std::move(program).value_or(WEIR_PROGRAM)),
      flags_(std::move(flags)),
      nodes_(count) {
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
    nodes_[i].process.emplace(test::Words{program_, "serve", "--data", data_ / id, "--node", id,
                                          "--peers", fmt::to_string(fmt::join(peers, ","))} +
                              flags_);
  }
  for (Member& node : nodes_) node.process->await("is ready");
}

void Nodes::await_settled() const {
  Client client = connect(options());
  for (const Stopwatch timer;; std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
    const ClusterStatus status = must(client.status());
    const auto active = std::ranges::count(status.nodes, NodeState::active, &NodeStatus::state);
    const auto led = [](const PartitionStatus& partition) { return partition.leader.has_value(); };
    if (status.settled && active == std::ssize(nodes_) &&
        std::ranges::all_of(status.partitions, led)) {
      return;
    }
    if (timer.seconds() > 600) {
      throw std::runtime_error(fmt::format("the cluster did not settle in ten minutes: {}",
                                           fmt::join(status.problems, "; ")));
    }
  }
}

void Nodes::await_quiet(std::chrono::seconds span) const {
  // An idle node still writes a little, to wake its own threads.
  constexpr std::uint64_t kIdleBytes = std::uint64_t{64} << 10U;
  std::uint64_t mark = written_bytes();
  auto since = std::chrono::steady_clock::now();
  const auto quiet = [&] {
    const auto now = std::chrono::steady_clock::now();
    if (const std::uint64_t written = written_bytes(); written - mark > kIdleBytes) {
      mark = written;
      since = now;
    }
    return now - since >= span;
  };
  if (!test::eventually(quiet, std::chrono::hours(1))) {
    throw std::runtime_error("the nodes have written for an hour with no client");
  }
}

void Nodes::hand_off(const std::string& destination, const std::vector<NodeId>& to) const {
  await_settled();
  Client client = connect(options());
  must(client.await_handoff(must(client.begin_handoff(destination, 0, to))).get());
  await_settled();
}

std::string Nodes::command(const test::Words& words, test::Words environment) const {
  using test::operator+;
  environment.push_back("WEIR_SERVER=" + nodes_.front().port.address());
  test::Child client(test::Words{program_} + words, std::move(environment));
  if (client.wait(std::chrono::minutes(10)) != 0) {
    throw std::runtime_error(
        fmt::format("`{} {}` failed: {}", program_, fmt::join(words, " "), client.err()));
  }
  return client.out();
}

ClientOptions Nodes::options() const {
  ClientOptions options{.servers = {}, .timeout = std::chrono::minutes(10)};
  for (const Member& node : nodes_) options.servers.push_back(node.port.address());
  return options;
}

std::uint64_t Nodes::process_figure(NodeId node, std::string_view file,
                                    std::string_view label) const {
  const test::Child& process = nodes_.at(node.value - 1).process.value();
  std::ifstream words(fmt::format("/proc/{}/{}", process.pid(), file));
  for (std::string word; word != label && words >> word;) {
  }
  std::uint64_t figure = 0;
  if (!(words >> figure)) throw std::runtime_error("a node has ended: " + process.err());
  return figure;
}

std::uint64_t Nodes::peak_memory_bytes() const {
  std::uint64_t peak = 0;
  for (NodeId node(1); node.value <= nodes_.size(); ++node) {
    peak = std::max(peak, peak_memory_bytes(node));
  }
  return peak;
}

std::uint64_t Nodes::peak_memory_bytes(NodeId node) const {
  return process_figure(node, "status", "VmHWM:") << 10U;
}

void Nodes::reset_peak_memory() const {
  for (const Member& node : nodes_) {
    test::write_file(fmt::format("/proc/{}/clear_refs", node.process->pid()), "5");
  }
}

std::uint64_t Nodes::memory_bytes(NodeId node) const {
  return process_figure(node, "status", "VmRSS:") << 10U;
}

std::uint64_t Nodes::written_bytes() const {
  std::uint64_t bytes = 0;
  for (NodeId node(1); node.value <= nodes_.size(); ++node) bytes += written_bytes(node);
  return bytes;
}

std::uint64_t Nodes::written_bytes(NodeId node) const {
  return process_figure(node, "io", "wchar:");
}

std::optional<double> Nodes::metric(NodeId node, std::string_view name) const {
  constexpr std::string_view kAnnouncement = "http://127.0.0.1:";
  constexpr std::string_view kRequest = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
  const std::string log = nodes_.at(node.value - 1).process.value().err();
  const std::size_t announced = log.find(kAnnouncement);
  if (announced == std::string::npos) throw std::runtime_error("a node serves no metrics");
  const real::Descriptor connection = test::dial(
      static_cast<std::uint16_t>(std::stoi(log.substr(announced + kAnnouncement.size()))));
  test::checked(::send(connection.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL), "send");
  std::string page;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = ::recv(connection.get(), chunk.data(), chunk.size(), 0)) > 0;) {
    page.append(chunk.data(), static_cast<std::size_t>(size));
  }
  if (!page.starts_with("HTTP/1.1 200"))
    throw std::runtime_error("a node gave no metrics: " + page);
  const std::string line = fmt::format("\n{} ", name);
  const std::size_t found = page.find(line);
  if (found == std::string::npos) return std::nullopt;
  return std::stod(page.substr(found + line.size()));
}

std::chrono::duration<double> processor_time_of(const test::Child& process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process.pid(), &clock) != 0 || ::clock_gettime(clock, &used) != 0)
    throw std::runtime_error("a server has ended");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

std::chrono::duration<double> Nodes::processor_time() const {
  std::chrono::duration<double> sum{};
  for (const Member& each : nodes_) {
    if (each.process) sum += processor_time_of(*each.process);
  }
  return sum;
}

std::chrono::duration<double> Nodes::processor_time(NodeId node) const {
  return processor_time_of(nodes_.at(node.value - 1).process.value());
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
