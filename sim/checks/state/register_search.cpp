#include "sim/checks/state/register_search.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

namespace weir::sim {
namespace {

class RegisterSearch {
 public:
  explicit RegisterSearch(std::vector<Access> accesses)
      : accesses_(std::move(accesses)), placed_(accesses_.size()) {
    std::ranges::sort(accesses_, {}, [](const Access& access) {
      return std::tuple(access.completed == kNever, access.invoked, access.completed,
                        access.operation->number);
    });
    certain_ =
        std::ranges::count_if(accesses_, [](const Access& one) { return one.completed != kNever; });
  }

  SearchResult run(std::uint64_t budget) {
    while (first_open_ < certain_) {
      std::vector<std::size_t> options = choices();
      // Only a fork is worth remembering: from anywhere else there is one way on.
      if (options.size() > 1 && !visited_.emplace(held_, placed_).second) options.clear();
      while (options.empty()) {
        if (path_.empty()) return conclude(SearchResult::Verdict::impossible);
        if (budget-- == 0) return conclude(SearchResult::Verdict::out_of_budget);
        options = take_back();
      }
      place(std::move(options));
    }
    return {};
  }

 private:
  struct Step {
    std::size_t access;
    std::vector<std::size_t> untried;
    // As they were before the step.
    Token held;
    std::size_t first_open;
    const Operation* last_write;
  };

  /// The accesses that can come next, the most promising last.
  std::vector<std::size_t> choices() {
    std::vector<std::size_t> fitting;
    std::set<Token> wanted;
    const Access* due = &accesses_[first_open_];
    for (std::size_t at = first_open_; at < certain_ && accesses_[at].invoked < due->completed;
         ++at) {
      const Access& access = accesses_[at];
      if (placed_[at]) continue;
      if (access.completed < due->completed) due = &access;
      wanted.insert(access.finds.value());
      if (access.finds != held_) continue;
      // A read changes nothing, so it is never wrong to place it as soon as it fits.
      if (!access.leaves) return {at};
      fitting.push_back(at);
    }
    if (certain_placed_ >= deepest_) {
      deepest_ = certain_placed_ + 1;
      furthest_ = {.held = held_, .last_write = last_write_, .stuck = due->operation};
    }
    std::vector<std::size_t> options = useful_doubts(std::move(wanted), due->completed);
    options.insert(options.end(), fitting.rbegin(), fitting.rend());
    return options;
  }

  /// Every certain access tells what it found. So a write in doubt need only be placed right before
  /// one that finds its token, or before a chain of conditional writes that leads to such a one.
  [[nodiscard]] std::vector<std::size_t> useful_doubts(std::set<Token> wanted, Moment by) const {
    std::vector<std::size_t> useful;
    for (bool grew = true; std::exchange(grew, false);) {
      useful.clear();
      for (std::size_t at = certain_; at < accesses_.size() && accesses_[at].invoked < by; ++at) {
        const Access& write = accesses_[at];
        if (placed_[at] || !wanted.contains(write.leaves.value())) continue;
        if (write.finds && wanted.insert(*write.finds).second) grew = true;
        if (write.finds.value_or(held_) == held_ && write.leaves != held_) useful.push_back(at);
      }
    }
    return useful;
  }

  void place(std::vector<std::size_t> options) {
    const std::size_t at = options.back();
    options.pop_back();
    path_.push_back({at, std::move(options), held_, first_open_, last_write_});
    placed_[at] = true;
    if (at < certain_) ++certain_placed_;
    if (const Access& access = accesses_[at]; access.leaves) {
      held_ = *access.leaves;
      last_write_ = access.operation;
    }
    while (first_open_ < certain_ && placed_[first_open_]) ++first_open_;
  }

  /// Returns the alternatives to the step.
  std::vector<std::size_t> take_back() {
    Step step = std::move(path_.back());
    path_.pop_back();
    placed_[step.access] = false;
    if (step.access < certain_) --certain_placed_;
    held_ = step.held;
    first_open_ = step.first_open;
    last_write_ = step.last_write;
    return std::move(step.untried);
  }

  SearchResult conclude(SearchResult::Verdict verdict) {
    furthest_.verdict = verdict;
    return furthest_;
  }

  /// The certain ones and then those in doubt, each in the order of invocation.
  std::vector<Access> accesses_;
  std::size_t certain_ = 0;

  std::vector<bool> placed_;
  std::size_t certain_placed_ = 0;
  std::size_t first_open_ = 0;
  Token held_;
  const Operation* last_write_ = nullptr;
  std::vector<Step> path_;
  std::set<std::pair<Token, std::vector<bool>>> visited_;

  std::size_t deepest_ = 0;
  SearchResult furthest_;
};

}  // namespace

SearchResult search_order(std::vector<Access> accesses, std::uint64_t budget) {
  return RegisterSearch(std::move(accesses)).run(budget);
}

}  // namespace weir::sim
