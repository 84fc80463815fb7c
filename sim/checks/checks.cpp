#include "sim/checks/checks.h"

namespace weir::sim {
namespace {

struct Checker {
  Check check;
  void (*run)(const Case&, Judge&);
};

// One bug often breaks several promises, so those nearest to a cause come first.
constexpr std::array kCheckers{
    Checker{Check::access, check_access},
    Checker{Check::fencing, check_fencing},
    Checker{Check::fencing, check_claims},
    Checker{Check::isolation, check_isolation},
    Checker{Check::retention, check_retention},
    Checker{Check::durability, check_durability},
    Checker{Check::durability, check_command_durability},
    Checker{Check::routing, check_routing},
    Checker{Check::exactly_once, check_exactly_once},
    Checker{Check::exactly_once, check_command_exactly_once},
    Checker{Check::linearizability, check_linearizability},
    Checker{Check::linearizability, check_listings},
    Checker{Check::ordering, check_ordering},
    Checker{Check::ordering, check_readers},
    Checker{Check::ordering, check_command_ordering},
    Checker{Check::queue, check_deliveries},
    Checker{Check::queue, check_queue_counts},
    Checker{Check::queue, check_dead_letters},
    Checker{Check::subscription, check_subscription},
    Checker{Check::timers, check_timers},
    Checker{Check::mqtt, check_mqtt},
    Checker{Check::kafka, check_kafka},
    Checker{Check::http, check_http},
    Checker{Check::exactly_once, check_effects},
    Checker{Check::position, check_position},
    Checker{Check::tracking, check_tracking},
    Checker{Check::first_result, check_first_result},
    Checker{Check::read_your_writes, check_read_your_writes},
    Checker{Check::durability, check_promises},
    Checker{Check::convergence, check_convergence},
    Checker{Check::handoff, check_handoff},
    Checker{Check::backup, check_backup},
    Checker{Check::liveness, check_liveness},
    Checker{Check::liveness, check_submissions},
    Checker{Check::bounded, check_bounded},
};

}  // namespace

std::optional<Failure> run_checks(const Evidence& evidence, CheckCounts& counts,
                                  Portion* live_publishes) {
  const Case run(evidence);
  std::optional<Failure> failure;
  for (const Checker& checker : kCheckers) {
    if (evidence.safety_only && checker.check == Check::liveness) continue;
    Judge judge;
    try {
      checker.run(run, judge);
    } catch (const Failure& found) {
      failure = found;
      failure->check = name(checker.check);
    }
    counts[static_cast<std::size_t>(checker.check)] += judge.comparisons();
    if (live_publishes != nullptr) live_publishes->add(judge.live_publishes);
    if (failure) break;
  }
  return failure;
}

}  // namespace weir::sim
