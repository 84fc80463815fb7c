// What a change of the catalog costs on three simulated nodes that have many partitions.

#include "core/node/disk/catalog_files.h"
#include "tests/programs/partition.h"
#include "tests/programs/simulated_cluster.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

class CatalogCost : public testing::Test, public SimulatedCluster {
 protected:
  struct Cost {
    std::int64_t written = 0;
    std::int64_t sent = 0;
  };

  /// The bytes that the nodes have written, and have sent to each other.
  Cost so_far() {
    Cost cost;
    for (sim::Host* from : hosts()) {
      cost.written += static_cast<std::int64_t>(from->drive().bytes_written);
      for (const sim::Host* to : hosts()) {
        if (to == from) continue;
        cost.sent += static_cast<std::int64_t>(fabric().link(from->id(), to->id()).bytes_sent);
      }
    }
    return cost;
  }

  /// What `change` costs beyond an idle second.
  Cost cost_of(const Callback& change) {
    application().sleep(20s);
    const Cost first = so_far();
    application().sleep(1s);
    const Cost idle = so_far();
    change();
    application().sleep(1s);
    const Cost last = so_far();
    return {last.written - 2 * idle.written + first.written,
            last.sent - 2 * idle.sent + first.sent};
  }
};

TEST_F(CatalogCost, OneBindCostsTheSameAmongHundredsOfPartitions) {
  start_all({});
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({.name = "bound", .bindings = {"a"}}));
    const Cost few = cost_of([&] { ASSERT_TRUE(client.bind("bound", "b")); });
    ASSERT_TRUE(client.create_stream({.name = "wide", .bindings = {"w"}, .partitions = 500}));
    application().sleep(20s);
    const auto whole = std::ssize(hosts().front()->drive().cached(node::kCatalogBaseFile));
    ASSERT_GT(whole, 20'000);

    const auto expect_cheap = [&](const std::string& stream, const std::string& filter) {
      SCOPED_TRACE(filter);
      const Cost many = cost_of([&] { ASSERT_TRUE(client.bind(stream, filter)); });
      // A whole catalog would be written three times, and sent at least twice.
      EXPECT_LT(many.written, few.written + whole);
      EXPECT_LT(many.sent, few.sent + whole / 2);
      for (sim::Host* host : hosts()) {
        EXPECT_THAT(std::string(host->drive().durable(node::kCatalogFile)), HasSubstr(filter));
      }
    };
    expect_cheap("bound", "beside/many");
    expect_cheap("wide", "of/many");
    restart(NodeId(2), {});
    expect_cheap("bound", "after/restart");
  });
  EXPECT_EQ(failures(), "");
}

}  // namespace
}  // namespace weir::test
