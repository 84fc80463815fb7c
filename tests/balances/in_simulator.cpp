#include <gtest/gtest.h>

#include "examples/balances/balances.h"
#include "tests/balances/story.h"
#include "tests/programs/simulated_cluster.h"

namespace example {
namespace {

TEST(BalancesExample, RunsInTheSimulator) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(seed);
    weir::test::SimulatedCluster cluster(seed);
    cluster.start_all({weir::program<Balances>()});
    cluster.run([&] {
      tell_story({cluster.application().environment(), cluster.addresses(),
                  [&](weir::NodeId node) { cluster.restart(node, {weir::program<Balances>()}); }});
    });
    EXPECT_EQ(cluster.failures(), "");
  }
}

}  // namespace
}  // namespace example
