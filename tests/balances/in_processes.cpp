#include <gtest/gtest.h>

#include <csignal>
#include <string>
#include <thread>

#include "real/loop.h"
#include "tests/balances/story.h"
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

TEST_F(BalancesServers, TheExampleClientDepositsOnceForEachId) {
  const auto deposit = [this](const std::string& id) {
    weir::test::Child client({BALANCES_CLIENT, cluster.addresses().at(0), id});
    EXPECT_EQ(client.wait(), 0) << client.err();
    return client.out();
  };
  EXPECT_EQ(deposit("deposit-1042"), "deposited, balance 10\n");
  EXPECT_EQ(deposit("deposit-1042"), "repeated, balance 10\n");
  EXPECT_EQ(deposit("deposit-1043"), "deposited, balance 20\n");
}

}  // namespace
}  // namespace example
