#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tests/chaos/network.h"

namespace weir::chaos {

/// The nodes' processes. Only the thread that made it may use it. Its methods throw if a node has
/// ended by itself or has logged an error.
class Cluster {
 public:
  /// Starts them all. `programs` is the directory of `chaos-server` and `weir`.
  Cluster(const Network& network, std::filesystem::path programs);

  [[nodiscard]] static std::vector<std::string> servers();

  void kill(Host node);
  void pause(Host node);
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
  };

  void start(Host node);
  void expect_well(Host node);

  const Network& network_;
  std::filesystem::path programs_;
  test::Scratch data_;
  std::array<Node, kNodes + 1> nodes_;
};

}  // namespace weir::chaos
