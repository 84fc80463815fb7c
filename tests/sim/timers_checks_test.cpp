#include "tests/sim/history.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Sequel = TimerStory::Sequel;

constexpr WallTime at(Duration time) { return WallTime(time); }

/// One timer, set at the tenth second for the twelfth.
class TimersChecks : public HistoryTest {
 protected:
  std::string verdict_on(std::vector<Firing> firings) {
    evidence.timers.streams = {std::move(firings)};
    return verdict(check_timers);
  }
  void follow(Sequel sequel, Status status, bool was_pending) {
    story.sequel = sequel;
    story.sequel_status = status;
    story.was_pending = was_pending;
  }

  TimerStory& story =
      evidence.timers.stories.emplace_back(TimerStory{"t", at(10s), 10s, 2s, Status::ok, at(12s)});
  const Firing punctual{"t", at(12s), at(12s)};
};

TEST_F(TimersChecks, ATimerFiresOnce) {
  EXPECT_EQ(verdict_on({punctual}), "");
  EXPECT_THAT(verdict_on({}), HasSubstr("never fired"));
  EXPECT_THAT(verdict_on({punctual, punctual}), HasSubstr("fired 2 times"));
  story.status = Status::unknown;
  EXPECT_EQ(verdict_on({}), "");
  story.status = Status::failed;
  EXPECT_THAT(verdict_on({punctual}), HasSubstr("at most 0"));
}

TEST_F(TimersChecks, OnlyAWrongClockExcusesAnEarlyOrLateOne) {
  const Firing early{"t", at(12s), at(11s)};
  EXPECT_THAT(verdict_on({early}), HasSubstr("before its time"));
  EXPECT_THAT(verdict_on({{"t", at(12s), at(16s)}}), HasSubstr("late"));
  evidence.timers.most_error = 1s;
  EXPECT_EQ(verdict_on({early}), "");
  story.due = at(11s);
  EXPECT_THAT(verdict_on({{"t", at(11s), at(11s)}}), HasSubstr("before the end of its delay"));
}

TEST_F(TimersChecks, ACancelTellsTheTruth) {
  follow(Sequel::cancel, Status::ok, true);
  EXPECT_EQ(verdict_on({}), "");
  EXPECT_THAT(verdict_on({punctual}), HasSubstr("at most 0"));
  follow(Sequel::cancel, Status::ok, false);
  EXPECT_THAT(verdict_on({}), HasSubstr("never fired"));
}

TEST_F(TimersChecks, AMovedOrReplacedOneFiresAsItWasToldLast) {
  follow(Sequel::move, Status::ok, true);
  story.moved_to = at(20s);
  EXPECT_EQ(verdict_on({{"t", at(20s), at(20s)}}), "");
  EXPECT_THAT(verdict_on({punctual}), HasSubstr("another time"));
  follow(Sequel::replace, Status::ok, false);
  EXPECT_THAT(verdict_on({punctual}), HasSubstr("replaced t fired 0 times"));
}

TEST_F(TimersChecks, OneThatRecursFiresOnceForEachOfItsTimes) {
  story.delay.reset();
  const Firing next{"t", at(14s), at(14s)};
  EXPECT_EQ(verdict_on({punctual, next}), "");
  EXPECT_THAT(verdict_on({punctual, punctual}), HasSubstr("twice for one time"));
  EXPECT_THAT(verdict_on({punctual, {"t", at(13s), at(13s)}}), HasSubstr("does not name"));
  EXPECT_THAT(verdict_on({next}), HasSubstr("skipped its first"));
}

TEST_F(TimersChecks, EveryBoundStreamGetsACopy) {
  evidence.timers.streams = {{punctual}, {}};
  EXPECT_THAT(verdict(check_timers), HasSubstr("got 1 and 0"));
}

}  // namespace
}  // namespace weir::sim
