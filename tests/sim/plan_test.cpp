#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "scenarios/scenarios.h"
#include "sim/plan/plan_file.h"
#include "sim/plan/shrink.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// The smallest plan, with these keys added.
std::string plan_with(const std::string& keys) {
  return R"({"version": 1, "topics": ["a"], "clients": [], "streams": [{"name": "s", "bindings": ["a"]}])" +
         keys + "}";
}

std::string complaint(const std::string& json) {
  const Result<Plan> plan = parse_plan(json);
  return plan ? "accepted" : plan.error().message;
}

TEST(Plans, GeneratedOnesAreValidDistinctAndSurviveSaving) {
  std::set<std::string> seen;
  std::set<std::uint32_t> sizes;
  std::set<FaultKind> kinds;
  std::set<FaultKind> on_tables;
  std::vector<Scenario> all = scenarios::all();
  all.push_back(scenarios::large());
  for (const Scenario& scenario : all) {
    for (std::uint64_t seed = 1; seed <= 60; ++seed) {
      const std::string json = to_json(generate(scenario, seed));
      const Result<Plan> plan = parse_plan(json);
      ASSERT_TRUE(plan) << plan.error().message;
      EXPECT_EQ(to_json(*plan), json);
      EXPECT_TRUE(seen.insert(json).second);
      sizes.insert(plan->all_nodes());
      for (const FaultPlan& fault : plan->faults) {
        kinds.insert(fault.kind);
        if (fault.files == FileClass::table) on_tables.insert(fault.kind);
      }
    }
  }
  EXPECT_EQ(sizes.size(), Plan::kMaxNodes);
  EXPECT_EQ(kinds.size(), names_of(FaultKind{}).size());
  EXPECT_EQ(std::ssize(on_tables), std::ranges::count_if(kinds, hits_files));
}

TEST(Plans, ReceiptLimitsAreAsWrittenAndOtherwiseNone) {
  const Result<Plan> plan = parse_plan(plan_with(
      R"(, "queues": [{"name": "q", "bindings": ["b"], "receipt_window": "2m", "receipt_capacity": 100000}])"));
  ASSERT_TRUE(plan) << plan.error().message;
  EXPECT_EQ(plan->queues.front().options.receipt_window, 2min);
  EXPECT_EQ(plan->queues.front().options.receipt_capacity, 100'000);
  EXPECT_EQ(plan->streams.front().options.receipt_window, 0s);
  EXPECT_EQ(plan->streams.front().options.receipt_capacity, 0);
}

TEST(Plans, ByteOrderMarkCrLfAndCommentsAreFine) {
  const Result<Plan> plan =
      parse_plan("\xEF\xBB\xBF" + plan_with(",\r\n// why\r\n\"nodes\": 3\r\n"));
  ASSERT_TRUE(plan) << plan.error().message;
  EXPECT_EQ(plan->nodes, 3);
}

TEST(Plans, ErrorsNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"(, "nods": 3)", "unknown key 'nods'"},
      {R"(, "nodes": "3")", "nodes: expected a whole number from 0 to 7, found \"3\""},
      {R"(, "nodes": 8)", "from 0 to 7, found 8"},
      {R"(, "nodes": 4, "spares": 4)", "at most 7 nodes"},
      {R"(, "states": [{"name": "s", "program": "registers"}])", "the name 's' is taken"},
      {R"(, "faults": [{"kind": "membership"}])", "it needs one node"},
      {R"(, "nodes": -1)", "found -1"},
      {R"(, "nodes": 1, "nodes": 2)", "the key \"nodes\" twice"},
      {R"(, "duration": 5)", "duration: expected a duration"},
      {R"(, "disk": {"sync": "5 parsecs"})", "disk.sync: '5 parsecs' is not a duration"},
      {R"(, "tuning": {"tick": "1s"})", "tuning: "},
      {R"(, "faults": [{"kind": "meteor"}])", "faults[0].kind: expected one of crash,"},
      {R"(, "faults": [{"at": "1s"}])", "faults[0]: the key 'kind' is missing"},
      {R"(, "faults": [{"kind": "crash", "nodes": [2]}])", "faults[0]: there is no node 2"},
      {R"(, "faults": [{"kind": "handoff", "nodes": [1], "stream": "t"}])", "no stream 't'"},
      {R"(, "queues": [{"name": "s", "bindings": ["a"]}])", "the name 's' is taken"},
      {R"(, "queues": [{"name": "q", "partitions": 2}])", "unknown key 'partitions'"},
      {R"(, "faults": [{"kind": "rebind", "stream": "t"}])", "no stream or queue 't'"},
      {R"(, "faults": [{"kind": "rebind", "namespace": "default", "stream": "s"}])", "one filter"},
      {R"(, "states": [{"name": "t", "program": "registers", "receipt_window": "5ms"}])",
       "at least 100ms"},
      {R"(, "tuning": {"table": {"block_bytes": 64, "file_bytes": 32}})", "no larger than a file"},
      {",\n,", "line 2"},
  };
  for (const auto& [keys, cause] : cases) EXPECT_THAT(complaint(plan_with(keys)), HasSubstr(cause));
  EXPECT_THAT(complaint(R"({"version": 3, "novel": 1})"), HasSubstr("3 is newer"));
  EXPECT_THAT(complaint(std::string("\xFF\xFE{\0", 4)), HasSubstr("UTF-16"));
  EXPECT_THAT(complaint(std::string(100, '[')), HasSubstr("nested"));
}

