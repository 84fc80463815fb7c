// What a client must prove, and what someone who proves nothing can see.

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <filesystem>

#include "core/wire/handshake.h"
#include "core/wire/stream.h"
#include "tests/process/guarded.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

/// A connection on which the test speaks the native protocol itself.
class Line {
 public:
  explicit Line(const ReservedPort& port) : connection_(port.dial()) {}

  /// Sends the frame, and gives the next that is no ping.
  wire::Frame exchange(const wire::Frame& frame) {
    std::string bytes;
    encode_frame(bytes, frame);
    send_all(connection_, bytes);
    for (;;) {
      const std::string header = receive(kFrameHeaderBytes);
      wire::Frame next =
          decode<wire::Frame>(Bytes(receive(frame_size(header) - kFrameHeaderBytes))).value();
      if (!std::holds_alternative<wire::Ping>(next)) return next;
    }
  }

  wire::Challenge greet(const std::string& user) {
    wire::Hello hello = wire::hello();
    hello.user = {user};
    hello.nonce = kNonce;
    return std::get<wire::Challenge>(exchange(hello));
  }

  static wire::Proof prove(const wire::Challenge& challenge, const std::string& password) {
    const std::string secret = stretch_password(password, challenge.stretching);
    return {mask_secret(make_verifier(challenge.salt, secret),
                        wire::password_transcript(kNonce, challenge.nonce), secret)};
  }

  wire::ResponseBody ask(wire::RequestBody request) {
    return std::get<wire::Response>(exchange(wire::Request{wire::RequestId(1), std::move(request)}))
        .body;
  }

 private:
  static constexpr const char* kNonce = "the same each time";

  std::string receive(std::size_t size) {
    std::string bytes(size, '\0');
    if (std::cmp_not_equal(::recv(connection_.get(), bytes.data(), size, MSG_WAITALL), size)) {
      throw std::runtime_error("the node has closed the connection");
    }
    return bytes;
  }

  real::Descriptor connection_;
};

