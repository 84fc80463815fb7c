#pragma once

// A node's one memory budget, from which its limits take their defaults (docs/operations.md).

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/node/config.h"

namespace weir::node {

/// What the operator has chosen. The last three are as in `Limits`.
struct MemoryBudget {
  std::optional<std::size_t> total{};
  std::optional<std::size_t> max_buffered_bytes{};
  std::optional<std::size_t> max_total_buffered_bytes{};
  std::optional<std::size_t> max_subscription_bytes{};
};

/// Fills in what `budget` leaves open, and gives `config` its shares. `available` is the most
/// memory that the process may use. Fails if a chosen total is more than that, or too small for the
/// largest message.
Result<void> share_memory(MemoryBudget& budget, std::uint64_t available, NodeConfig& config);

}  // namespace weir::node
