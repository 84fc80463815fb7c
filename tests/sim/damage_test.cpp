#include "sim/hosts/damage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/workloads/destinations.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

void write_durably(Drive& drive, const std::string& file, std::uint64_t at, std::string_view text) {
  ASSERT_TRUE(drive.write(file, at, text));
  ASSERT_TRUE(drive.sync(file));
  drive.sync_directory(drive.directory_version());
}

TEST(DriveFaults, DamageOutlastsTheNextSyncAndAPowerCut) {
  Drive drive(Rng(1));
  write_durably(drive, "f", 0, "abc");
  ASSERT_TRUE(drive.write("f", 3, "def"));
  EXPECT_FALSE(drive.corrupt("f", 4, "X"));
  EXPECT_TRUE(drive.corrupt("f", 1, "X"));
  ASSERT_TRUE(drive.sync("f"));
  drive.cut_power(0);
  EXPECT_EQ(drive.cached("f"), "aXcdef");
}

TEST(DriveFaults, FullDriveTakesWhatFitsAndStillOverwrites) {
  Drive drive(Rng(1));
  write_durably(drive, "f", 0, "abc");
  const std::uint64_t ceiling = drive.fill(2);
  EXPECT_EQ(drive.free_space(), 2);
  EXPECT_FALSE(drive.write("f", 3, "defg"));
  EXPECT_TRUE(drive.write("f", 0, "A"));
  EXPECT_EQ(drive.cached("f"), "Abcde");
  EXPECT_EQ(drive.failed_writes(), 1);
  drive.unfill(ceiling);
  EXPECT_TRUE(drive.write("f", 5, "fg"));
}

TEST(DriveFaults, WipedFilesDoNotReturn) {
  Drive drive(Rng(1));
  write_durably(drive, "f", 0, "abc");
  drive.wipe();
  drive.cut_power(100);
  EXPECT_TRUE(drive.list().empty());
}

TEST(DriveFaults, AnUnreadableSectorFailsReadsUntilItIsWritten) {
  Drive drive(Rng(1));
  write_durably(drive, "f", 0, std::string(2000, 'a'));
  ASSERT_TRUE(drive.make_unreadable("f", 600, "X"));
  EXPECT_TRUE(drive.read("f", 0, 512));
  EXPECT_TRUE(drive.read("f", 1024, 512));
  EXPECT_EQ(drive.read("f", 0, 513).error().code, ErrorCode::corrupt);
  ASSERT_TRUE(drive.write("f", 512, "b"));
  EXPECT_TRUE(drive.read("f", 0, 2000));
}

TEST(DriveFaults, WhatIsCutOffOrDeletedDoesNotReturn) {
  Drive drive(Rng(1));
  write_durably(drive, "f", 0, "abc");
  write_durably(drive, "g", 0, "abc");
  ASSERT_TRUE(drive.amputate("f", 1) && drive.amputate("g", std::nullopt));
  drive.cut_power(0);
  EXPECT_EQ(drive.cached("f"), "a");
  EXPECT_EQ(drive.list().size(), 1U);
}

/// A running cluster with one stream on every node.
struct Founded {
  explicit Founded(std::uint32_t nodes)
      : plan{.nodes = nodes,
             .streams = {{.options = {.name = "s", .bindings = {"a"}, .replicas = nodes}}}} {
    for (Server& server : stage.cluster.servers()) server.start();
    start_creation(stage, plan.streams.front());
    stage.world.run_for(5s);
  }

  void wipe(NodeId node) {
    stage.damage.add_amnesia(node);
    stage.cluster.server(node).wipe();
  }

  Plan plan;
  Stage stage{plan, nullptr, {}};
};

TEST(Damage, AdmitsAMinorityAndNoMore) {
  EXPECT_FALSE(Founded(2).stage.damage.admits_amnesia(NodeId(1)));
  Founded five(5);
  for (const NodeId node : {NodeId(1), NodeId(2)}) {
    EXPECT_TRUE(five.stage.damage.admits_amnesia(node));
    five.wipe(node);
  }
  EXPECT_FALSE(five.stage.damage.admits_amnesia(NodeId(3)));
  EXPECT_FALSE(five.stage.damage.admits_group({NodeId(1), NodeId(3)}));
}

