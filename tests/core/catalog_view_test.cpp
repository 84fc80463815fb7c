// How a node takes and stores changes of the catalog, and which of them make it go over all its
// replicas.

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
    EXPECT_EQ(encode(read_copy(file(kCatalogFile), file(kCatalogBaseFile))), encode(next));
    return std::exchange(reviews, 0);
  }
  Bytes file(const std::string& name) {
    return Bytes::copy_of(world.hosts().front().drive().durable(name));
  }
  static catalog::Catalog read_copy(const Bytes& head, const Bytes& base) {
    return decode_catalog_files(head, base).value().latest;
  }
  void add_many_partitions() {
    for (int i = 0; i < 300; ++i) add_partition();
    publish();
  }

  const Member self{NodeId(1), Incarnation(1)};
  catalog::Catalog next = catalog::found({self});
  int reviews = 0;
  /// As the last heartbeat said.
  std::optional<bool> takes_deltas;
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
                   {[] {}, [this](const catalog::Catalog&) { ++reviews; },
                    [this](NodeId, Heartbeat& beat) { takes_deltas = beat.takes_deltas; }}};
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

TEST_F(StoredCatalog, SmallChangesOfEveryKindLeaveTheBaseAlone) {
  next.accounts["leaves"];
  next.destinations[{"default", "remade"}].partitions.push_back({PartitionId(900), Epoch(1), {}});
  next.destinations[{"default", "deleted"}];
  add_many_partitions();
  const Bytes base = file(kCatalogBaseFile);
  orders().options.bindings.emplace_back("orders/#");
  publish();
  orders().partitions[7].handoff.emplace();
  orders().partitions[200].pinned = true;
  publish();
  next.accounts.erase("leaves");
  next.accounts["comes"];
  publish();
  next.destinations.erase({"default", "deleted"});
  ++next.destinations[{"default", "remade"}].partitions.front().id;
  next.destinations[{"default", "new"}].partitions.push_back({PartitionId(902), Epoch(1), {}});
  publish();
  EXPECT_EQ(file(kCatalogBaseFile), base);
  EXPECT_LT(file(kCatalogFile).size(), base.size() / 4);
}

TEST_F(StoredCatalog, ANewerBaseCountsAloneAndAnOlderOrMissingOneIsDamage) {
  const Bytes first_head = file(kCatalogFile);
  const Bytes first_base = file(kCatalogBaseFile);
  add_many_partitions();
  EXPECT_EQ(read_copy(first_head, file(kCatalogBaseFile)).version, next.version);
  for (const std::optional<Bytes>& base : {std::optional(first_base), std::optional<Bytes>()}) {
    const Result<CatalogCopy> copy = decode_catalog_files(file(kCatalogFile), base);
    ASSERT_FALSE(copy);
    EXPECT_EQ(copy.error().code, ErrorCode::corrupt);
  }
}

TEST_F(StoredCatalog, APeersDeltaIsTakenOnlyIfItGivesThePeersCatalog) {
  const auto step = [this](const std::string& user) {
    const catalog::Catalog before = next;
    next.accounts[user];
    ++next.version;
    return CatalogDelta{catalog::delta_between(before, next), Digest(hash(encode(next).view()))};
  };
  const CatalogDelta first = step("first");
  const CatalogDelta second = step("second");
  view.on_delta(NodeId(2), second);
  EXPECT_EQ(view.catalog()->version, first.delta.from);
  EXPECT_EQ(takes_deltas, false);
  view.on_delta(NodeId(2), first);
  view.on_delta(NodeId(2), second);
  EXPECT_EQ(encode(*view.catalog()), encode(next));
  view.on_link_opened(NodeId(2));
  EXPECT_EQ(takes_deltas, true);
}

}  // namespace
}  // namespace weir::node
