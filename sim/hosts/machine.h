#pragma once

#include <cstdint>

#include "sim/world/world.h"

namespace weir::sim {

/// A host with a disk, whose program runs whenever nothing holds it down.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  [[nodiscard]] virtual Host& host() const = 0;
  /// Null while it is down.
  [[nodiscard]] virtual Process* process() const = 0;
  /// Each of these two holds it down until a matching `release`.
  virtual void crash() = 0;
  virtual PowerLoss cut_power(std::uint32_t keep_percent) = 0;
  virtual void release() = 0;
  /// Those that it has not even tried, since it knew that the disk was full.
  [[nodiscard]] virtual std::uint64_t writes_refused_for_space() const { return 0; }

 protected:
  ~Machine() = default;
};

}  // namespace weir::sim
