// What an idle group leaves out, and what brings it back.

#include <gtest/gtest.h>

#include <set>
#include <string>

#include "tests/core/lone_member.h"

namespace weir::consensus {
namespace {

class Quiescence : public ::testing::Test {
 protected:
  /// Ticks, with a heartbeat from each node that is up.
  void pass(int ticks) {
    for (int i = 0; i < ticks; ++i) {
      for (const NodeId node : up) member.contacts[node].latest = member.time;
      member.tick();
    }
  }
  void reconnect(NodeId node) {
    member.time += kTick / 10;
    member.contacts[node].since = member.time;
  }

  Member member;
  std::set<NodeId> up{kSecond, kThird};
};

class LeaderInAQuiescence : public Quiescence {
 protected:
  void SetUp() override {
    member.lead();
    answer();
    ASSERT_EQ(heartbeats(1), "L");
  }
  void answer() {
    for (const NodeId node : up) member.receive(node, 2, Appended{LogIndex(), member.log.last()});
  }
  /// What the second member is sent in these ticks: L declares quiescence, and h does not.
  std::string heartbeats(int ticks) {
    std::string seen;
    for (int i = 0; i < ticks; ++i) {
      pass(1);
      const auto appends = member.take<AppendEntries>(kSecond);
      for (const auto& [term, append] : appends) seen += append.quiescence ? 'L' : 'h';
      if (!appends.empty()) answer();
    }
    return seen;
  }
};

TEST_F(LeaderInAQuiescence, SendsOneHeartbeatInFiveSecondsAndKeepsTheLead) {
  EXPECT_EQ(heartbeats(49), "");
  EXPECT_EQ(heartbeats(101), "LLL");
  EXPECT_TRUE(member.group.is_leader());
}

TEST_F(LeaderInAQuiescence, SendsAnEntryAtOnceAndItsCommitWithTheNextQuiescence) {
  heartbeats(30);
  member.group.submit({Bytes("news")});
  const AppendEntries append = member.take<AppendEntries>(kSecond).at(0).second;
  EXPECT_EQ(append.entries.size(), 1U);
  EXPECT_FALSE(append.quiescence);
  EXPECT_EQ(heartbeats(2), "hh");  // Its own disk has yet to sync.

  member.sync();
  pass(1);
  const AppendEntries last = member.take<AppendEntries>(kSecond).at(0).second;
  EXPECT_TRUE(last.quiescence);
  EXPECT_EQ(last.commit, LogIndex(2));
}

TEST_F(LeaderInAQuiescence, SpeaksAgainAfterAReconnectionOrARequestForAVote) {
  reconnect(kThird);
  EXPECT_EQ(heartbeats(10), "hL");
  member.receive(kThird, 3, RequestVote{at(1, 1), true, false});
  EXPECT_EQ(heartbeats(10), "L");
}

TEST_F(LeaderInAQuiescence, RestsWithoutAnAbsentFollowerButNotWithOneThatLags) {
  up.erase(kThird);
  member.group.submit({Bytes("news")});
  member.sync();
  answer();
  heartbeats(5);
  EXPECT_EQ(heartbeats(20), "");
  member.contacts[kThird].latest = member.time;
  EXPECT_EQ(heartbeats(2), "hh");
}

TEST_F(LeaderInAQuiescence, ResignsWhenMostNodesFallSilent) {
  heartbeats(20);
  up.clear();
  pass(8);
  EXPECT_FALSE(member.group.is_leader());
}

class FollowerInAQuiescence : public Quiescence {
 protected:
  void SetUp() override {
    member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(1), {}, /*quiescence=*/true});
    ASSERT_FALSE(campaigns_within(30));
  }
  bool campaigns_within(int ticks) {
    pass(ticks);
    return !member.take<RequestVote>(kThird).empty();
  }
};

TEST_F(FollowerInAQuiescence, CountsItsTimeoutFromTheLastHeartbeatOfTheLeadersNode) {
  up.erase(kSecond);
  EXPECT_FALSE(campaigns_within(3));
  EXPECT_TRUE(campaigns_within(7));
}

TEST_F(FollowerInAQuiescence, DoesNotTakeANodeThatHasReconnectedForItsLeader) {
  reconnect(kSecond);
  EXPECT_TRUE(campaigns_within(10));
}

TEST_F(FollowerInAQuiescence, EndsItWhenItsLeaderCampaignsAndNotWhenAnotherDoes) {
  member.receive(kThird, 2, RequestVote{at(1, 1), true, false});
  EXPECT_FALSE(campaigns_within(20));
  member.receive(kSecond, 2, RequestVote{at(1, 1), true, false});
  EXPECT_TRUE(campaigns_within(1));
}

TEST_F(FollowerInAQuiescence, EndsItWhenTheLeadIsBeingPassedOn) {
  member.receive(kThird, 2, RequestVote{at(1, 1), false, /*invited=*/true});
  member.sync();
  EXPECT_TRUE(campaigns_within(10));
}

TEST_F(FollowerInAQuiescence, ExpectsHeartbeatsAgainAfterAnOrdinaryOne) {
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(1), {}});
  EXPECT_TRUE(campaigns_within(10));
}

TEST_F(FollowerInAQuiescence, GivesItsLeaderTimeToRenewItAfterAPauseOfBoth) {
  member.time += std::chrono::minutes(1);
  EXPECT_FALSE(campaigns_within(3));
  EXPECT_TRUE(campaigns_within(7));
}

TEST_F(FollowerInAQuiescence, BelievesInItForTenSeconds) {
  EXPECT_FALSE(campaigns_within(70));
  EXPECT_TRUE(campaigns_within(10));
}

}  // namespace
}  // namespace weir::consensus
