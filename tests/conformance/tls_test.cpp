#include <gmock/gmock.h>

#include "tests/conformance/peer.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

class Tls : public ::testing::Test {
 protected:
  void listen(const TlsOptions& files, real::TlsPolicy policy = {}) {
    policy.refused = [this](const Error& why) { refusal = why; };
    serving = real::make_tls_network(on.environment(), real::Credentials::load(files).value(),
                                     std::move(policy));
    listener =
        serving
            ->listen("127.0.0.1:0",
                     [this](std::unique_ptr<Socket> socket) { server.adopt(std::move(socket)); })
            .value();
  }

  Result<void> call(const TlsOptions& files) {
    dialling = real::make_tls_network(on.environment(), real::Credentials::load(files).value());
    return on
        .await<std::unique_ptr<Socket>>(
            [&](auto done) { dialling->connect(listener->address(), done); })
        .map([this](std::unique_ptr<Socket> socket) { client.adopt(std::move(socket)); });
  }

  void expect_denied(const std::optional<Error>& error, const std::string& cause) {
    on.run_until([&] { return error.has_value(); });
    EXPECT_EQ(error->code, ErrorCode::denied);
    EXPECT_THAT(error->message, HasSubstr(cause));
    EXPECT_FALSE(server.socket);
  }

  Authority authority;
  Linux on;
  std::unique_ptr<Network> serving;
  std::unique_ptr<Network> dialling;
  std::unique_ptr<Listener> listener;
  Peer server;
  Peer client;
  std::optional<Error> refusal;
};

TEST_F(Tls, EachSideLearnsTheOthersName) {
  listen(authority.files("node-1"));
  ASSERT_TRUE(call(authority.files("app")));
  client.socket->write(Bytes("on the handshake's heels"));
  on.run_until([&] { return server.received == "on the handshake's heels"; });
  EXPECT_EQ(client.socket->peer_identity(), "node-1");
  EXPECT_EQ(server.socket->peer_identity(), "app");
}

TEST_F(Tls, AStrangerLearnsWhyAfterItsHandshake) {
  const Authority stranger;
  listen(authority.files("node-1"));
  ASSERT_TRUE(call({authority.path("ca.pem"), stranger.path("app.pem"), stranger.path("app.key")}));
  client.socket->write(Bytes("hello"));
  expect_denied(client.closed, "not signed by the authority");
  expect_denied(refusal, "for 'app', is not signed by the trusted authority");
}

TEST_F(Tls, AUserCannotPoseAsANode) {
  listen(authority.files("app"));
  const Result<void> called = call(authority.files("root"));
  ASSERT_FALSE(called);
  expect_denied(called.error(), "is not a node's");
  expect_denied(refusal, "refused our certificate");
}

TEST_F(Tls, AUsersCertificateCannotSignOthers) {
  authority.shell(
      "openssl req -x509 -key app.key -subj /CN=root -CA app.pem -CAkey app.key >own.pem\ncat "
      "app.pem >>own.pem");
  listen(authority.files("node-1"));
  ASSERT_TRUE(
      call({authority.path("ca.pem"), authority.path("own.pem"), authority.path("app.key")}));
  expect_denied(refusal, "for 'root'");
}

TEST_F(Tls, HandshakesAreBoundedInNumber) {
  listen(authority.files("node-1"), {.handshake_timeout = 2 * kPatience, .max_handshakes = 1});
  Peer silent;
  silent.adopt(dial(on, listener->address()).value());
  ASSERT_TRUE(call(authority.files("app")));
  on.run_until([&] { return silent.closed && server.socket; });
}

TEST_F(Tls, HandshakesAreBoundedInTime) {
  listen(authority.files("node-1"), {.handshake_timeout = std::chrono::milliseconds(20)});
  client.adopt(dial(on, listener->address()).value());
  on.run_until([&] { return client.closed.has_value(); });
  EXPECT_FALSE(server.socket);
}

TEST_F(Tls, UnusableFilesAreNamedWithTheCause) {
  const Authority stranger;
  authority.shell(
      "openssl req -new -key node-1.key -subj /CN=node-1 |\n"
      "  openssl x509 -req -CA ca.pem -CAkey ca.key -days 0 -out old.pem\n"
      "openssl pkey -in node-1.key -aes256 -passout pass:secret -out locked.key");
  const auto with = [&](const char* ca, const char* certificate, const char* key) {
    return TlsOptions{authority.path(ca), authority.path(certificate), authority.path(key)};
  };
  for (const auto& [files, cause] : std::vector<std::pair<TlsOptions, std::string>>{
           {with("none.pem", "node-1.pem", "node-1.key"), "none.pem: No such file"},
           {with("app.pem", "node-1.pem", "node-1.key"), "not an authority's"},
           {with("ca.pem", "node-1.key", "node-1.key"), "node-1.key holds no certificate"},
           {with("ca.pem", "node-1.pem", "node-1.pem"), "node-1.pem holds no private key"},
           {with("ca.pem", "node-1.pem", "node-2.key"), "node-2.key is not the key"},
           {with("ca.pem", "node-1.pem", "locked.key"), "locked.key is encrypted"},
           {with("ca.pem", "old.pem", "node-1.key"), "has expired"},
           {authority.files("node-2"), "names 'node-2'"},
           {{stranger.path("ca.pem"), authority.path("node-1.pem"), authority.path("node-1.key")},
            "not signed by the trusted authority"}}) {
    const auto loaded = real::Credentials::load_for_node(files, NodeId(1));
    ASSERT_FALSE(loaded) << cause;
    EXPECT_THAT(loaded.error().message, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weir::test
