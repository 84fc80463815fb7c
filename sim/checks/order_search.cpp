// The search of Wing and Gong, with Lowe's memory of the configurations that have been tried.

#include "weir/detail/order_search.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

namespace weir::sim::detail {
namespace {

class OrderSearcher {
 public:
  /// In which orders it tries operations in doubt that follow one another.
  enum class Doubts : std::uint8_t { as_invoked, in_any_order };

  OrderSearcher(const std::vector<Interval>& operations, const Transition& transition,
                Doubts doubts)
      : operations_(operations), transition_(transition), doubts_(doubts) {
    std::vector<std::size_t> all(operations.size());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(all, {}, [&](std::size_t index) {
      return std::tuple(operations[index].invoked, operations[index].completed, index);
    });
    for (const std::size_t index : all) {
      if (operations[index].completed) {
        certain_.push_back(index);
      } else if (!operations[index].only_reads) {
        doubtful_.push_back(index);
      }
    }
    placed_.resize(operations.size());
  }

  OrderSearch run(std::uint64_t budget) {
    while (first_open_ < certain_.size()) {
      std::vector<Move> moves = next_moves();
      // Only a fork is worth remembering: from anywhere else there is one way on.
      if (moves.size() > 1 && !is_new()) moves.clear();
      while (moves.empty()) {
        if (path_.empty()) return conclude(OrderSearch::Verdict::impossible);
        if (budget-- == 0) return conclude(OrderSearch::Verdict::out_of_budget);
        moves = take_back();
      }
      make(std::move(moves));
    }
    return {};
  }

 private:
  struct Move {
    std::size_t operation;
    std::uint64_t state;
  };
  struct Step {
    std::size_t operation;
    std::vector<Move> untried;
    // As they were before the step.
    std::uint64_t state;
    std::size_t first_open;
    std::optional<std::size_t> last_change;
  };
  using Operations = std::vector<std::size_t>;

  /// The most promising is last.
  std::vector<Move> next_moves() {
    std::vector<Move> fitting;
    std::size_t due = certain_[first_open_];
    for (std::size_t at = first_open_; at < certain_.size() && begins_before(certain_[at], due);
         ++at) {
      const std::size_t index = certain_[at];
      if (placed_[index]) continue;
      if (operations_[index].completed < operations_[due].completed) due = index;
      const std::optional<std::uint64_t> next = transition_(state_, index);
      if (!next) continue;
      // A read changes nothing, so it is never wrong to place it as soon as it fits.
      if (operations_[index].only_reads) return {{index, *next}};
      fitting.push_back({index, *next});
    }
    // Of two orders that get as far, the one with fewer guesses explains more.
    if (const std::size_t depth = path_.size() - doubts_placed_.size() + 1; depth > deepest_) {
      deepest_ = depth;
      furthest_ = {.state = state_, .last_change = last_change_, .stuck = due};
    }
    std::vector<Move> moves = doubtful_moves(due);
    moves.insert(moves.end(), fitting.rbegin(), fitting.rend());
    return moves;
  }

  [[nodiscard]] bool begins_before(std::size_t index, std::size_t ends) const {
    return operations_[index].invoked <= operations_[ends].completed.value();
  }

  /// An operation in doubt need not be placed where it changes nothing, nor where it undoes all
  /// that another in doubt has just done.
  [[nodiscard]] std::vector<Move> doubtful_moves(std::size_t due) const {
    const bool after_doubt = !path_.empty() && !operations_[path_.back().operation].completed;
    std::vector<Move> moves;
    for (const std::size_t index : doubtful_) {
      if (!begins_before(index, due)) break;
      if (placed_[index]) continue;
      if (after_doubt && doubts_ == Doubts::as_invoked &&
          operations_[index].invoked < operations_[path_.back().operation].invoked) {
        continue;
      }
      const std::optional<std::uint64_t> next = transition_(state_, index);
      if (!next || *next == state_) continue;
      if (after_doubt && transition_(path_.back().state, index) == next) continue;
      moves.push_back({index, *next});
    }
    return moves;
  }

  /// False if the search has been here before, with the same operations in doubt left, or more.
  bool is_new() {
    Operations ahead;
    const std::size_t first = certain_[first_open_];
    for (std::size_t at = first_open_; at < certain_.size() && begins_before(certain_[at], first);
         ++at) {
      if (placed_[certain_[at]]) ahead.push_back(at);
    }
    Operations doubts = doubts_placed_;
    std::ranges::sort(doubts);
    std::vector<Operations>& before = visited_[{state_, first_open_, std::move(ahead)}];
    const auto needed_less = [&](const Operations& other) {
      return std::ranges::includes(doubts, other);
    };
    if (std::ranges::any_of(before, needed_less)) return false;
    before.push_back(std::move(doubts));
    return true;
  }

  void make(std::vector<Move> moves) {
    const Move move = moves.back();
    moves.pop_back();
    path_.push_back({move.operation, std::move(moves), state_, first_open_, last_change_});
    placed_[move.operation] = true;
    if (!operations_[move.operation].completed) doubts_placed_.push_back(move.operation);
    if (std::exchange(state_, move.state) != move.state) last_change_ = move.operation;
    while (first_open_ < certain_.size() && placed_[certain_[first_open_]]) ++first_open_;
  }

  /// Returns the alternatives to the step.
  std::vector<Move> take_back() {
    Step step = std::move(path_.back());
    path_.pop_back();
    placed_[step.operation] = false;
    if (!operations_[step.operation].completed) doubts_placed_.pop_back();
    state_ = step.state;
    first_open_ = step.first_open;
    last_change_ = step.last_change;
    return std::move(step.untried);
  }

  OrderSearch conclude(OrderSearch::Verdict verdict) {
    furthest_.verdict = verdict;
    return furthest_;
  }

  const std::vector<Interval>& operations_;
  const Transition& transition_;
  Doubts doubts_;
  /// Each in the order of invocation.
  Operations certain_;
  Operations doubtful_;

  std::vector<bool> placed_;
  Operations doubts_placed_;
  std::size_t first_open_ = 0;
  std::uint64_t state_ = 0;
  std::optional<std::size_t> last_change_;
  std::vector<Step> path_;
  /// By the state and the certain operations that were placed, the sets of those in doubt.
  std::map<std::tuple<std::uint64_t, std::size_t, Operations>, std::vector<Operations>> visited_;

  std::size_t deepest_ = 0;
  OrderSearch furthest_;
};

}  // namespace

OrderSearch search_order(const std::vector<Interval>& operations, const Transition& transition,
                         std::uint64_t budget) {
  // N operations in doubt have 2^N subsets, and more than N! sequences.
  using enum OrderSearcher::Doubts;
  const OrderSearch likely = OrderSearcher(operations, transition, as_invoked).run(budget);
  if (likely.verdict == OrderSearch::Verdict::linearizable) return likely;
  return OrderSearcher(operations, transition, in_any_order).run(budget);
}

}  // namespace weir::sim::detail