real::Descriptor listen_on(const ReservedPort& port) {
  real::Descriptor listener(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  checked(::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  const sockaddr_in address{AF_INET, htons(port.number()), {htonl(INADDR_LOOPBACK)}, {}};
  checked(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "bind");
  checked(::listen(listener.get(), 8), "listen");
  return listener;
}

using Logins = Guarded;

TEST_F(Logins, AProofIsGoodOnlyOnce) {
  Line first(cluster.port(1));
  const wire::Proof proof = Line::prove(first.greet("root"), kPassword);
  first.exchange(proof);
  EXPECT_TRUE(std::holds_alternative<wire::MapReply>(first.ask(wire::GetMap{})));

  Line second(cluster.port(1));
  second.greet("root");
  second.exchange(proof);
  EXPECT_EQ(std::get<Error>(second.ask(wire::GetMap{})).code, ErrorCode::denied);
}

TEST_F(Logins, ANewHashTakes600000RoundsAndAnUnknownUserLooksTheSame) {
  for (const char* user : {"root", "nobody"}) {
    const wire::Challenge challenge = Line(cluster.port(1)).greet(user);
    EXPECT_EQ(challenge.stretching.rounds, 600'000U);
    EXPECT_EQ(challenge.salt.size(), kNonceBytes);
    EXPECT_EQ(challenge.salt, Line(cluster.port(1)).greet(user).salt);
  }
}

TEST(Login, TellsASilentListenerNothingOfThePassword) {
  const auto overheard = [] {
    const ReservedPort port;
    const real::Descriptor listener = listen_on(port);
    const Child client(weir_command({"status", "--server", port.address(), "--timeout", "100s"}),
                       {"WEIR_USER=root", "WEIR_PASSWORD=root-secret"});
    // The client gives up on a listener that says nothing.
    return receive_all(
        real::Descriptor(checked(::accept(listener.get(), nullptr, nullptr), "accept")));
  };
  const std::string bytes = overheard();
  ASSERT_EQ(frame_size(bytes), bytes.size());
  wire::Hello expected = wire::hello();
  expected.user = {"root"};
  const Bytes body(bytes.substr(kFrameHeaderBytes));
  expected.nonce = std::get<wire::Hello>(decode<wire::Frame>(body).value()).nonce;
  EXPECT_EQ(body, encode(wire::Frame(expected)));
  EXPECT_THAT(overheard(), Not(HasSubstr(expected.nonce)));
}

TEST_F(Logins, AnOpenConnectionOutlivesNewRightsButNotANewPassword) {
  const User app{.name = "app", .grants = {{Right::publish}}};
  ASSERT_TRUE(root->add_user(app, "first"));
  Client old = connect(options_for("app", "first"));
  ASSERT_TRUE(old.stream("log"));
  EXPECT_EQ(old.offsets("log", 0).error().code, ErrorCode::denied);
  ASSERT_TRUE(root->add_user({.name = "app", .grants = {{Right::consume}}}, "first"));
  EXPECT_TRUE(old.offsets("log", 0));

  Client early = connect(options_for("app", "second"));
  EXPECT_EQ(early.stream("log").error().code, ErrorCode::denied);
  ASSERT_TRUE(root->add_user(app, "second"));
  EXPECT_TRUE(early.stream("log"));
  EXPECT_EQ(old.stream("log").error().code, ErrorCode::denied);
}

TEST_F(Logins, TheLastUserCannotBeRemoved) {
  expect_refusal(as_root({"user", "remove", "root"}), 1, "last user");
  expect_refusal(cluster.run({"read", "log"}), 1, "user");
}

TEST_F(Logins, OneUsersEffectsNeverPassForAnothers) {
  std::uint64_t producers = 0;
  const auto send_as = [&](const std::string& user, std::uint64_t generation) {
    Line line(cluster.port(1));
    line.exchange(Line::prove(line.greet(user), kPassword));
    const auto map = std::get<wire::MapReply>(line.ask(wire::GetMap{})).map.value();
    const Route route = map.destinations.at(0).partitions.at(0).route;
    const wire::Write write{
        .route = route,
        .producer = {ProducerId(++producers), {}, {}},
        .first_try = std::get<wire::Answer>(line.ask(wire::Query{route, wire::TimeQuery{}})).time,
        .command = encode(Message{.topic = "t", .payload = user}),
        .effect = wire::Effect{.consumer = 7, .generation = generation}};
    return std::get<wire::Written>(line.ask(write)).replayed;
  };
  ASSERT_TRUE(root->add_user({.name = "forger", .grants = {{Right::publish}}}, kPassword));
  ASSERT_TRUE(root->offsets("log", 0));
  EXPECT_FALSE(send_as("forger", std::numeric_limits<std::uint64_t>::max()));
  EXPECT_FALSE(send_as("root", 1));
  EXPECT_TRUE(send_as("root", 1));
  EXPECT_EQ(read_partition(*root, "log", 0).size(), 2U);
}

void expect_private(const fs::path& directory) {
  EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all) << directory;
  EXPECT_FALSE(fs::is_empty(directory));
  for (const fs::directory_entry& file : fs::directory_iterator(directory)) {
    EXPECT_EQ(file.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << file;
  }
}

TEST(Modes, OnlyItsOwnerCanReadADataDirectoryABackupOrARestore) {
  Cluster cluster;
  const Scratch scratch;
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.ok({"publish", "t", "x"});
  cluster.ok({"backup", scratch / "backup"});
  fs::create_directory(scratch / "restored");
  fs::permissions(scratch / "restored", fs::perms::all);
  cluster.ok({"restore", scratch / "backup", "--data", scratch / "restored"});
  cluster.stop({1}, SIGTERM);
  for (const std::string& each : {cluster.data(1), scratch / "backup", scratch / "restored"}) {
    expect_private(each);
  }

  fs::permissions(cluster.data(1), fs::perms::all);
  fs::permissions(cluster.data(1) + "/identity", fs::perms::others_read, fs::perm_options::add);
  cluster.start(1);
  cluster.ok({"publish", "t", "y"});
  cluster.stop({1}, SIGTERM);
  expect_private(cluster.data(1));
}

class GuardedMetrics : public Guarded {
 protected:
  GuardedMetrics() : Guarded(1, kMonitored) {}

  [[nodiscard]] HttpReply get_with(const std::string& authorization) const {
    return http(cluster, 1,
                fmt::format("GET /metrics HTTP/1.1\r\nAuthorization: {}\r\n\r\n", authorization));
  }
};

TEST_F(GuardedMetrics, TotalsAreOpenAndNamesNeedARightInTheirNamespace) {
  ASSERT_TRUE(root->create_queue({.name = "payroll", .bindings = {"jobs"}}));
  ASSERT_TRUE(root->add_user({"other", "plant", {{Right::admin, "plant"}}}, "secret"));
  ASSERT_TRUE(root->publish({.topic = "jobs"}).get());
  await_ready(cluster, {1});
  EXPECT_EQ(metric(cluster, 1, "weir_queued_messages"), 1);
  EXPECT_THAT(get(cluster, 1, "/metrics").body, Not(HasSubstr("payroll")));

  // root:root-secret, other:secret and root:wrong.
  EXPECT_THAT(get_with("Basic cm9vdDpyb290LXNlY3JldA==").body, HasSubstr("payroll"));
  const HttpReply other = get_with("basic b3RoZXI6c2VjcmV0");
  EXPECT_EQ(other.status, 200);
  EXPECT_THAT(other.body, Not(HasSubstr("payroll")));
  for (const char* bad :
       {"Basic cm9vdDp3cm9uZw==", "Basic cm9vdDo=", "Basic !", "Basic", "Bearer x"}) {
    const HttpReply refused = get_with(bad);
    EXPECT_EQ(refused.status, 401) << bad;
    EXPECT_THAT(refused.head, HasSubstr("WWW-Authenticate: Basic"));
  }
}

}  // namespace
}  // namespace weir::test
