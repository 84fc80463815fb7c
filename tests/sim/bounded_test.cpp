#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "sim/plan/load.h"
#include "sim/run/gauges.h"
#include "sim/run/run.h"
#include "sim/workloads/destinations.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// One node with small limits, and a producer whose every message has an id.
Plan small_limits_plan() {
  Plan plan{
      .streams = {{.options = {.name = "s", .bindings = {"a"}}}},
      .topics = {"a"},
      .clients = {{.tasks = {{.rounds = 40, .rest = 10ms, .pipeline = 8, .id_percent = 100}}}}};
  plan.tuning.log_file_bytes = 65536;
  plan.tuning.transfer_chunk_bytes = 1024;
  plan.tuning.table = {.block_bytes = 128, .file_bytes = 1024, .memtable_bytes = 1024};
  return plan;
}

/// A node that has done that plan's work. It keeps its settings when `plan` changes.
struct WorkedNode {
  explicit WorkedNode(Plan script = small_limits_plan()) : plan(std::move(script)) {
    server().start();
    start_creation(stage, plan.streams.front());
    stage.world.run_for(2s);
    start_workloads(stage);
    stage.world.run_for(5s);
  }

  Server& server() { return stage.cluster.server(NodeId(1)); }

  Plan plan;
  Stage stage{plan, nullptr, {}};
};

std::string bound_broken_by(const Callback& work) {
  try {
    work();
  } catch (const Failure& failure) {
    return failure.check + ": " + failure.message;
  }
  return "";
}

TEST(Bounded, AWholeLargeStateInOneTurnBreaksIt) {
  WorkedNode node;
  Process& process = *node.server().process();
  const auto write_in_one_turn = [&](std::uint64_t size) {
    return bound_broken_by([&] {
      process.environment().tasks.post([&process, size] {
        process.disk().write("state", 0, Bytes(std::string(size, 's')), [](const Result<void>&) {});
      });
      node.stage.world.run_for(1s);
    });
  };
  EXPECT_EQ(write_in_one_turn(turn_bound(node.plan)), "");
  EXPECT_THAT(write_in_one_turn(turn_bound(node.plan) + 1),
              testing::StartsWith("bounded: In one turn of its loop, node 1 read and wrote"));
}

TEST(Bounded, ARunRecordsItsLongestTurn) {
  Plan plan = small_limits_plan();
  EXPECT_EQ(run(plan).counts.longest_turn, 0s);
  plan.processor = {.bytes_per_second = 4'000'000};
  const RunResult slow = run(plan);
  EXPECT_FALSE(slow.failure);
  EXPECT_GT(slow.counts.longest_turn, 1ms);
  EXPECT_EQ(slow.counts.longest_turn,
            std::chrono::floor<Duration>(250ns * static_cast<int>(slow.counts.largest_turn_bytes)));
}

TEST(Bounded, ACacheAboveItsSizeBreaksIt) {
  WorkedNode node;
  const auto judge = [&node] { expect_within_limits(node.stage); };
  EXPECT_EQ(bound_broken_by(judge), "");
  node.plan.tuning.table_cache_bytes = 1;
  EXPECT_THAT(bound_broken_by(judge), HasSubstr("bytes in its cache of pages; the bound is 1."));
}

TEST(Bounded, MemtablesThatAnIdleLeaderKeepsAboveTheirShareBreakIt) {
  Plan plan = small_limits_plan();
  plan.tuning.table = {};
  WorkedNode node(plan);
  const auto exceeded = [&node] {
    return std::ranges::any_of(read_gauges(node.stage), [](const Gauge& gauge) {
      return gauge.what == "bytes in the memtables of its leaders" && gauge.held > gauge.bound;
    });
  };
  EXPECT_FALSE(exceeded());
  node.plan.tuning.unflushed_bytes = 512;
  EXPECT_TRUE(exceeded());
}

TEST(Bounded, AnOverfullMemtableOrAnIdBeyondTheCapacityBreaksIt) {
  Plan plan;
  const auto verdict = [&plan](const Footprint& held) {
    node::Readings readings;
    readings.footprint = held;
    return bound_broken_by([&] { expect_within_limits(plan, NodeId(2), readings); });
  };
  EXPECT_EQ(verdict({}), "");
  EXPECT_THAT(verdict({.overfull_memtable_bytes = 1}), HasSubstr("Node 2 held 1 bytes that"));
  EXPECT_THAT(verdict({.ids_over_capacity = 1}), HasSubstr("Node 2 held 1 ids beyond"));
  plan.faults = {{.kind = FaultKind::rebind, .edit = Edit::set_receipts}};
  EXPECT_EQ(verdict({.ids_over_capacity = 1}), "");
}

}  // namespace
}  // namespace weir::sim
