#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

TEST(HttpOverTls, ACertificateOrAPasswordGivesItsUsersRightsThroughAnyNode) {
  const Authority authority;
  Cluster cluster(3, {}, &authority);
  const ReservedPort port;
  cluster.stop({2}, SIGKILL);
  cluster.start(2, {"--http", port.address()});
  const auto status = [&](const std::string& target, const Words& flags) {
    // A node's certificate names no host.
    Child curl(Words{"/usr/bin/curl", "--silent", "--insecure", "--retry", "20", "--output",
                     "/dev/null", "--write-out", "%{http_code}", "--data", "",
                     fmt::format("https://{}/v1/{}", port.address(), target)} +
               flags);
    return finish(curl).out;
  };
  const auto as = [&](const std::string& user) {
    return Words{"--cert", authority.files(user).certificate, "--key", authority.files(user).key};
  };
  cluster.ok({"stream", "create", "log", "--bind", "log/#"});
  cluster.ok({"handoff", "log", "0", "--to", "3"});
  ASSERT_TRUE(eventually([&] {
    return cluster.run({"user", "add", "root", "--admin", "--no-password"}).status == 0;
  }));
  Client root = connect(cluster.client_options());
  ASSERT_TRUE(
      root.add_user({"app", "default", {{Right::publish, "default", "log/app"}}}, "secret"));

  EXPECT_EQ(status("publish?topic=log/app", {}), "401");
  EXPECT_EQ(status("publish?topic=log/app", as("node-1")), "401");
  for (const Words& app : {as("app"), Words{"--user", "app:secret"}}) {
    EXPECT_EQ(status("publish?topic=log/app", app), "200");
    EXPECT_EQ(status("publish?topic=log/other", app), "403");
  }
  EXPECT_EQ(status("publish?topic=log/other",
                   as("root") + Words{"--header", "Origin: https://other.example"}),
            "403");
  EXPECT_EQ(status("publish?topic=log/other", as("root") + Words{"--header", "Host: weir.example"}),
            "200");
  EXPECT_EQ(read_partition(root, "log", 0).size(), 3);
  EXPECT_EQ(status("streams/log/messages?consumer=c", as("root") + Words{"--get"}), "200");
  EXPECT_TRUE(eventually([&] { return root.consumers("log").value().at(0).lag == 0; }));
}

TEST(HttpOverTls, ItIsNeededBeyondLoopback) {
  Child server(weir_command({"serve", "--check", "--http", "0.0.0.0:8420"}));
  expect_refusal(finish(server), 2, "needs TLS");
}

}  // namespace
}  // namespace weir::test
