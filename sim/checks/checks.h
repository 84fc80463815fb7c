#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "sim/checks/cluster/lineage.h"
#include "sim/checks/evidence.h"
#include "sim/checks/judge.h"
#include "sim/checks/queues/leases.h"
#include "sim/checks/state/command_index.h"
#include "sim/checks/streams/ledger.h"
#include "sim/checks/tracking/expected_handlings.h"
#include "sim/plan/names.h"

namespace weir::sim {

/// The evidence and its arrangements.
struct Case {
  explicit Case(const Evidence& facts)
      : evidence(facts),
        ledger(facts),
        command_index(facts.history),
        lineage(facts),
        queues(leases_of(facts, ledger)),
        generations(generations_of(facts.tracking)) {}

  const Evidence& evidence;
  Ledger ledger;
  CommandIndex command_index;
  Lineage lineage;
  std::vector<Leases> queues;
  Generations generations;
};

void check_durability(const Case& run, Judge& judge);
void check_ordering(const Case& run, Judge& judge);
void check_readers(const Case& run, Judge& judge);
void check_exactly_once(const Case& run, Judge& judge);
void check_fencing(const Case& run, Judge& judge);
void check_handoff(const Case& run, Judge& judge);
void check_convergence(const Case& run, Judge& judge);
void check_linearizability(const Case& run, Judge& judge);
void check_liveness(const Case& run, Judge& judge);
void check_routing(const Case& run, Judge& judge);
void check_subscription(const Case& run, Judge& judge);
void check_retention(const Case& run, Judge& judge);
void check_isolation(const Case& run, Judge& judge);
void check_timers(const Case& run, Judge& judge);
void check_mqtt(const Case& run, Judge& judge);
void check_kafka(const Case& run, Judge& judge);
void check_http(const Case& run, Judge& judge);
void check_backup(const Case& run, Judge& judge);
void check_access(const Case& run, Judge& judge);
void check_bounded(const Case& run, Judge& judge);
/// What `durability` asks of each node, which replication would otherwise hide.
void check_promises(const Case& run, Judge& judge);

// The three parts of `queue`.
void check_deliveries(const Case& run, Judge& judge);
void check_queue_counts(const Case& run, Judge& judge);
void check_dead_letters(const Case& run, Judge& judge);

// The same promises as the first three, for the commands of states.
void check_command_durability(const Case& run, Judge& judge);
void check_command_ordering(const Case& run, Judge& judge);
void check_command_exactly_once(const Case& run, Judge& judge);

void check_listings(const Case& run, Judge& judge);

void check_tracking(const Case& run, Judge& judge);
void check_position(const Case& run, Judge& judge);
void check_first_result(const Case& run, Judge& judge);
void check_read_your_writes(const Case& run, Judge& judge);
// What `fencing`, `exactly-once` and `liveness` promise to applications.
void check_claims(const Case& run, Judge& judge);
void check_effects(const Case& run, Judge& judge);
void check_submissions(const Case& run, Judge& judge);

/// Indexed by `Check`.
using CheckCounts = std::array<std::uint64_t, names_of(Check{}).size()>;

/// Runs the checks up to the first that fails, and adds their comparisons to `counts`.
std::optional<Failure> run_checks(const Evidence& evidence, CheckCounts& counts,
                                  Portion* live_publishes = nullptr);

}  // namespace weir::sim
