// Each guard against a defect of libraft, and each rule of hosting it.

#include <gtest/gtest.h>

#include "tests/core/lone_member.h"

namespace weir::consensus {
namespace {

TEST(Guard, SoleVoterStoresANewTermBeforeItsFirstEntry) {
  Member member(at(1, 1), 4, {kSelf});
  ASSERT_TRUE(member.group.is_leader());
  member.group.submit({Bytes("first")});
  ASSERT_EQ(member.stored.size(), 2U);
  EXPECT_EQ(std::get<storage::HardState>(member.stored[0]).term, Term(5));
  EXPECT_EQ(member.log.position(LogIndex(2)), at(2, 5));
}

TEST(Guard, AppendBelowSnapshotAddsOnlyWhatIsNew) {
  Member member(at(5, 1));
  member.receive(kSecond, 1, AppendEntries{at(0, 0), LogIndex(7), entries(7, 1)});
  member.sync();
  EXPECT_EQ(member.log.last(), LogIndex(7));
  EXPECT_EQ(member.group.applicable(), LogIndex(7));
  EXPECT_EQ(member.take<Appended>(kSecond).at(0).second.last, LogIndex(7));
}

TEST(Guard, StaleReplyVouchesForNothing) {
  Member member(at(5, 1), 6);
  member.receive(kSecond, 2, AppendEntries{at(9, 2), LogIndex(9), {}});
  member.receive(kSecond, 2, OfferSnapshot{at(9, 2)});
  const auto replies = member.take<Appended>(kSecond);
  ASSERT_EQ(replies.size(), 2U);
  for (const auto& [term, reply] : replies) {
    EXPECT_EQ(term, Term(6));
    EXPECT_EQ(reply.rejected, LogIndex());
    EXPECT_EQ(reply.last, LogIndex());
  }
  EXPECT_FALSE(member.group.take_wanted_snapshot());
}

TEST(Guard, LateRejectionDoesNotMoveAFollowerBelowItsMatch) {
  Member member;
  member.lead();
  member.group.submit({Bytes("a"), Bytes("b"), Bytes("c")});
  member.sync();
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(4)});
  member.tick(2);  // Its silence makes the leader probe it.
  member.sent.clear();

  member.receive(kSecond, 2, Appended{LogIndex(4), LogIndex(1)});
  member.tick();
  const auto appends = member.take<AppendEntries>(kSecond);
  ASSERT_FALSE(appends.empty());
  for (const auto& [term, append] : appends) EXPECT_EQ(append.previous.index, LogIndex(4));
}

TEST(Hosting, AFollowerThatRejectsGetsNoEntriesUntilTheLogsAreKnownToMeet) {
  Member member;
  member.receive(kThird, 1, AppendEntries{at(1, 1), LogIndex(1), entries(8, 1)});
  member.sync();
  member.tick(20);
  member.lead();
  member.receive(kSecond, 2, Appended{LogIndex(9), LogIndex(5)});
  member.tick(2);
  const auto guesses = member.take<AppendEntries>(kSecond);
  ASSERT_FALSE(guesses.empty());
  for (const auto& [term, append] : guesses) EXPECT_TRUE(append.entries.empty());

  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(5)});
  EXPECT_EQ(member.take<AppendEntries>(kSecond).at(0).second.entries.size(), 5U);
}

TEST(Hosting, ARejectionSkipsTheTermInDisputeButNothingCommitted) {
  Member member;
  member.receive(kSecond, 2, AppendEntries{at(1, 1), LogIndex(4), entries(90, 2)});
  member.sync();
  member.receive(kThird, 3, AppendEntries{at(80, 3), LogIndex(80), {}});
  member.sync();
  const Appended answer = member.take<Appended>(kThird).at(0).second;
  EXPECT_EQ(answer.rejected, LogIndex(80));
  EXPECT_EQ(answer.last, LogIndex(4));
}

