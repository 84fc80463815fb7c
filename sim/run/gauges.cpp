#include "sim/run/gauges.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/storage/formats.h"

namespace weir::sim {
namespace {

/// As docs/architecture.md has it.
constexpr std::uint64_t kSpareLogFiles = 4;

/// A node may take a minute to notice that a connection has broken in silence.
bool has_client_connections(Stage& stage, const Server& server) {
  return std::ranges::any_of(stage.clients, [&](const Application& client) {
    return stage.world.fabric().holds_open(server.host().id(), client.host().id());
  });
}

void read_memory(Stage& stage, const Server& server, const Footprint& held, const auto& add) {
  add("bytes of applied entries in memory", held.applied_log_bytes,
      stage.plan.tuning.trailing_log_bytes);
  add("entries that it had not applied", held.unapplied_entries, 0);
  add("unanswered requests", held.open_requests, 0);
  add("producers' receipts in memory", held.receipts, held.receipt_capacity);
  // Past the node's share, a leader flushes unless it has at most half of an average memtable. A
  // follower's memtable is for another node to flush.
  add("bytes in the memtables of its leaders", held.led_memtable_bytes,
      std::max<std::uint64_t>(stage.plan.tuning.unflushed_bytes,
                              server.serving()->readings().tables.unflushed_bytes / 2));
  add("subscriptions", has_client_connections(stage, server) ? 0 : held.subscriptions, 0);
  // A poll outlasts its client by up to half a minute: too long for every run to wait for.
  if (stage.plan.has(FaultKind::flood) && !has_client_connections(stage, server)) {
    add("bytes for clients", held.client_bytes, 0);
  }
  add("bytes for subscribers", held.subscription_bytes,
      held.subscriptions * 2 * stage.plan.limits.max_subscription_bytes);
}

/// What its metrics and its health would tell an operator.
void read_health(const Server& server, const auto& add) {
  const node::Readings readings = server.serving()->readings();
  add("replicas that it reports as behind, damaged or lost",
      readings.behind + readings.damaged + readings.lost, 0);
  add("entries that it reports a follower to lack", readings.lag, 0);
  add("partitions that it should have given more replicas",
      readings.leads_catalog ? readings.due_to_grow : 0, 0);
  add("reason not to be ready", server.in_service() && !server.serving()->readiness() ? 1 : 0, 0);
}

void read_disk(const Plan& plan, const Server& server, const Footprint& held, const auto& add) {
  const Drive& drive = server.host().drive();
  std::uint64_t checkpoints = 0;
  std::uint64_t drafts = 0;
  std::uint64_t logs = 0;
  std::uint64_t bytes = 0;
  for (const FileInfo& file : drive.list()) {
    if (storage::is_draft(file.name)) {
      ++drafts;
    } else if (file.name.ends_with(name(FileClass::checkpoint))) {
      ++checkpoints;
    } else if (storage::parse_log_name(file.name)) {
      ++logs;
    } else if (file.name.starts_with("group-")) {
      bytes += file.size;
    }
  }
  add("files of its log that replicas need", held.log_files, std::max(plan.tuning.log_files, 2U));
  add("spare files of its log", logs - std::min(logs, held.live_log_files), kSpareLogFiles);
  add("drafts of files", drafts, 0);
  add("checkpoints", checkpoints, server.replicas().size());
  add("bytes of segments, indexes and tables", bytes, held.file_bytes);
}

}  // namespace

std::vector<Gauge> read_gauges(Stage& stage) {
  std::vector<Gauge> gauges;
  for (const Server& server : stage.cluster.servers()) {
    if (server.serving() == nullptr) continue;
    const auto add = [&](std::string_view what, std::uint64_t held, std::uint64_t bound) {
      gauges.push_back({server.id(), what, held, bound});
    };
    const Footprint held = server.serving()->footprint();
    read_memory(stage, server, held, add);
    read_disk(stage.plan, server, held, add);
    read_health(server, add);
  }
  return gauges;
}

void expect_within_limits(const Plan& plan, NodeId id, const node::Readings& readings) {
  const auto expect = [id](std::string_view what, std::uint64_t held, std::uint64_t bound) {
    if (held <= bound) return;
    throw Failure{"bounded",
                  fmt::format("Node {} held {} {}; the bound is {}.", id, held, what, bound)};
  };
  const bool caches = !plan.mixed_tables || id.value % 2 == 1;
  expect("bytes in its cache of pages", readings.tables.cache_bytes,
         caches ? plan.tuning.table_cache_bytes : 0);
  expect("bytes that full memtables should have flushed",
         readings.footprint.overfull_memtable_bytes, 0);
  // A capacity may be lowered below the count, and a client that has not heard of it yet sends many
  // ids in one write.
  if (plan.deploys() || std::ranges::count(plan.faults, Edit::set_receipts, &FaultPlan::edit) > 0) {
    return;
  }
  expect("ids beyond their receipt capacity", readings.footprint.ids_over_capacity, 0);
}

void expect_within_limits(Stage& stage) {
  for (const Server& server : stage.cluster.servers()) {
    if (const node::Node* node = server.serving()) {
      expect_within_limits(stage.plan, server.id(), node->readings());
    }
  }
}

}  // namespace weir::sim
