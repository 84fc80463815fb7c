#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <csignal>
#include <thread>

#include "examples/balances/story.h"
#include "real/loop.h"
#include "tests/process/child.h"

namespace example {
namespace {

class BalancesServers : public testing::Test {
 protected:
  ~BalancesServers() override {
    loop.stop();
    if (!HasFailure()) return;
    for (const auto& server : servers) std::cerr << (server ? server->err() : "");
  }

  void start(std::size_t index) {
    const std::string id = std::to_string(index + 1);
    const std::string peers =
        fmt::format("1={},2={},3={}", addresses[0], addresses[1], addresses[2]);
    servers.at(index).emplace(weir::test::Words{BALANCES_SERVER, "--node", id, "--data", data / id,
                                                "--listen", addresses.at(index), "--peers", peers});
    servers.at(index)->await("is ready on");
  }

  weir::test::Scratch data;
  std::array<weir::test::ReservedPort, 3> ports;
  std::vector<std::string> addresses{ports[0].address(), ports[1].address(), ports[2].address()};
  std::array<std::optional<weir::test::Child>, 3> servers;
  weir::real::Loop loop;
  std::jthread loop_thread{[this] { loop.run(); }};
};

TEST_F(BalancesServers, ExampleRunsOnThreeProcesses) {
  for (std::size_t index = 0; index < servers.size(); ++index) start(index);
  tell_story({loop.environment(), addresses, [this](weir::NodeId node) {
                weir::test::Child& server = servers.at(node.value - 1).value();
                server.signal(SIGKILL);
                EXPECT_EQ(server.wait(), 128 + SIGKILL);
                start(node.value - 1);
              }});
}

}  // namespace
}  // namespace example
