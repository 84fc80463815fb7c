// Clean stops, and restarts of one node after another.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "core/wire/protocol.h"
#include "tests/process/monitored.h"
#include "tests/process/publisher.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class CleanStop : public ::testing::Test {
 protected:
  CleanStop() {
    cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2"});
    await_ready(cluster, {1, 2, 3});
  }

  /// Stops a node as an operator would, and gives its log.
  std::string stop(std::size_t node) {
    await_ready(cluster, {1, 2, 3});
    cluster.process(node).signal(node == 1 ? SIGINT : SIGTERM);
    const Finished finished = cluster.await_end(node);
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr("stopped cleanly"));
    EXPECT_THAT(finished.err, HasSubstr("kept: 0"));
    return finished.err;
  }

  std::size_t catalog_leader() {
    std::size_t node = 0;
    EXPECT_TRUE(eventually([&] {
      node = node % 3 + 1;
      return metric(cluster, node, "weir_catalog_leader") == 1;
    }));
    return node;
  }

  /// Freezes the others, so that the catalog's leader can pass nothing on, and tells that to stop.
  std::size_t stop_without_heirs() {
    const std::size_t leader = catalog_leader();
    for (const std::size_t node : {1, 2, 3}) {
      if (node != leader) cluster.process(node).signal(SIGSTOP);
    }
    cluster.process(leader).signal(SIGTERM);
    cluster.process(leader).await("stopping on SIGTERM");
    return leader;
  }

  Cluster cluster{3, kMonitored};
};

TEST_F(CleanStop, ARollingRestartUnderLoadFailsNoRequest) {
  Publisher publisher(cluster.client_options());
  const auto follower = cluster.spawn({"read", "numbers", "--follow"});
  // The last round begins with the node that has gathered the most.
  for (const std::size_t node : {1, 2, 3, 0}) {
    const std::size_t stopped = node != 0 ? node : catalog_leader();
    publisher.await_progress();
    const std::string log = stop(stopped);
    EXPECT_TRUE(node != 0 || log.find("passed on: 0") == std::string::npos) << log;
    publisher.await_progress();
    cluster.start(stopped);
  }
  const std::vector<Copy> copies = publisher.finish();
  Client reader = connect(cluster.client_options());
  expect_stored(reader, copies);
  EXPECT_TRUE(eventually([&] { return lines_of(follower->out()).size() == copies.size(); }));
  EXPECT_TRUE(follower->running()) << follower->err();
}

TEST_F(CleanStop, AllNodesMayStopAtOnce) {
  Publisher publisher(cluster.client_options());
  publisher.await_progress();
  for (const std::size_t node : {1, 2, 3}) cluster.process(node).signal(SIGTERM);
  for (const std::size_t node : {1, 2, 3}) EXPECT_EQ(cluster.await_end(node).status, 0);
  for (const std::size_t node : {1, 2, 3}) cluster.start(node);
  publisher.await_progress();
  Client reader = connect(cluster.client_options());
  expect_stored(reader, publisher.finish());
}

TEST_F(CleanStop, EndsThoughNoOtherNodeAnswers) {
  EXPECT_EQ(cluster.await_end(stop_without_heirs()).status, 0);
}

TEST_F(CleanStop, ASecondSignalEndsItAtOnce) {
  const std::size_t node = stop_without_heirs();
  const HttpReply health = get(cluster, node, "/health/ready");
  cluster.process(node).signal(SIGTERM);
  EXPECT_EQ(cluster.await_end(node).status, 128 + SIGTERM);
  EXPECT_EQ(health.status, 503);
  EXPECT_THAT(health.body, HasSubstr("is stopping"));
}

TEST(Version, ACallerWithNoneInCommonIsToldWhichThereAre) {
  const Cluster cluster;
  for (const std::uint32_t version : {wire::kOldestVersion - 1, wire::kNewestVersion + 1}) {
    wire::Hello hello = wire::hello();
    hello.oldest_version = hello.newest_version = version;
    std::string bytes;
    encode_frame(bytes, wire::Frame(hello));
    const real::Descriptor connection = cluster.port(1).dial();
    send_all(connection, bytes);
    EXPECT_THAT(receive_all(connection),
                HasSubstr(fmt::format("versions {} to {}, not", wire::kOldestVersion,
                                      wire::kNewestVersion)));
  }
}

}  // namespace
}  // namespace weir::test
