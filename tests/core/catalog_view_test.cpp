// Which changes of the catalog make a node go over all its replicas.

#include "core/node/cluster/catalog_view.h"

#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "sim/world/world.h"

namespace weir::node {
namespace {

class StoredCatalog : public ::testing::Test {
 protected:
  void SetUp() override {
    add_partition();
    ASSERT_EQ(publish(), 1);
  }

  catalog::Destination& orders() { return next.destinations[{"default", "orders"}]; }
  void add_partition() {
    const GroupId group = std::exchange(next.next_group, next.next_group + 1);
    orders().partitions.push_back({PartitionId(group.value), Epoch(1), {group, {self}}});
  }
  /// Has the node adopt and store `next`, and returns how often it then went over its replicas.
  int publish() {
    ++next.version;
    view.on_catalog(next);
    EXPECT_EQ(view.catalog()->version, next.version);
    EXPECT_FALSE(world.run_until([] { return false; }, std::chrono::seconds(5)));
    return std::exchange(reviews, 0);
  }

  const Member self{NodeId(1), Incarnation(1)};
  catalog::Catalog next = catalog::found({self});
  int reviews = 0;
  sim::World world;
  sim::Process& process = world.add_host("n1").spawn();
  NodeConfig config;
  storage::Volume volume{
      process.disk(), {}, [](const Error& why) { ADD_FAILURE() << why.message; }};
  Gate gate{process.environment(), config, std::string(32, 'k'), {}, {}};
  Peers peers{process.environment(), config, {}, gate, {}, {}};
  CatalogView view{process.environment().clock,
                   config,
                   {},
                   volume,
                   peers,
                   {[] {}, [this](const catalog::Catalog&) { ++reviews; }, {}}};
};

TEST_F(StoredCatalog, ABindingLeavesTheReplicasAlone) {
  orders().options.bindings.emplace_back("orders/#");
  EXPECT_EQ(publish(), 0);
}

TEST_F(StoredCatalog, EachChangeOfGroupsOrProgramsReachesThem) {
  add_partition();
  EXPECT_EQ(publish(), 1);
  orders().programs.emplace_back();
  EXPECT_EQ(publish(), 1);
  next.own.handoff.emplace();
  EXPECT_EQ(publish(), 1);
  next.own.handoff.reset();
  EXPECT_EQ(publish(), 1);
  ++orders().partitions.back().owner.group;
  EXPECT_EQ(publish(), 1);
  next.destinations.clear();
  EXPECT_EQ(publish(), 1);
}

}  // namespace
}  // namespace weir::node
