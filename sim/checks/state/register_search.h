#pragma once

// Puts the accesses of one register before the search of weir/linearizability.h.

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/checks/history.h"
#include "weir/detail/order_search.h"

namespace weir::sim {

struct Access {
  const Operation* operation = nullptr;
  Moment invoked;
  /// `kNever` for a write that may take effect at any later time, or not at all.
  Moment completed = kNever;
  /// What the register holds just before. Only an access that never completed may leave it open.
  std::optional<Token> finds{};
  /// What it holds afterwards, unless this is a read.
  std::optional<Token> leaves{};
};

struct SearchResult {
  using Verdict = detail::OrderSearch::Verdict;

  Verdict verdict = Verdict::linearizable;
  /// At the end of the longest order found: what the register held, the last write, and the access
  /// that was due next and did not fit.
  Token held{};
  const Operation* last_write = nullptr;
  const Operation* stuck = nullptr;
};

/// `budget` bounds the steps that it may take back.
SearchResult search_order(const std::vector<Access>& accesses, std::uint64_t budget);

}  // namespace weir::sim
