#include "sim/plan/shrink.h"

#include <rapidcheck.h>

#include <unordered_set>
#include <utility>

#include "sim/plan/cuts.h"
#include "sim/plan/plan_file.h"

namespace weir::sim {
namespace {

class Search {
 public:
  Search(Plan start, const std::function<bool(const Plan&)>& still_fails,
         const std::function<bool()>& must_stop)
      : best_(std::move(start)), still_fails_(still_fails), must_stop_(must_stop) {}

  /// Cuts until no cut fails under the plan's own salt or under this many others.
  void cut_steps(std::uint32_t other_salts) {
    until_nothing_changes(
        [&](const Cuts& cuts) { return cuts.toward_fewer_steps && descend(cuts, other_salts); });
  }

  void cut_anything() {
    until_nothing_changes([&](const Cuts& cuts) { return descend(cuts, 0); });
  }

  [[nodiscard]] const Plan& best() const { return best_; }

 private:
  static void until_nothing_changes(auto apply) {
    for (bool changed = true; std::exchange(changed, false);) {
      for (const Cuts& cuts : kinds_of_cuts()) changed |= apply(cuts);
    }
  }

  bool descend(const Cuts& cuts, std::uint32_t other_salts) {
    const auto salted = [other_salts](const Plan& plan) {
      return rc::seq::map(rc::seq::range(0U, other_salts + 1), [plan](std::uint32_t more) {
        Plan other = plan;
        other.salt += more;
        return other;
      });
    };
    const auto neighbours = [&](const Plan& plan) {
      return rc::seq::takeWhile(rc::seq::mapcat(cuts.of(plan), salted),
                                [this](const Plan& /*next*/) { return !must_stop_(); });
    };
    const auto fails = [this](const Plan& plan) {
      return validate(plan) && tried_.insert(std::hash<std::string>()(to_json(plan))).second &&
             still_fails_(plan);
    };
    auto [smallest, cuts_made] =
        rc::shrinkable::findLocalMin(rc::shrinkable::shrinkRecur(best_, neighbours), fails);
    best_ = std::move(smallest);
    return cuts_made > 0;
  }

  Plan best_;
  const std::function<bool(const Plan&)>& still_fails_;
  const std::function<bool()>& must_stop_;
  std::unordered_set<std::size_t> tried_;
};

}  // namespace

Plan shrink(const Plan& plan, const std::function<bool(const Plan&)>& still_fails,
            const std::function<bool()>& must_stop) {
  Search search(plan, still_fails, must_stop);
  search.cut_anything();
  // Any cut shifts the timing of what is left, so a race that survives it may need other luck. The
  // longer the plan still is, the more luck it is worth.
  struct Effort {
    std::uint64_t above_steps;
    std::uint32_t other_salts;
  };
  for (const Effort effort : {Effort{2, 3}, Effort{5, 12}, Effort{10, 40}}) {
    if (search.best().steps() <= effort.above_steps) break;
    search.cut_steps(effort.other_salts);
    search.cut_anything();
  }
  return search.best();
}

}  // namespace weir::sim