TEST(Shrink, KeepsOnlyWhatTheFailureNeeds) {
  const auto fails = [](const Plan& plan) {
    return plan.nodes >= 2 &&
           std::ranges::count(plan.faults, FaultKind::handoff, &FaultPlan::kind) > 0;
  };
  Plan plan;
  for (std::uint64_t seed = 1; plan.nodes < 4; ++seed) plan = generate(scenarios::handoff(), seed);
  const Plan small = shrink(plan, fails);
  EXPECT_EQ(small.nodes, 2);
  EXPECT_EQ(small.faults.size(), 1);
  EXPECT_EQ(small.streams.size(), 1);
  EXPECT_TRUE(small.clients.empty());
  EXPECT_TRUE(validate(small));
}

TEST(Shrink, MakesTheProcessorFreeUnlessTheFailureNeedsIt) {
  const Plan plan{.processor = {.bytes_per_second = 1'000'000, .per_turn = 5us}};
  const auto is_slow = [](const Plan& smaller) { return smaller.processor != ProcessorSpeed(); };
  EXPECT_FALSE(is_slow(shrink(plan, [](const Plan&) { return true; })));
  EXPECT_TRUE(is_slow(shrink(plan, is_slow)));
}

TEST(Shrink, MovesTheLastRoundToItsFaultAndTriesOtherLuck) {
  Plan plan{.clients = {{.tasks = {{.rounds = 100, .rest = 100ms}}}}, .duration = 5s};
  plan.faults = {{.at = 4s, .nodes = {NodeId(1)}}};
  const auto fails = [](const Plan& tried) {
    if (tried.faults.empty() || tried.clients.empty() || tried.clients[0].tasks.empty())
      return false;
    const TaskPlan& task = tried.clients[0].tasks[0];
    const bool reaches_fault = task.start + task.rest * task.rounds >= tried.faults[0].at;
    return reaches_fault && task.rest <= 100ms && (task.rounds == 100 || tried.salt % 3 == 2);
  };
  EXPECT_EQ(shrink(plan, fails).steps(), 2);
  EXPECT_EQ(shrink(plan, fails, [] { return true; }).steps(), 101);
}

TEST(Shrink, CutsSparesZonesAndStatesToo) {
  const auto fails = [](const Plan& plan) {
    return plan.spares > 0 && !plan.states.empty() && plan.has(FaultKind::membership);
  };
  Plan plan;
  for (std::uint64_t seed = 1; !fails(plan) || plan.spares < 2 || plan.zones.empty() ||
                               plan.states.front().upgrade_at == 0s;
       ++seed) {
    plan = generate(scenarios::membership(), seed);
  }
  const Plan small = shrink(plan, fails);
  EXPECT_EQ(small.all_nodes(), 2);
  EXPECT_EQ(small.faults.size(), 1);
  EXPECT_TRUE(small.zones.empty());
  EXPECT_TRUE(small.streams.empty());
  EXPECT_EQ(small.states.front().keys, 1);
  EXPECT_EQ(small.states.front().upgrade_at, 0s);
}

TEST(Shrink, CutsQueuesLimitsAndSubscribersToo) {
  const auto fails = [](const Plan& plan) {
    return !plan.queues.empty() && !plan.streams.empty() && plan.has(Workload::subscribe);
  };
  Plan plan;
  for (std::uint64_t seed = 1; !fails(plan) || plan.queues.front().queue->max_deliveries == 0 ||
                               plan.streams.back().options.retention == 0s;
       ++seed) {
    plan = generate(scenarios::subscriptions(), seed);
  }
  const Plan small = shrink(plan, fails);
  EXPECT_EQ(small.queues.front().queue->max_deliveries, 0);
  EXPECT_EQ(small.streams.front().options.retention, 0s);
  ASSERT_EQ(small.clients.size(), 1);
  ASSERT_EQ(small.clients.front().tasks.size(), 1);
  EXPECT_EQ(small.clients.front().tasks.front().filters.size(), 1);
}

}  // namespace
}  // namespace weir::sim
