// A key stays in one partition, whose sequences follow real time, each task's calls, and the order
// in which the registers took the writes.

#include <algorithm>

#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

void check_sequences_follow_time(const Attempts& attempts, Judge& judge) {
  Attempts by_completion = attempts;
  std::ranges::sort(by_completion, {}, [](const Attempt& one) { return one.operation->completed; });
  auto next = by_completion.begin();
  const Attempt* highest = nullptr;
  for (const Attempt& attempt : attempts) {
    judge.expect(attempt.receipt->sequence > 0, {attempt.operation}, "A receipt has no sequence.");
    for (; next->operation->completed < attempt.operation->invoked; ++next) {
      if (highest == nullptr || next->receipt->sequence > highest->receipt->sequence) {
        highest = &*next;
      }
    }
    if (highest == nullptr || !attempt.fresh()) continue;
    judge.expect(highest->receipt->sequence < attempt.receipt->sequence,
                 {highest->operation, attempt.operation},
                 "A command got sequence {} after sequence {} had been acknowledged.",
                 attempt.receipt->sequence, highest->receipt->sequence);
  }
}

void check_sequences_follow_calls(const Attempts& attempts, Judge& judge) {
  std::map<std::string_view, const Attempt*> latest;
  for (const Attempt& attempt : attempts) {
    // With no id to share, a replayed receipt is that of the attempt's own earlier try.
    const bool own = attempt.fresh() || !attempt.instruction->id;
    if (!own || !attempt.instruction->keyed) continue;
    const Attempt* before = std::exchange(latest[attempt.operation->task], &attempt);
    if (before == nullptr) continue;
    judge.expect(before->receipt->sequence < attempt.receipt->sequence,
                 {before->operation, attempt.operation},
                 "Two commands of {} to one partition took effect out of order.",
                 attempt.operation->task);
  }
}

void check_register_order(const Case& run, const RegisterName& target, const Attempts& attempts,
                          Judge& judge) {
  const Attempt* first = nullptr;
  std::map<std::uint64_t, const Attempt*> applied;
  for (const Attempt& attempt : attempts) {
    if (attempt.receipt == nullptr) continue;
    if (first == nullptr) first = &attempt;
    judge.expect(first->receipt->partition == attempt.receipt->partition,
                 {first->operation, attempt.operation}, "{} is in two partitions.", target);
    if (attempt.receipt->applied) applied.try_emplace(attempt.receipt->sequence, &attempt);
  }
  const auto trail = run.evidence.trails.find(target);
  if (trail == run.evidence.trails.end()) return;
  auto place = trail->second.begin();
  const Operation* before = nullptr;
  for (const auto& [sequence, attempt] : applied) {
    place = std::find(place, trail->second.end(), attempt->instruction->token);
    judge.expect(place != trail->second.end(), {before, attempt->operation},
                 "{} did not take its writes in the order of their sequences.", target);
    ++place;
    before = attempt->operation;
  }
}

}  // namespace

void check_command_ordering(const Case& run, Judge& judge) {
  for (const auto& [partition, attempts] : run.command_index.by_partition) {
    check_sequences_follow_time(attempts, judge);
    check_sequences_follow_calls(attempts, judge);
  }
  for (const auto& [target, attempts] : run.command_index.by_register) {
    check_register_order(run, target, attempts, judge);
  }
}

}  // namespace weir::sim
