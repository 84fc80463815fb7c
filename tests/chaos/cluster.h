#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/world/rng.h"
#include "tests/chaos/network.h"

namespace weir::chaos {

/// The nodes' processes. Only the thread that made it may use it. Its methods throw if a node has
/// ended by itself, or has logged an error that no damage explains.
class Cluster {
 public:
  /// Starts them all. `programs` is the directory of `chaos-server` and `weir`.
  Cluster(const Network& network, std::filesystem::path programs);

  [[nodiscard]] static std::vector<std::string> servers();

  void kill(Host node);
  void pause(Host node);
  /// Kills it, and changes, cuts short or deletes one of its files.
  void damage(Host node, sim::Rng& rng);
  /// Whether no node has damage that it has yet to find, or to be repaired of.
  [[nodiscard]] bool whole();
  /// Starts those that were killed, and lets the paused ones go on.
  void revive();
  /// Kills them all, and has `weir verify` check their directories.
  void verify();
  /// The end of each node's log.
  [[nodiscard]] std::string logs() const;

 private:
  struct Node {
    std::unique_ptr<test::Child> process;
    std::string earlier_log;
    /// It was started with damage.
    bool damaged = false;
  };

  void start(Host node);
  void expect_well(Host node);
  [[nodiscard]] bool settled() const;

  const Network& network_;
  std::filesystem::path programs_;
  test::Scratch data_;
  std::array<Node, kNodes + 1> nodes_;
  std::optional<Host> damaged_;
  std::set<Host> ever_damaged_;
};

}  // namespace weir::chaos
