// `weir serve --memory`, and its default.

#include "core/node/memory.h"

#include <fmt/core.h>

#include "server/available_memory.h"
#include "tests/process/messaging.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

constexpr std::size_t kOneMiB = std::size_t{1} << 20U;

Finished check_settings(const Words& flags) {
  Child child(weir_command(Words{"serve", "--check"} + flags));
  return finish(child);
}

TEST(Memory, TheDefaultIsAHalfWithinBoundsAndFitsTheLargestMessage) {
  const auto mebibytes = [](std::size_t available, std::size_t message = 8) {
    node::MemoryBudget budget;
    node::NodeConfig config{.limits = {.max_message_bytes = message * kOneMiB}};
    EXPECT_TRUE(node::share_memory(budget, available * kOneMiB, config));
    return budget.total.value() / kOneMiB;
  };
  EXPECT_EQ(mebibytes(256), 256U);
  EXPECT_EQ(mebibytes(2000), 960U);
  EXPECT_EQ(mebibytes(65'536), 2048U);
  EXPECT_EQ(mebibytes(256, 64), 2048U);
}

TEST(Memory, TwoGibibytesGiveTheLimitsThatANodeHasWithoutABudget) {
  const auto limits_of = [](const node::NodeConfig& config) {
    return std::vector{config.limits.max_buffered_bytes,     config.limits.max_total_buffered_bytes,
                       config.limits.max_subscription_bytes, config.tuning.table_cache_bytes,
                       config.tuning.unflushed_bytes,        config.tuning.trailing_log_bytes,
                       config.tuning.max_unapplied_bytes};
  };
  node::MemoryBudget budget{.total = 256 * kOneMiB};
  node::NodeConfig config;
  ASSERT_TRUE(node::share_memory(budget, 2048 * kOneMiB, config));
  EXPECT_EQ(limits_of(config), (std::vector{16 * kOneMiB, 32 * kOneMiB, 16 * kOneMiB, 16 * kOneMiB,
                                            4 * kOneMiB, 4 * kOneMiB, 4 * kOneMiB}));
  EXPECT_EQ(config.tuning.caps.disk_backlog_bytes, 16 * kOneMiB);
  EXPECT_EQ(config.tuning.caps.subscriber_bytes, 32 * kOneMiB);
  budget = {.total = 2048 * kOneMiB};
  ASSERT_TRUE(node::share_memory(budget, 2048 * kOneMiB, config));
  EXPECT_EQ(limits_of(config), limits_of({}));
  EXPECT_TRUE(config.tuning.caps == Caps());
}

TEST(Memory, ABudgetAboveTheMachinesMemoryIsRefused) {
  node::MemoryBudget budget{.total = 512 * kOneMiB};
  node::NodeConfig config;
  EXPECT_THAT(node::share_memory(budget, 300 * kOneMiB + 1, config).error().message,
              HasSubstr("at most the 300MiB that the machine and the cgroup allow, not 512MiB"));
  expect_refusal(check_settings({"--memory", "100TiB"}), 2, "memory must be at most");
}

TEST(Memory, TheLowestLimitOfTheCgroupAndThoseAboveItCounts) {
  const Scratch root;
  const std::uint64_t machine = server::available_memory(root.path());
  EXPECT_GT(machine, 64 * kOneMiB);
  std::filesystem::create_directories(root / "proc/self");
  std::filesystem::create_directories(root / "sys/fs/cgroup/slice/unit");
  write_file(root / "proc/self/cgroup", "1:cpu:/other\n0::/slice/unit\n");
  write_file(root / "sys/fs/cgroup/slice/unit/memory.max", "max\n");
  EXPECT_EQ(server::available_memory(root.path()), machine);
  write_file(root / "sys/fs/cgroup/slice/memory.max", "3000\n");
  write_file(root / "sys/fs/cgroup/memory.max", "4000\n");
  EXPECT_EQ(server::available_memory(root.path()), 3000U);
  write_file(root / "sys/fs/cgroup/slice/unit/memory.max", "2000\n");
  EXPECT_EQ(server::available_memory(root.path()), 2000U);
  // A container sees its own cgroup as the root.
  write_file(root / "proc/self/cgroup", "0::/\n");
  EXPECT_EQ(server::available_memory(root.path()), 4000U);
}

TEST(Memory, ALimitThatIsSetByHandWinsOverItsShare) {
  const Scratch folder;
  write_file(folder / "weir.toml", "max-buffered-bytes = '3MiB'\nmemory = '512MiB'\n");
  const Finished checked = check_settings({"--config", folder / "weir.toml"});
  EXPECT_THAT(checked.out, HasSubstr("max-buffered-bytes = \"3MiB\"")) << checked;
  EXPECT_THAT(checked.out, HasSubstr("max-total-buffered-bytes = \"64MiB\""));
}

TEST(Memory, ABudgetThatIsTooSmallForAMessageIsRefused) {
  expect_refusal(check_settings({"--memory", "64MiB"}), 2,
                 "with a max-message-bytes of 8MiB, memory must be at least 256MiB, not 64MiB");
  expect_refusal(check_settings({"--memory", "0"}), 2, "at least 256MiB");
  expect_refusal(check_settings({"--memory", "lots"}), 2, "size");
  expect_refusal(check_settings({"--max-message-bytes", "1TiB"}), 2, "at most 64MiB");
  EXPECT_EQ(check_settings({"--memory", "128MiB", "--max-message-bytes", "4MiB"}).status, 0);
}

TEST(Memory, TheSmallestNodeTakesTheLargestMessageAndAStateLargerThanItsCache) {
  const Cluster cluster(1, kMonitored + Words{"--memory", "64MiB", "--max-message-bytes", "2MiB"});
  EXPECT_THAT(cluster.log(1), HasSubstr("the memory budget is 64MiB"));
  EXPECT_EQ(metric(cluster, 1, "weir_max_buffered_bytes"), 8 << 20);
  EXPECT_EQ(metric(cluster, 1, "weir_max_table_cache_bytes"), 4 << 20);

  cluster.ok({"stream", "create", "log", "--bind", "t"});
  const std::string payload(2 * kOneMiB, 'p');
  cluster.ok({"publish", "t", "--file", "-"}, payload);
  EXPECT_TRUE(cluster.ok({"read", "log"}) == payload + '\n');

  cluster.ok({"state", "create", "s", "--program", "kv"});
  Client client = connect(cluster.client_options());
  const auto value_of = [](int key) { return fmt::format(R"("{:>65536}")", key); };
  for (int key = 0; key < 200; ++key) {
    const std::string put =
        fmt::format(R"({{"op":"put","key":"{}","value":{}}})", key, value_of(key));
    ASSERT_TRUE(std::get<Receipt>(client.execute({"s", put}).get()).applied);
  }
  for (int key = 0; key < 200; ++key) {
    ASSERT_TRUE(must(client.query({"s", fmt::format(R"({{"key":"{}"}})", key)}).get()) ==
                value_of(key))
        << key;
  }
  EXPECT_GT(metric(cluster, 1, "weir_table_cache_bytes"), 2 << 20);
  EXPECT_LE(metric(cluster, 1, "weir_table_cache_bytes"), 4 << 20);
}

}  // namespace
}  // namespace weir::test