TEST(Guard, PastTimerCannotSpinBecauseOnlyTicksDriveTheLibrary) {
  Member member;
  member.lead();
  for (int tick = 0; tick < 50; ++tick) {
    member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(1)});
    member.sent.clear();
    member.tick();
    ASSERT_EQ(member.take<AppendEntries>(kThird).size(), 1U);
  }
  EXPECT_EQ(member.timers, 0U);
}

TEST(Guard, RefusedPreVoteTellsTheAskerOurTerm) {
  Member voter(at(1, 1), 9);
  voter.receive(kSecond, 3, RequestVote{at(1, 1), true, false});
  const auto [term, vote] = voter.take<Vote>(kSecond).at(0);
  EXPECT_FALSE(vote.granted);

  Member client(at(1, 1), 2);
  client.group.campaign();
  client.receive(kSecond, term.value, vote);
  EXPECT_EQ(client.group.hard_state().term, Term(9));
}

TEST(Guard, StrayVoteResultChangesNothing) {
  Member member;
  member.receive(kSecond, 2, Vote{true, true});
  EXPECT_EQ(member.group.hard_state().term, Term(1));
  EXPECT_TRUE(member.stored.empty());
}

TEST(Guard, SecondSnapshotOnlyRepeatsTheWish) {
  Member member;
  for (const std::uint64_t index : {40U, 50U}) {
    member.receive(kSecond, 1, OfferSnapshot{at(index, 1)});
    const auto wanted = member.group.take_wanted_snapshot();
    ASSERT_TRUE(wanted);
    EXPECT_EQ(wanted->at_least, LogIndex(index));
    EXPECT_TRUE(member.sent.empty());
  }
  // The library is not left waiting for an install.
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(2), entries(1, 1)});
  member.sync();
  EXPECT_EQ(member.group.applicable(), LogIndex(2));
}

TEST(Guard, InvitationToCampaignLastsOneElection) {
  Member member;
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(1), {}});
  member.receive(kSecond, 1, TimeoutNow{at(1, 1)});
  member.sync();
  EXPECT_TRUE(member.take<RequestVote>(kThird).at(0).second.invited);
  member.tick(11);
  member.sync();
  EXPECT_FALSE(member.take<RequestVote>(kThird).at(0).second.invited);
}

TEST(Guard, LoneCandidateKeepsItsTerm) {
  Member member;
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(1), {}});
  member.receive(kSecond, 1, TimeoutNow{at(1, 1)});
  member.sync();
  member.tick(100);
  member.sync();
  EXPECT_EQ(member.group.hard_state().term, Term(2));
  EXPECT_TRUE(member.take<RequestVote>(kThird).back().second.pre_vote);
}

TEST(Hosting, VoteIsHeldUntilItIsDurable) {
  Member member;
  member.receive(kSecond, 2, RequestVote{at(1, 1), false, false});
  EXPECT_TRUE(member.sent.empty());
  member.sync();
  EXPECT_TRUE(member.take<Vote>(kSecond).at(0).second.granted);
}

TEST(Hosting, WriteOfAReplacedEntryDoesNotVouchForItsReplacement) {
  Member member;
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(1), entries(3, 1)});
  member.receive(kThird, 2, AppendEntries{at(2, 1), LogIndex(4), entries(2, 2)});
  member.group.synced(storage::Ticket(2));  // The first append, and the new term.
  EXPECT_EQ(member.group.applicable(), LogIndex(2));
  for (const auto& [term, reply] : member.take<Appended>(kThird))
    EXPECT_LE(reply.last, LogIndex(2));
  member.sync();
  EXPECT_EQ(member.group.applicable(), LogIndex(4));
}

TEST(Hosting, CommitNeverGoesDown) {
  Member member;
  member.receive(kSecond, 1, AppendEntries{at(1, 1), LogIndex(4), entries(3, 1)});
  member.sync();
  member.receive(kSecond, 1, AppendEntries{at(2, 1), LogIndex(9), {}});
  EXPECT_EQ(member.group.applicable(), LogIndex(4));
}

