#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/process/child.h"
#include "weir/client.h"

namespace weir::bench {

/// As far as is allowed, for this process and for those that it starts from now on.
void raise_open_file_limit();

std::chrono::duration<double> processor_time_of(const test::Child& process);

/// A cluster of `weir serve` on loopback, with its defaults but for `flags`, and its data in a new
/// directory under `parent`. `program`, if given, takes the place of `weir`.
class Nodes {
 public:
  explicit Nodes(const std::filesystem::path& parent, std::size_t count = 1, test::Words flags = {},
                 std::optional<std::string> program = std::nullopt);

  /// Kills them all with SIGKILL, and waits until new processes are ready.
  void restart();
  void kill(NodeId node) { nodes_.at(node.value - 1).process.reset(); }

  /// Waits until all nodes are active, nothing moves, and every partition has a leader.
  void await_settled() const;
  /// Waits until the nodes have written next to nothing for `span`, which shows that their
  /// checkpoints, merges and migrations have ended.
  void await_quiet(std::chrono::seconds span) const;
  /// Moves a destination's first partition, which then stays on those nodes.
  void hand_off(const std::string& destination, const std::vector<NodeId>& to) const;

  /// Runs the nodes' own program as a client of the first node, and gives its output. Throws if it
  /// fails. `environment` is as for `test::Child`.
  std::string command(const test::Words& words, test::Words environment = {}) const;

  [[nodiscard]] ClientOptions options() const;
  /// The most that one of the present processes has had resident.
  [[nodiscard]] std::uint64_t peak_memory_bytes() const;
  [[nodiscard]] std::uint64_t peak_memory_bytes(NodeId node) const;
  /// The peaks start again from what is resident now.
  void reset_peak_memory() const;
  [[nodiscard]] std::uint64_t memory_bytes(NodeId node) const;
  /// What the present processes have passed to `write` and its kin. Sockets do not count.
  [[nodiscard]] std::uint64_t written_bytes() const;
  [[nodiscard]] std::uint64_t written_bytes(NodeId node) const;
  /// Nothing if the node has no such metric. The flags must include `--metrics 127.0.0.1:0`.
  [[nodiscard]] std::optional<double> metric(NodeId node, std::string_view name) const;
  /// Of the nodes that run.
  [[nodiscard]] std::chrono::duration<double> processor_time() const;
  [[nodiscard]] std::chrono::duration<double> processor_time(NodeId node) const;
  [[nodiscard]] std::uint64_t disk_bytes() const;

 private:
  struct Member {
    test::ReservedPort port;
    std::optional<test::Child> process;
  };

  /// The number after `label` in a file of the node's directory in /proc.
  [[nodiscard]] std::uint64_t process_figure(NodeId node, std::string_view file,
                                             std::string_view label) const;

  test::Scratch data_;
  std::string program_;
  test::Words flags_;
  std::deque<Member> nodes_;
};

}  // namespace weir::bench
