#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>

#include "tests/process/child.h"
#include "weir/client.h"

namespace weir::bench {

/// A cluster of `weir serve` on loopback, with its defaults but for `flags`, and its data in a new
/// directory under `parent`.
class Nodes {
 public:
  explicit Nodes(const std::filesystem::path& parent, std::size_t count = 1,
                 test::Words flags = {});

  /// Kills them all with SIGKILL, and waits until new processes are ready.
  void restart();
  void kill(NodeId node) { nodes_.at(node.value - 1).process.reset(); }

  [[nodiscard]] ClientOptions options() const;
  /// The most that one of the present processes has had resident.
  [[nodiscard]] std::uint64_t peak_memory_bytes() const;
  [[nodiscard]] std::chrono::duration<double> processor_time(NodeId node) const;
  [[nodiscard]] std::uint64_t disk_bytes() const;

 private:
  struct Member {
    test::ReservedPort port;
    std::optional<test::Child> process;
  };

  test::Scratch data_;
  test::Words flags_;
  std::deque<Member> nodes_;
};

}  // namespace weir::bench
