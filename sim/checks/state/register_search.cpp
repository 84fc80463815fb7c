#include "sim/checks/state/register_search.h"

#include <algorithm>

namespace weir::sim {

SearchResult search_order(const std::vector<Access>& accesses, std::uint64_t budget) {
  std::vector<Moment> moments;
  for (const Access& access : accesses)
    moments.insert(moments.end(), {access.invoked, access.completed});
  std::ranges::sort(moments);
  const auto rank = [&moments](Moment moment) {
    return static_cast<std::uint64_t>(std::ranges::lower_bound(moments, moment) - moments.begin());
  };
  std::vector<detail::Interval> intervals;
  for (const Access& access : accesses) {
    intervals.push_back({.invoked = rank(access.invoked), .only_reads = !access.leaves});
    if (access.completed != kNever) intervals.back().completed = rank(access.completed);
  }
  const auto transition = [&](std::uint64_t state, std::size_t index) {
    const Token held(state);
    const Access& access = accesses[index];
    return access.finds.value_or(held) == held ? std::optional(access.leaves.value_or(held).value)
                                               : std::nullopt;
  };
  const detail::OrderSearch found = detail::search_order(intervals, transition, budget);
  if (found.verdict == SearchResult::Verdict::linearizable) return {};
  return {found.verdict, Token(found.state),
          found.last_change ? accesses[*found.last_change].operation : nullptr,
          accesses[found.stuck].operation};
}

}  // namespace weir::sim
