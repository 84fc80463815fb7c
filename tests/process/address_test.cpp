// How nodes are found: by name, and when they listen on every interface.

#include "real/address.h"

#include <fmt/core.h>

#include <array>
#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

/// Runs `weir` with the resolver of fake_resolver.cpp.
class Addresses : public ::testing::Test {
 protected:
  void answer(const std::string& name, std::string_view text) const {
    std::filesystem::remove(names / (name + ".asked"));
    write_file(names / "draft", text);
    std::filesystem::rename(names / "draft", names / name);
  }
  void await_question(const std::string& name) const {
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(names / (name + ".asked")); }));
  }

  [[nodiscard]] std::unique_ptr<Child> spawn(const Words& arguments) const {
    return std::make_unique<Child>(weir_command(arguments),
                                   Words{"LD_PRELOAD=" + built_program("libfake-resolver.so"),
                                         "FAKE_RESOLVER=" + names.path().string()});
  }
  [[nodiscard]] std::unique_ptr<Child> serve(int node, const Words& flags) const {
    const std::string id = std::to_string(node);
    return spawn(Words{"serve", "--node", id, "--data", data / id} + flags);
  }
  [[nodiscard]] std::string ok(const Words& arguments) const {
    const Finished finished = finish(*spawn(arguments));
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }

  /// The port that follows these words in the node's log.
  static std::string port_after(Child& node, const std::string& words) {
    node.await(words);
    const std::string rest = node.err().substr(node.err().find(words) + words.size());
    return std::to_string(
        real::parse_address(rest.substr(0, rest.find_first_of(" \n"))).value().port);
  }

  Scratch names;
  Scratch data;
};

TEST_F(Addresses, ANameThatHangsHoldsUpNoOther) {
  const std::array<ReservedPort, 3> ports;
  const auto address = [&](int node) {
    return fmt::format("n{}.test:{}", node, ports.at(node - 1).number());
  };
  const Words peers{"--peers", fmt::format("1={},2={},3={}", address(1), address(2), address(3))};
  for (const std::string name : {"n1.test", "n2.test", "n3.test"}) answer(name, "127.0.0.1");
  std::array nodes{serve(1, peers), serve(2, peers), serve(3, peers)};
  EXPECT_NE(ok({"stream", "create", "s", "--bind", "s", "--server", address(1)}), "");

  answer("n3.test", "stuck");
  nodes[2].reset();
  await_question("n3.test");
  nodes[1].reset();
  nodes[1] = serve(2, peers);
  // The client, too, asks for that name first, and ends while the question is open.
  EXPECT_NE(
      ok({"publish", "s", "x", "--timeout", "100s", "--server", address(3) + "," + address(1)}),
      "");
  nodes[0]->signal(SIGTERM);
  EXPECT_EQ(nodes[0]->wait(), 0);
}

TEST_F(Addresses, ANodeOutwaitsAResolverThatFailsAtTheStart) {
  for (const std::string_view failure : {"down", ""}) {
    answer("n1.test", failure);
    const auto node = serve(1, {"--listen", "n1.test:0"});
    await_question("n1.test");
    answer("n1.test", "127.0.0.1");
    node->await("is ready on n1.test:");
  }
}

TEST_F(Addresses, ANameThatStaysUnknownEndsTheNodeWithAStatusThatIsRestarted) {
  expect_refusal(finish(*serve(1, {"--listen", "missing.test:0"})), 1,
                 "cannot resolve missing.test");
}

class Wildcards : public Addresses, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().starts_with('[') && !std::filesystem::exists("/proc/net/if_inet6")) {
      GTEST_SKIP() << "this machine has no IPv6";
    }
  }

  [[nodiscard]] static Words everywhere(const std::string& flag) {
    return {flag, GetParam() + ":0"};
  }
};

TEST_P(Wildcards, ClientsAndPeersAreGivenAnAddressThatWorks) {
  const auto first = serve(1, everywhere("--listen") + Words{"--insecure"});
  const Words server{"--server", "127.0.0.1:" + port_after(*first, "is ready on ")};
  const auto nodes = [&] {
    return nlohmann::json::parse(ok(Words{"status", "--json"} + server))["nodes"];
  };
  const auto second =
      serve(2, everywhere("--listen") + Words{"--insecure", "--join", nodes()[0]["address"]});
  ASSERT_TRUE(eventually([&] { return nodes().size() == 2; }));
  for (const nlohmann::json& node : nodes()) {
    EXPECT_FALSE(real::is_wildcard(real::parse_address(node["address"]).value())) << node;
    EXPECT_EQ(node["reachable"], true) << node;
  }
  EXPECT_NE(ok(Words{"stream", "create", "s", "--bind", "s", "--replicas", "2"} + server), "");
  EXPECT_NE(ok(Words{"publish", "s", "x"} + server), "");
}

TEST_P(Wildcards, SoAreKafkasClients) {
  const std::string own = real::own_host(real::parse_address(GetParam() + ":0").value(), {});
  const std::vector<std::pair<Words, std::string>> cases{
      {everywhere("--listen"), own},
      {{"--listen", "127.0.0.1:0"}, own},
      {everywhere("--listen") + Words{"--advertise", "127.0.0.9:0"}, "127.0.0.9"}};
  for (const auto& [flags, host] : cases) {
    const auto node = serve(1, flags + everywhere("--kafka") + Words{"--insecure"});
    const std::string port = port_after(*node, "Kafka is spoken on ");
    const auto listing = [&] {
      Child kcat({"kcat", "-L", "-b", "127.0.0.1:" + port});
      return finish(kcat).out;
    };
    ASSERT_TRUE(eventually(
        [&] { return listing().find(":" + port + " (controller)") != std::string::npos; }));
    EXPECT_THAT(listing(), HasSubstr(fmt::format("broker 1 at {}:{}", host, port)));
  }
}

INSTANTIATE_TEST_SUITE_P(Any, Wildcards, ::testing::Values("0.0.0.0", "[::]"),
                         [](const auto& each) { return each.index == 0 ? "IPv4" : "IPv6"; });

}  // namespace
}  // namespace weir::test
