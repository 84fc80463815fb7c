#pragma once

// The history's commands, arranged in the ways that several checks need.

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::sim {

/// One call of `execute`.
struct Attempt {
  const Operation* operation = nullptr;
  const Instruction* instruction = nullptr;
  /// At most one of these two is set. With neither, the outcome is unknown.
  const Receipt* receipt = nullptr;
  const Refused* refused = nullptr;

  /// It ran the command itself, between its invocation and its completion.
  [[nodiscard]] bool fresh() const { return receipt != nullptr && !receipt->replayed; }
};

using Attempts = std::vector<Attempt>;
/// A state's name and a partition's index.
using StatePartition = std::pair<std::string, std::uint32_t>;

/// Every list is in the order of invocation.
struct CommandIndex {
  explicit CommandIndex(const History& history);

  /// The attempts with this token that may have run it. Only deliberate repeats share a token.
  [[nodiscard]] const Attempts& possible_runs(Token token) const;

  std::map<RegisterName, Attempts> by_register;
  /// Those that got a receipt.
  std::map<StatePartition, Attempts> by_partition;
  /// Those that were not refused. An id stays with one register.
  std::map<std::pair<RegisterName, std::string>, Attempts> by_id;

 private:
  std::map<Token, Attempts> by_token_;
  Attempts none_;
};

}  // namespace weir::sim
