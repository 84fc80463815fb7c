#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "examples/balances/story.h"
#include "real/loop.h"
#include "tests/process/three_servers.h"

namespace example {
namespace {

class BalancesServers : public testing::Test {
 protected:
  ~BalancesServers() override { loop.stop(); }

  weir::test::ThreeServers cluster{BALANCES_SERVER};
  weir::real::Loop loop;
  std::jthread loop_thread{[this] { loop.run(); }};
};

TEST_F(BalancesServers, ExampleRunsOnThreeProcesses) {
  tell_story({loop.environment(), cluster.addresses(), [this](weir::NodeId node) {
                weir::test::Child& server = cluster.server(node.value - 1);
                server.signal(SIGKILL);
                EXPECT_EQ(server.wait(), 128 + SIGKILL);
                cluster.start(node.value - 1);
              }});
}

}  // namespace
}  // namespace example