TEST(Hosting, EntriesAreSentAgainOnlyAfterARejection) {
  Member member;
  member.lead();
  member.group.submit({Bytes("a"), Bytes("b")});
  member.sync();
  const auto entries_sent = [&member] {
    member.tick();
    return member.take<AppendEntries>(kSecond).back().second.entries.size();
  };
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(1)});
  entries_sent();
  EXPECT_EQ(entries_sent(), 0U);
  member.receive(kSecond, 2, Appended{LogIndex(3), LogIndex(1)});
  EXPECT_EQ(entries_sent(), 2U);
}

TEST(Hosting, EntriesAreRepeatedOnceForAllTheRejectionsThatOneLossBrings) {
  Member leader;
  leader.lead();
  leader.receive(kSecond, 2, Appended{LogIndex(), LogIndex(1)});
  Member follower;
  // Returns the appends with entries that the follower's answers bring.
  const auto exchange = [&](const std::vector<std::pair<Term, AppendEntries>>& appends) {
    for (const auto& [term, append] : appends) follower.receive(kThird, 2, append);
    follower.sync();
    for (const auto& [term, answer] : follower.take<Appended>(kThird))
      leader.receive(kSecond, 2, answer);
    leader.tick(2);
    return leader.take<AppendEntries>(kSecond);
  };
  const auto count_entries = [](const std::vector<std::pair<Term, AppendEntries>>& appends) {
    std::size_t count = 0;
    for (const auto& [term, append] : appends) count += append.entries.size();
    return count;
  };
  leader.group.submit({Bytes("a"), Bytes("b")});
  leader.sync();
  leader.tick();
  leader.sent.clear();  // They are lost.
  leader.tick();
  const auto heartbeat = leader.take<AppendEntries>(kSecond).at(0);

  // The second repeat shows that a later loss is made good too.
  auto late = exchange({heartbeat});
  EXPECT_EQ(count_entries(late), 2U);
  EXPECT_EQ(count_entries(exchange({heartbeat, heartbeat})), 0U);
  EXPECT_EQ(count_entries(exchange({late.back()})), 2U);
}

TEST(Guard, FirstEntryAfterAQuietSpellDoesNotWaitForATick) {
  Member member;
  member.lead();
  member.group.submit({Bytes("a")});
  member.sync();
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(2)});
  member.tick(2);  // Its silence makes the leader probe it.
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(2)});
  member.sent.clear();
  member.group.submit({Bytes("b")});
  const auto appends = member.take<AppendEntries>(kSecond);
  ASSERT_EQ(appends.size(), 1U);
  EXPECT_EQ(appends.front().second.entries.size(), 1U);
}

TEST(Hosting, LeaderWhoseDiskHangsPassesTheLeadOn) {
  Member member;
  member.lead();
  member.group.submit({Bytes("never synced here")});
  for (int tick = 0; tick < 10; ++tick) {
    EXPECT_TRUE(member.take<TimeoutNow>(kSecond).empty());
    member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(2)});
    member.tick();
  }
  EXPECT_EQ(member.take<TimeoutNow>(kSecond).size(), 1U);
}

TEST(Hosting, TransferWaitsUntilTheTargetHasEverything) {
  Member member;
  member.lead();
  member.group.submit({Bytes("a"), Bytes("b")});
  member.sync();
  ASSERT_TRUE(member.group.transfer_leadership(kSecond));
  EXPECT_FALSE(member.group.accepts_entries());
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(2)});
  EXPECT_TRUE(member.take<TimeoutNow>(kSecond).empty());
  member.receive(kSecond, 2, Appended{LogIndex(), LogIndex(3)});
  EXPECT_EQ(member.take<TimeoutNow>(kSecond).size(), 1U);
}

}  // namespace
}  // namespace weir::consensus
