#include "sim/plan/load.h"

#include <algorithm>
#include <chrono>

namespace weir::sim {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;

struct Demand {
  /// Of one round: that of the task with the largest, and those of all tasks together.
  std::uint64_t largest_round = 0;
  std::uint64_t in_flight = 0;
  /// About what all tasks send in the whole run.
  std::uint64_t total = 0;
};

Demand demand_of(const Plan& plan) {
  constexpr std::uint64_t kBytesBesidePayload = 256;
  Demand demand;
  for (const ClientPlan& client : plan.clients) {
    for (const TaskPlan& task : client.tasks) {
      const std::uint64_t longest = std::max(task.min_payload_bytes, task.max_payload_bytes);
      const std::uint64_t usual = (task.min_payload_bytes + longest) / 2 + kBytesBesidePayload;
      const std::uint64_t round = task.pipeline * (longest + kBytesBesidePayload);
      demand.largest_round = std::max(demand.largest_round, round);
      demand.in_flight += round;
      demand.total += usual * task.rounds * (task.pipeline + 1) / 2;
    }
  }
  // A deployment's payloads are not in the plan.
  if (plan.deploys()) demand.in_flight += plan.limits.max_message_bytes;
  return demand;
}

}  // namespace

std::uint64_t slowest_processor(const Plan& plan) {
  using namespace std::chrono_literals;
  // A client's byte goes to the log, to each follower, to files and their merges, and to readers.
  constexpr std::uint64_t kHeadroom = 64;
  constexpr std::uint64_t kCopiesInATurn = 4;
  constexpr std::uint64_t kLongTurnsInASecond = 32;
  const Demand demand = demand_of(plan);
  const auto busy = static_cast<std::uint64_t>(std::max<Duration>(plan.busy(), 1ms) / 1ms);
  // The log is formatted ahead of its end, by up to a mebibyte at once.
  const std::uint64_t blanks = std::min(plan.tuning.log_file_bytes, kMebibyte);
  return std::max({(plan.has(FaultKind::flood) ? 16 : 4) * kMebibyte,
                   kHeadroom * demand.total * 1000 / busy,
                   kLongTurnsInASecond * std::max(blanks, kCopiesInATurn * demand.largest_round)});
}

std::uint64_t turn_bound(const Plan& plan) {
  // No setting changes the size of a scrub's reads, or of a reader's.
  constexpr std::uint64_t kFixedPieces = 4 * kMebibyte;
  // A leader sends a follower up to this many chunks at once, and a chunk has at least one entry.
  constexpr std::uint64_t kChunksAtOnce = 8;
  const node::Tuning& tuning = plan.tuning;
  const std::uint64_t entries = kChunksAtOnce * std::max<std::uint64_t>(tuning.transfer_chunk_bytes,
                                                                        demand_of(plan).in_flight);
  // A step of a merge makes a file, and a flush or a checkpoint holds a memtable.
  const std::uint64_t table =
      (std::uint64_t{tuning.table.file_bytes} + tuning.table.memtable_bytes) *
      (plan.mixed_tables ? 2 : 1);
  // Entries go to each other node, to the log and to a segment. A start reads a file of the log.
  return kFixedPieces + plan.network.window_bytes + (plan.all_nodes() + 1) * entries + table +
         tuning.log_file_bytes;
}

}  // namespace weir::sim
