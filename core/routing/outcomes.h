#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "core/routing/producer.h"

namespace weir::routing {

/// What became of each message of a batch, in turn. It refers to its arguments.
class Outcomes {
 public:
  Outcomes(const WriteOutcome& outcome, std::string_view destination);

  /// The outcome of the next message that is no repeat.
  [[nodiscard]] const Outcome& of_batch() const { return outcome_; }
  Outcome next();

 private:
  std::string_view destination_;
  Outcome outcome_;
  /// How many more messages share `outcome_`.
  std::uint64_t count_ = std::numeric_limits<std::uint64_t>::max();
  std::span<const wire::Repeat> repeats_;
  std::uint32_t position_ = 0;
};

}  // namespace weir::routing
