#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using testing::HasSubstr;

/// Two messages have been stored and read, one of them a job, and two commands applied.
class HttpChecks : public HistoryTest {
 protected:
  HttpChecks() {
    record.sends = {{.job = true, .places = {{0, 0}}}, {.places = {{0, 1}, {0, 1}}}};
    record.stream = {{{0, 0}, 1}, {{0, 1}, 2}};
    record.readers = {{.sights = {{1, {0, 0}}, {2, {0, 1}}}, .by_cursor = true, .drained = true}};
    record.deliveries = {{1, second(0), second(1), kNever, second(5), second(6)}};
    record.queue_drained = true;
    record.writes = {{"k", second(1), {0}}, {"k", second(2), {1, 1}}};
    record.trails = {{"k", {1, 2}}};
    record.queries = {{"k", second(3), 2}};
  }

  static Moment second(int count) { return {std::chrono::seconds(count)}; }
  std::string found() { return verdict(check_http); }

  HttpRecord& record = evidence.http;
};

TEST_F(HttpChecks, AStatusTellsTheTruthAboutTheStream) {
  EXPECT_EQ(found(), "");
  record.sends[1].places.emplace_back(0, 2);
  EXPECT_THAT(found(), HasSubstr("acknowledged at offset 2 of partition 0, where it is not"));
  record.stream->insert({{0, 2}, 2});
  EXPECT_THAT(found(), HasSubstr("in the stream twice"));
  record.sends[1].refused = true;
  EXPECT_THAT(found(), HasSubstr("said that it was refused"));
  record.events = {3};
  EXPECT_THAT(found(), HasSubstr("A subscription has message 3, which nobody published"));
}

TEST_F(HttpChecks, AReaderMissesNothing) {
  HttpReader& reader = record.readers.front();
  reader.sights.erase(reader.sights.begin());
  EXPECT_THAT(found(), HasSubstr("out of turn"));
  reader.by_cursor = false;
  EXPECT_THAT(found(), HasSubstr("passed message 1, and never got it"));
  reader.interrupted = 1;
  EXPECT_EQ(found(), "");
  reader.sights.push_back({1, {0, 1}});
  EXPECT_THAT(found(), HasSubstr("was read at offset 1"));
}

TEST_F(HttpChecks, ALeaseLastsAndAnAckIsFinal) {
  record.deliveries.push_back({1, second(0), second(1)});
  EXPECT_THAT(found(), HasSubstr("before its lease had run out"));
  record.deliveries.front().nack_sent = second(0);
  EXPECT_EQ(found(), "");
  record.deliveries.push_back({1, second(7), second(8)});
  EXPECT_THAT(found(), HasSubstr("after its ack"));
  record.deliveries = {{1, second(0), second(1)}};
  EXPECT_THAT(found(), HasSubstr("no worker sent its ack"));
}

TEST_F(HttpChecks, ACommandIsAppliedOnceAndSeenAfterwards) {
  record.queries.front().token = 1;
  EXPECT_THAT(found(), HasSubstr("did not see command 2"));
  record.trails["k"] = {1};
  EXPECT_THAT(found(), HasSubstr("Command 2 was acknowledged, and is lost"));
  record.trails["k"] = {1, 2, 2};
  EXPECT_THAT(found(), HasSubstr("applied twice"));
  record.trails["k"] = {2, 1};
  EXPECT_THAT(found(), HasSubstr("not what it replaced"));
}

}  // namespace
}  // namespace weir::sim
