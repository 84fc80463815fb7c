// Each test would take more memory, descriptors or disk than its node is given.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <future>

#include "core/wire/protocol.h"
#include "core/wire/stream.h"
#include "tests/process/monitored.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

constexpr std::size_t kMiB = std::size_t{1} << 20U;
constexpr std::size_t kBudget = 32 * kMiB;
const std::string kShed = R"(weir_dropped_connections_total{limit="memory"})";

/// A sanitizer's shadow memory fits under no cap.
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define WEIR_UNCAPPED
#endif
#endif
#ifdef WEIR_UNCAPPED
constexpr bool kCapped = false;
#else
constexpr bool kCapped = true;
#endif
constexpr std::size_t kMemoryCap = 256 * kMiB;

std::string framed(const wire::Frame& frame) {
  std::string bytes;
  encode_frame(bytes, frame);
  return bytes;
}

wire::Frame receive_frame(const real::Descriptor& connection) {
  std::string bytes(kFrameHeaderBytes, '\0');
  checked(::recv(connection.get(), bytes.data(), bytes.size(), MSG_WAITALL), "recv");
  bytes.resize(frame_size(bytes) - kFrameHeaderBytes);
  checked(::recv(connection.get(), bytes.data(), bytes.size(), MSG_WAITALL), "recv");
  return decode<wire::Frame>(Bytes(std::move(bytes))).value();
}

class Overload : public ::testing::Test {
 protected:
  /// Starts the node again, as the arguments of this command.
  void restart_under(const Words& launcher, const Words& flags = {}) {
    cluster.stop({1}, SIGTERM);
    cluster.start_with(launcher + weir_command({}), 1, flags);
    must(client.create_stream({.name = "light", .bindings = {"light"}, .segment_bytes = 4096}));
    must(client.create_stream({.name = "heavy", .bindings = {"heavy"}}));
  }

  void cap_memory() {
    restart_under({"prlimit", "--data=" + (kCapped ? std::to_string(kMemoryCap) : "unlimited")},
                  {"--max-total-buffered-bytes", std::to_string(kBudget)});
  }

  void expect_service() {
    const std::string payload = std::to_string(served_++) + std::string(300, '.');
    const Copy copy = only_copy(client.publish({.topic = "light", .payload = payload}).get());
    const Offset offset = std::get<Stored>(copy.outcome).offset;
    EXPECT_EQ(must(client.fetch({.stream = "light", .from = offset}).get()).at(0).message.payload,
              payload);
  }

  /// A connection that has been greeted as a client's.
  real::Descriptor greeted() {
    real::Descriptor connection = cluster.port(1).dial();
    send_all(connection, framed(wire::hello()));
    EXPECT_TRUE(std::holds_alternative<wire::Welcome>(receive_frame(connection)));
    return connection;
  }

  Route route_of_heavy() {
    const real::Descriptor connection = greeted();
    send_all(connection, framed(wire::Request{wire::RequestId(1), wire::GetMap{"default"}}));
    wire::Frame frame = wire::Ping{};
    while (std::holds_alternative<wire::Ping>(frame)) frame = receive_frame(connection);
    const auto& reply = std::get<wire::MapReply>(std::get<wire::Response>(frame).body);
    return reply.map.value().destinations.front().partitions.front().route;
  }

  Cluster cluster{1, kMonitored};
  Client client = connect(cluster.client_options());

 private:
  int served_ = 0;
};

TEST_F(Overload, TenPublishersThatCouldEachSaturateTheNodeAreSlowedAndLoseNothing) {
  constexpr int kPublishers = 10;
  constexpr std::uint64_t kEach = 512;
  cap_memory();
  const auto flood = [this] {
    Client heavy = connect(cluster.client_options());
    std::vector<Future<Result<Acknowledgement>>> pending;
    while (pending.size() < kEach) {
      pending.push_back(heavy.publish({.topic = "heavy", .payload = std::string(64 << 10, 'x')}));
    }
    for (auto& each : pending) only_copy(each.get());
  };
  std::vector<std::future<void>> floods;
  while (floods.size() < kPublishers) floods.push_back(std::async(std::launch::async, flood));
  for (std::future<void>& each : floods) {
    while (each.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      expect_service();
    }
    each.get();
  }
  EXPECT_EQ(must(client.offsets("heavy", 0)).next.value, kPublishers * kEach);
  EXPECT_GT(metric(cluster, 1, R"(weir_refusals_total{code="overloaded"})"), 0);
  cluster.process(1).await("max-total-buffered-bytes");
}