TEST(Damage, AdmitsTheNextWipeOnceTheLastIsRebuilt) {
  Founded three(3);
  three.wipe(NodeId(1));
  three.stage.world.run_for(5s);
  EXPECT_FALSE(three.stage.damage.admits_amnesia(NodeId(2)));
  three.stage.cluster.server(NodeId(1)).release();
  three.stage.world.run_for(20s);
  EXPECT_TRUE(three.stage.damage.admits_amnesia(NodeId(2)));
}

TEST(Damage, ReportsAFileUntilItIsRepaired) {
  Founded three(3);
  const std::string file = "group-2-0000000000000000.segment";
  for (Server& server : three.stage.cluster.servers()) {
    write_durably(server.host().drive(), file, 0, "messages");
  }
  Drive& drive = three.stage.cluster.server(NodeId(2)).host().drive();
  three.stage.damage.add_scar(NodeId(2), file);
  ASSERT_TRUE(drive.corrupt(file, 3, "X"));
  EXPECT_THAT(three.stage.damage.unrepaired(), testing::ElementsAre(testing::HasSubstr(file)));
  write_durably(drive, file, 0, "messages");
  EXPECT_TRUE(three.stage.damage.unrepaired().empty());
}

TEST(Damage, ToATableCountsAsALossUntilAWhileAfterItsRepair) {
  Founded three(3);
  Damage& damage = three.stage.damage;
  const std::string file = "group-2-0000000000000099.table";
  Drive& drive = three.stage.cluster.server(NodeId(2)).host().drive();
  write_durably(drive, file, 0, "rows");
  damage.add_scar(NodeId(2), file);
  ASSERT_TRUE(drive.corrupt(file, 3, "X"));
  damage.add_table_damage(NodeId(2), file, 1s, three.stage.world);
  three.stage.world.run_for(5s);
  EXPECT_FALSE(damage.admits_amnesia(NodeId(1)));
  write_durably(drive, file, 0, "rows");
  EXPECT_FALSE(damage.admits_amnesia(NodeId(1)));
  three.stage.world.run_for(2s);
  EXPECT_TRUE(damage.admits_amnesia(NodeId(1)));
}

TEST(Damage, ToTheTableOfAPairNeedsAGoodCopyOnThePeer) {
  Founded two(2);
  Damage& damage = two.stage.damage;
  const std::string file = "group-2-0000000000000099.table";
  Drive& drive = two.stage.cluster.server(NodeId(1)).host().drive();
  write_durably(drive, file, 0, "rows");
  EXPECT_TRUE(damage.of_a_pair(file));
  EXPECT_FALSE(damage.admits_scar(NodeId(1), file));
  write_durably(two.stage.cluster.server(NodeId(2)).host().drive(), file, 0, "rows");
  EXPECT_TRUE(damage.admits_scar(NodeId(1), file));
  damage.add_scar(NodeId(1), file);
  ASSERT_TRUE(drive.corrupt(file, 3, "X"));
  EXPECT_FALSE(damage.admits_scar(NodeId(2), file));
}

TEST(Damage, ThatNoFaultMadeFailsTheRun) {
  for (const bool by_a_fault : {true, false}) {
    Founded three(3);
    Server& server = three.stage.cluster.server(NodeId(2));
    ASSERT_TRUE(server.host().drive().corrupt("identity", 0, "rubbish"));
    if (by_a_fault) three.stage.damage.add_hidden_damage(server.id());
    server.crash();
    server.release();
    if (!by_a_fault) {
      EXPECT_THROW(three.stage.world.run_for(20s), Failure);
      continue;
    }
    EXPECT_FALSE(three.stage.damage.is_whole(server.id()));
    three.stage.world.run_for(20s);
    EXPECT_TRUE(three.stage.damage.is_whole(server.id()));
  }
}

}  // namespace
}  // namespace weir::sim
