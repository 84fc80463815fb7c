#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using testing::HasSubstr;

/// An idempotent producer has stored two records, a member has committed twice, and all is well.
class KafkaChecks : public HistoryTest {
 protected:
  KafkaChecks() {
    record.sends = {{"p", 0, true, {0}, at(1)}, {"p", 0, true, {1, 1}, at(2)}};
    record.topic = record.copies = holding({0, 1});
    record.fetches = {{0, holding({0, 1})}};
    record.ends = {{0, at(3), 2}};
    record.joins = {{"g", 1, "a", at(1)}, {"g", 2, "a", at(7)}};
    record.commits = {{"g", 1, 0, 1, at(3), at(4)}, {"g", 1, 0, 2, at(5), at(6)}};
    record.resumptions = {{"g", 0, at(8), 2, 1}};
  }

  static Moment at(std::uint64_t order) { return {{}, order}; }
  static std::vector<KafkaSight> holding(const std::vector<std::size_t>& sends) {
    std::vector<KafkaSight> all;
    for (const std::size_t send : sends) all.push_back({send, 0, std::ssize(all)});
    return all;
  }

  KafkaRecord& record = evidence.kafka;
};

TEST_F(KafkaChecks, EachStreamHasEachAcknowledgedRecordOnce) {
  EXPECT_EQ(verdict(check_kafka), "");
  record.copies = holding({0, 1, 1});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("is in the other stream twice"));
  record.sends[1].idempotent = false;
  EXPECT_EQ(verdict(check_kafka), "");
  record.copies = holding({0});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("was acknowledged, and is not in the other stream"));
  record.copies = holding({0, 1, 2});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("nobody produced"));
}

TEST_F(KafkaChecks, RecordsAreInOrderAndWhereTheyWereSaidToBe) {
  record.ends[0].offset = 1;
  EXPECT_THAT(verdict(check_kafka), HasSubstr("before an acknowledged record"));
  record.fetches[0].records[1].intact = false;
  EXPECT_THAT(verdict(check_kafka), HasSubstr("brought record 1 at 1"));
  record.fetches[0].from = 1;
  EXPECT_THAT(verdict(check_kafka), HasSubstr("brought record 0 at 0"));
  record.sends[1].offsets = {1, 2};
  EXPECT_THAT(verdict(check_kafka), HasSubstr("acknowledged at offset 2"));
  record.topic = holding({1, 0});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("before its record 0"));
}

TEST_F(KafkaChecks, AGenerationHasOneLeaderAndFencesTheOnesBefore) {
  record.commits.push_back({"g", 1, 1, 9, at(8), at(9)});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("after a later generation had begun"));
  record.joins.push_back({"g", 2, "b", at(7)});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("two leaders"));
}

TEST_F(KafkaChecks, AGroupResumesAtItsLatestCommit) {
  for (const KafkaResumption& stale : {KafkaResumption{"g", 0, at(8), 1, 0}, {"g", 0, at(8)}}) {
    record.resumptions = {stale};
    EXPECT_THAT(verdict(check_kafka), HasSubstr("a later commit had been acknowledged"));
  }
  record.commits.push_back({"g", 1, 0, 9, at(7), kNever, true});
  record.resumptions = {{"g", 0, at(8), 9, 2}};
  EXPECT_THAT(verdict(check_kafka), HasSubstr("refused or never committed"));
}

TEST_F(KafkaChecks, ASearchFindsTheFirstRecordThatIsLateEnough) {
  record.topic->at(0).timestamp = 900;
  record.topic->at(1).timestamp = 500;
  record.searches = {{0, 500, at(3), 0, 900}, {0, 901, at(3)}, {0, 500, at(0)}, {1, 0, at(3)}};
  EXPECT_EQ(verdict(check_kafka), "");
  for (const KafkaSearch& wrong : {KafkaSearch{0, 500, at(3), 1, 500},
                                   {0, 500, at(3), 0, 500},
                                   {0, 900, at(3)},
                                   {0, 901, at(3), 0, 900}}) {
    record.searches = {wrong};
    EXPECT_THAT(verdict(check_kafka), HasSubstr("the first record that is so late"));
  }
}

TEST_F(KafkaChecks, OnlyAReplacedStaticMemberIsFenced) {
  using enum KafkaClaim::Answer;
  record.joins.push_back({"g", 2, "a", at(11), at(10), "old", "i"});
  record.joins.push_back({"g", 2, "a", at(14), at(12), "new", "i"});
  record.claims = {{"i", "old", at(13), honoured, true},
                   {"i", "old", at(15), fenced, true},
                   {"i", "new", at(15), honoured}};
  EXPECT_EQ(verdict(check_kafka), "");
  record.claims = {{"i", "old", at(15), honoured, true}};
  EXPECT_THAT(verdict(check_kafka), HasSubstr("after another member had replaced it"));
  record.claims = {{"i", "new", at(15), fenced}};
  EXPECT_THAT(verdict(check_kafka), HasSubstr("though it had no twin"));
}

TEST_F(KafkaChecks, AnAdministratorReadsWhatItHasChanged) {
  record.read_backs = {{"retention.ms", "5", "5"}};
  EXPECT_EQ(verdict(check_kafka), "");
  record.read_backs[0].found = "-1";
  EXPECT_THAT(verdict(check_kafka), HasSubstr("found retention.ms to be -1, and not 5"));
}

TEST_F(KafkaChecks, TheBrokersAreTheNodesThatAreUp) {
  record.censuses = {{1, {1, 2}, {1, 2}}};
  EXPECT_EQ(verdict(check_kafka), "");
  for (const std::vector<std::uint64_t>& listed : {std::vector<std::uint64_t>{1}, {1, 2, 3}}) {
    record.censuses[0].listed = listed;
    EXPECT_THAT(verdict(check_kafka), HasSubstr("while the nodes [1, 2] were up"));
  }
}

TEST_F(KafkaChecks, ACopyMayGoToAnAddedPartitionButNotTwice) {
  record.copies = {{1, 0, 0}, {0, 2, 0}};
  EXPECT_EQ(verdict(check_kafka), "");
  record.copies->push_back({1, 2, 1});
  EXPECT_THAT(verdict(check_kafka), HasSubstr("is in the other stream twice"));
}

TEST_F(KafkaChecks, ASubscriberGetsAnIdempotentRecordAtMostOnce) {
  const Message message{"kafka/log", "1:2"};
  evidence.history.emplace_back().call = call::Receive{Handle(1), {}, {message, message}};
  EXPECT_THAT(verdict(check_kafka), HasSubstr("got record 1 of an idempotent producer twice"));
}

}  // namespace
}  // namespace weir::sim