TEST_F(Overload, FiveThousandConnectionsWithHalfSentFramesLeaveItServing) {
  constexpr std::size_t kCrowd = 5000;
  rlimit files{};
  checked(::getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
  if (files.rlim_max < 8192) GTEST_SKIP() << "the hard limit on open files is below 8192";
  files.rlim_cur = files.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
  cap_memory();

  std::vector<real::Descriptor> crowd;
  while (crowd.size() < kCrowd) crowd.push_back(greeted());
  expect_service();
  EXPECT_GT(metric(cluster, 1, "weir_connections"), kCrowd);

  const std::string whole = framed(wire::Request{{}, wire::GetMap{std::string(256 << 10, 'x')}});
  for (std::size_t sent = 0; sent < kCrowd; ++sent) {
    send_all(crowd[sent], std::string_view(whole).substr(0, whole.size() / 2));
    if (sent % 500 == 0) expect_service();
  }
  // A large frame gets through too, once those that are stuck have been given up.
  only_copy(client.publish({.topic = "heavy", .payload = std::string(4 * kMiB, 'x')}).get());
  EXPECT_TRUE(eventually([&] { return metric(cluster, 1, "weir_buffered_bytes") * 2 < kBudget; }));
  EXPECT_GT(metric(cluster, 1, kShed) * 2, kCrowd);
  crowd.clear();
  await_metric(cluster, 1, "weir_buffered_bytes", 0);
}

TEST_F(Overload, ClientsThatNeverReadLeaveItServingThoseThatDo) {
  cap_memory();
  only_copy(client.publish({.topic = "heavy", .payload = std::string(kMiB, 'x')}).get());
  const wire::Query query{route_of_heavy(), encode(wire::StreamQuery(wire::Fetch{{}, kMiB}))};
  const std::string fetch = framed(wire::Request{wire::RequestId(1), query});

  // Each asks for 30 MiB, which its own limit allows.
  std::vector<real::Descriptor> deaf;
  while (deaf.size() < 40) {
    const real::Descriptor& connection = deaf.emplace_back(greeted());
    for (int asked = 0; asked < 30; ++asked) send_all(connection, fetch);
    expect_service();
    EXPECT_LE(metric(cluster, 1, "weir_buffered_bytes"), kBudget);
  }
  EXPECT_EQ(must(client.fetch({.stream = "heavy"}).get()).at(0).message.payload->size(), kMiB);
  EXPECT_TRUE(eventually([&] { return metric(cluster, 1, kShed) > 0; }));
}

TEST_F(Overload, ACrowdCannotTakeTheDescriptorsOfTheDisk) {
  restart_under({"prlimit", "--nofile=128"});
  EXPECT_THAT(cluster.log(1), HasSubstr("the limit of 128 open files leaves room for"));
  std::vector<real::Descriptor> crowd;
  while (crowd.size() < 400) {
    const real::Descriptor& connection = crowd.emplace_back(cluster.port(1).dial());
    if (crowd.size() % 2 == 0) send_all(connection, framed(wire::hello()));
  }
  cluster.process(1).await("(max-connections): turned away");
  // These fill one segment after another.
  for (int round = 0; round < 200; ++round) expect_service();
  EXPECT_LT(metric(cluster, 1, "process_open_fds"), 128);
  crowd.clear();
  cluster.ok({"publish", "light", "a newcomer"});
}

TEST_F(Overload, RunningOutOfDescriptorsAllTheSameIsReportedAndSurvived) {
  restart_under({});
  {
    // UBSan needs a pipe the first time that it checks a type, so the node words an errno before.
    const real::Descriptor broken = greeted();
    const linger reset{1, 0};
    expect_service();
    checked(::setsockopt(broken.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "setsockopt");
  }
  expect_service();
  const rlimit few{64, 64};
  checked(::prlimit(cluster.process(1).pid(), RLIMIT_NOFILE, &few, nullptr), "prlimit");
  std::vector<real::Descriptor> crowd;
  while (crowd.size() < 100) {
    send_all(crowd.emplace_back(cluster.port(1).dial()), framed(wire::hello()));
  }
  cluster.process(1).await("out of file descriptors");
  for (int round = 0; round < 50; ++round) expect_service();
  crowd.clear();
  cluster.ok({"publish", "light", "a newcomer"});
  cluster.process(1).await("there are file descriptors again");
}

TEST_F(Overload, AFullDiskIsReportedAndServesAgainOnceAStreamIsDeleted) {
  const Words on_small_disk{"unshare",      "--map-root-user",
                            "--mount",      "sh",
                            "-c",           R"(mount -t tmpfs -o size=448m none "$0" && exec "$@")",
                            cluster.data(1)};
  if (Child trial(on_small_disk + Words{"true"}); trial.wait() != 0) {
    GTEST_SKIP() << "a mount namespace is not allowed here: " << trial.err();
  }
  restart_under(on_small_disk);
  expect_service();

  ClientOptions impatient = cluster.client_options();
  impatient.timeout = std::chrono::seconds(1);
  Client heavy = connect(impatient);
  std::string refusal;
  while (refusal.find("is full") == std::string::npos) {
    const auto result = heavy.publish({.topic = "heavy", .payload = std::string(kMiB, 'x')}).get();
    ASSERT_TRUE(cluster.process(1).running());
    if (!result || result->copies.empty()) continue;
    if (const auto* refused = std::get_if<Refused>(&result->copies.front().outcome)) {
      refusal = refused->error.message;
    }
  }
  EXPECT_THAT(cluster.log(1), HasSubstr("below its reserve"));
  EXPECT_EQ(metric(cluster, 1, "weir_disk_full"), 1);
  EXPECT_EQ(get(cluster, 1, "/health/ready").status, 503);
  EXPECT_EQ(lines_of(cluster.ok({"read", "light"})).size(), 1U);

  cluster.ok({"stream", "delete", "heavy"});
  expect_service();
  await_ready(cluster, {1});
}

}  // namespace
}  // namespace weir::test
