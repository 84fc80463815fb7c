#include "core/machines/schedule/cron.h"

#include <gmock/gmock.h>

#include <random>

namespace weir::schedule {
namespace {

using namespace std::chrono;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr sys_days kSpring = 2027y / March / 28;
constexpr sys_days kAutumn = 2027y / October / 31;

/// Its clocks go from 02:00 to 03:00 in spring, and from 03:00 to 02:00 in autumn.
TimeZone berlin() {
  return {"Berlin", {{sys_seconds(), 1h}, {kSpring + 1h, 2h}, {kAutumn + 1h, 1h}}};
}

/// The next times, in minutes after `from`.
std::vector<std::int64_t> minutes_to(std::string_view expression, sys_seconds from,
                                     std::size_t count, const TimeZone& zone = {}) {
  const CronTimes times = CronTimes::parse(expression).value();
  std::vector<std::int64_t> all;
  for (WallTime at = from; all.size() < count;) {
    at = times.next(at, zone).value();
    all.push_back((at - from) / 1min);
  }
  return all;
}

constexpr std::int64_t kDay = 1440;

TEST(Cron, ReadsListsRangesStepsAndNames) {
  // A Sunday.
  EXPECT_THAT(minutes_to("*/20 0,2 * * *", kSpring, 4), ElementsAre(20, 40, 120, 140));
  EXPECT_THAT(minutes_to(" 5 0 * *\tFri-SUN\r\n", kSpring, 3),
              ElementsAre(5, 5 * kDay + 5, 6 * kDay + 5));
  EXPECT_THAT(minutes_to("0 0 * * 7", kSpring, 1), ElementsAre(7 * kDay));
  EXPECT_THAT(minutes_to("@monthly", kSpring, 2), ElementsAre(4 * kDay, 34 * kDay));
  EXPECT_THAT(minutes_to("0 0 29 feb *", kSpring, 1), ElementsAre(338 * kDay));
}

TEST(Cron, WithBothKindsOfDayEitherWillDo) {
  EXPECT_THAT(minutes_to("0 0 1 * mon", kSpring, 3), ElementsAre(kDay, 4 * kDay, 8 * kDay));
}

TEST(Cron, AChosenHourComesOnceThoughTheZoneSkipsOrRepeatsIt) {
  EXPECT_THAT(minutes_to("30 2 * * *", kSpring, 2, berlin()), ElementsAre(60, kDay + 30));
  EXPECT_THAT(minutes_to("30 2 * * *", kAutumn, 2, berlin()), ElementsAre(30, kDay + 90));
}

TEST(Cron, EveryHourFollowsTheLocalClock) {
  EXPECT_THAT(minutes_to("30 * * * *", kSpring, 3, berlin()), ElementsAre(30, 90, 150));
  EXPECT_THAT(minutes_to("30 * * * *", kAutumn, 3, berlin()), ElementsAre(30, 90, 150));
}

TEST(Cron, TheNextTimeIsTheSameFromEveryInstantBeforeIt) {
  std::mt19937 random(1);
  for (const char* expression :
       {"*/7 1-3 * * *", "15 */2 * * *", "0 2 * * sun", "*/10 59 2 * * *"}) {
    const CronTimes times = CronTimes::parse(expression).value();
    for (int left = 2000; left > 0; --left) {
      const WallTime from = (left % 2 == 0 ? kSpring : kAutumn) + seconds(random() % 20'000) - 1h;
      const WallTime next = times.next(from, berlin()).value();
      ASSERT_GT(next, from);
      ASSERT_EQ(times.next(from + Duration(random()) % (next - from), berlin()), next)
          << expression;
    }
  }
}

TEST(Cron, MistakesAreNamed) {
  for (const auto& [expression, cause] : {std::pair{"* * * *", "five fields"},
                                          {"", "five fields"},
                                          {"* 24 * * *", "'24' is no hour"},
                                          {"*/0 * * * *", "is no minute"},
                                          {"* * 5-1 * *", "is no day of the month"},
                                          {"* * * * mon,", "is no day of the week"}}) {
    EXPECT_THAT(CronTimes::parse(expression).error().message, HasSubstr(cause));
  }
  EXPECT_FALSE(CronTimes::parse("0 0 30 2 *").value().next(kSpring, {}));
  EXPECT_FALSE(check_zone({"", {{kAutumn, 1h}, {kSpring, 2h}}}));
}

}  // namespace
}  // namespace weir::schedule
