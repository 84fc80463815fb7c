#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "tests/process/child.h"
#include "weir/client.h"

namespace weir::bench {

/// `weir serve` on loopback, with its data in a new directory under `parent`.
class LoneNode {
 public:
  explicit LoneNode(const std::filesystem::path& parent);

  /// Kills it with SIGKILL, and waits until a new process is ready.
  void restart();

  [[nodiscard]] ClientOptions options() const { return {.servers = {port_.address()}}; }
  /// The most that the present process has had resident.
  [[nodiscard]] std::uint64_t peak_memory_bytes() const;
  [[nodiscard]] std::uint64_t disk_bytes() const;

 private:
  test::Scratch data_;
  test::ReservedPort port_;
  std::optional<test::Child> process_;
};

}  // namespace weir::bench
