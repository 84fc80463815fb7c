// Commands that leave a partition with fewer replicas say so.

#include <csignal>

#include "tests/process/messaging.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class FewerReplicas : public MessagingOnThreeNodes {
 protected:
  FewerReplicas() { create_queue("jobs"); }

  [[nodiscard]] std::string warnings(const Words& arguments) const {
    const Finished finished = cluster.run(arguments);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.err;
  }
};

TEST_F(FewerReplicas, AfterAHandoff) {
  EXPECT_THAT(warnings({"handoff", "jobs", "0", "--to", "2"}),
              HasSubstr("jobs/0 with fewer replicas: 1 instead of 3"));
  EXPECT_EQ(warnings({"handoff", "jobs", "0", "--to", "1"}), "");
  EXPECT_EQ(warnings({"handoff", "jobs", "0", "--to", "1,2,3"}), "");
}

TEST_F(FewerReplicas, AfterADrainUnlessThereIsANodeToSpare) {
  cluster.join();
  ASSERT_TRUE(eventually([&] {
    const ClusterStatus status = must(client.status());
    return status.nodes.size() == 4 && status.settled;
  }));
  EXPECT_EQ(warnings({"node", "drain", "4"}), "");
  create_queue("single", {"--replicas", "1"});
  const std::string said = warnings({"node", "drain", "3"});
  EXPECT_THAT(said, HasSubstr("fewer replicas of 'jobs', the catalog"));
  EXPECT_THAT(said, Not(HasSubstr("single")));
}

TEST_F(FewerReplicas, AfterARemovalThatIsNotWaitedFor) {
  cluster.stop({3}, SIGKILL);
  EXPECT_THAT(warnings({"node", "remove", "3", "--no-wait"}),
              HasSubstr("fewer replicas of 'jobs'"));
}

}  // namespace
}  // namespace weir::test
