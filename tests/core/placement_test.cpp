#include "core/machines/catalog/placement.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "core/machines/catalog/changes.h"

namespace weir::catalog {
namespace {

using testing::ElementsAre;

class PlacementTest : public testing::Test {
 protected:
  PlacementTest() { let_receipts_last(catalog); }

  static Member member(std::uint64_t node) { return {NodeId(node), Incarnation(node)}; }

  void enrol_in(const std::string& zone, std::uint64_t node) {
    enrol(catalog, {member(node), "n" + std::to_string(node), zone});
  }
  void create(std::uint32_t partitions) {
    ASSERT_TRUE(change(catalog, wire::CreateStream{"default", {"s", {"#"}, partitions}}));
  }
  /// Makes every move that is due, as if each handoff took no time. Returns their number.
  int settle() {
    for (int moves = 0;;) {
      const int before = moves;
      Placer placer(catalog, [](NodeId) { return true; });
      for_each_partition(catalog, [&](Partition& partition, const Destination* destination) {
        if (auto members = placer.improve(partition, destination)) {
          partition.owner.members = std::move(*members);
          ++moves;
        }
      });
      if (moves == before) return moves;
    }
  }
  std::vector<Partition>& partitions() { return catalog.destinations.begin()->second.partitions; }
  /// For each node, how many partitions have it among their first `places` members.
  std::vector<int> load(std::size_t places = 3) {
    std::vector<int> counts(catalog.nodes.size());
    for (const Partition& partition : partitions()) {
      for (std::size_t i = 0; i < places; ++i)
        ++counts.at(partition.owner.members.at(i).node.value - 1);
    }
    return counts;
  }

  Catalog catalog = found({member(1), member(2), member(3)});
};

TEST_F(PlacementTest, AddedNodesGetAnEvenShareAndTheCatalogGrows) {
  create(15);
  EXPECT_THAT(load(1), ElementsAre(5, 5, 5));
  enrol_in("", 4);
  enrol_in("", 5);
  settle();
  EXPECT_THAT(load(), ElementsAre(9, 9, 9, 9, 9));
  EXPECT_THAT(load(1), testing::Each(testing::AllOf(testing::Ge(2), testing::Le(4))));
  EXPECT_EQ(catalog.own.owner.members.size(), 5U);
}

TEST_F(PlacementTest, ACatalogThatCouldNotGrowReplacesADeadMemberAndGrowsLater) {
  enrol_in("", 4);
  enrol_in("", 5);
  catalog.rebalancing = false;
  const auto nodes_of = [](const std::optional<std::vector<Member>>& members) {
    std::set<std::uint64_t> nodes;
    for (const Member& each : members.value_or(std::vector<Member>()))
      nodes.insert(each.node.value);
    return nodes;
  };
  Placer without_one(catalog, [](NodeId node) { return node != NodeId(1); });
  EXPECT_THAT(nodes_of(without_one.improve(catalog.own, nullptr, {.gone = {NodeId(1)}})),
              ElementsAre(2, 3, 4, 5));
  EXPECT_TRUE(is_short(catalog, catalog.own, nullptr));
  settle();
  EXPECT_EQ(catalog.own.owner.members.size(), 5U);
}

TEST_F(PlacementTest, ReplicasSpreadOverZonesBeforeLoadIsEvened) {
  for (std::uint64_t node = 1; node <= 3; ++node) enrol_in("east", node);
  create(6);
  enrol_in("west", 4);
  enrol_in("north", 5);
  settle();
  EXPECT_THAT(load(), ElementsAre(2, 2, 2, 6, 6));
}

TEST_F(PlacementTest, PinnedPartitionMovesOnlyOffADrainingNode) {
  create(4);
  for (Partition& partition : partitions()) partition.pinned = true;
  enrol_in("", 4);
  EXPECT_EQ(settle(), 0);
  ASSERT_TRUE(change(catalog, wire::DrainNode{NodeId(1), true}));
  EXPECT_FALSE(can_forget(catalog, NodeId(1)));
  settle();
  EXPECT_THAT(load(), ElementsAre(0, 4, 4, 4));
  EXPECT_TRUE(can_forget(catalog, NodeId(1)));
}

TEST_F(PlacementTest, PartitionShrinksWithTheClusterAndGrowsBack) {
  create(1);
  ASSERT_TRUE(change(catalog, wire::DrainNode{NodeId(1)}));
  ASSERT_TRUE(change(catalog, wire::DrainNode{NodeId(2)}));
  EXPECT_FALSE(change(catalog, wire::DrainNode{NodeId(3)}));
  settle();
  EXPECT_THAT(partitions()[0].owner.members, ElementsAre(member(3)));
  for (std::uint64_t node = 4; node <= 6; ++node) enrol_in("", node);
  settle();
  EXPECT_EQ(partitions()[0].owner.members.size(), 3U);
}

TEST_F(PlacementTest, LostDiskIsRebuiltOnItsNodeWhileAMajorityRemains) {
  create(1);
  const Member renewed{NodeId(2), Incarnation(22)};
  enrol(catalog, {renewed, "n2"});
  EXPECT_FALSE(would_enrol(catalog, {member(2), "n2"}));
  EXPECT_EQ(settle(), 2);
  EXPECT_THAT(partitions()[0].owner.members, testing::Contains(renewed));
  enrol(catalog, {{NodeId(1), Incarnation(11)}, "n1"});
  enrol(catalog, {{NodeId(3), Incarnation(33)}, "n3"});
  EXPECT_EQ(settle(), 0);
}

}  // namespace
}  // namespace weir::catalog
