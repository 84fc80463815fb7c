#pragma once

// What passes between weir/linearizability.h and the simulator. Not part of the API.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace weir::sim::detail {

/// An operation, between two readings of a counter that never goes back.
struct Interval {
  std::uint64_t invoked = 0;
  /// Nothing if it may take effect at any later time, or not at all.
  std::optional<std::uint64_t> completed{};
  /// It changes no state, whichever it meets.
  bool only_reads = false;
};

/// The state after an operation, or nothing if the operation's answer does not fit `state`. States
/// are numbers, and the first is zero.
using Transition =
    std::function<std::optional<std::uint64_t>(std::uint64_t state, std::size_t operation)>;

struct OrderSearch {
  enum class Verdict : std::uint8_t { linearizable, impossible, out_of_budget };

  Verdict verdict = Verdict::linearizable;
  /// At the end of the longest order found: the state, the last operation that changed it, and the
  /// one that was due next and did not fit.
  std::uint64_t state = 0;
  std::optional<std::size_t> last_change{};
  std::size_t stuck = 0;
};

/// The steps that a search may take back.
inline constexpr std::uint64_t kSearchBudget = 200'000;

/// Looks for an order that respects real time and explains every answer.
OrderSearch search_order(const std::vector<Interval>& operations, const Transition& transition,
                         std::uint64_t budget = kSearchBudget);

/// These two put a call and its result into the trace and the pictures of the run that is under
/// way. The first returns the call's number there, which is zero outside a run.
std::uint64_t note_call(const std::string& call);
void note_result(std::uint64_t number, const std::string& result, bool succeeded);
/// Fails the run as `linearizability`, with these calls as its proof. Throws outside a run.
void convict_history(const std::string& why, const std::vector<std::uint64_t>& calls);
void count_histories(std::uint64_t operations);

}  // namespace weir::sim::detail
