#include <gtest/gtest.h>

#include "core/base/times.h"

namespace weir::server {
namespace {

using namespace std::chrono_literals;

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(parse_duration("250ms").value(), 250ms);
  EXPECT_EQ(parse_duration("1.5s").value(), 1500ms);
  EXPECT_EQ(parse_duration("7 d").value(), 168h);
  EXPECT_EQ(parse_duration("-2d").value(), -48h);
  EXPECT_EQ(format_duration(120s), "2m");
  EXPECT_EQ(format_duration(-1500ms), "-1500ms");
  EXPECT_EQ(format_duration(0s), "0s");
  for (const char* text :
       {"", "5", "s", "1.2.3s", "1,5s", "1  s", "1e3s", "nans", "infs", "1y", "999999999999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Units, AFlagsDurationIsAboveZero) {
  EXPECT_EQ(parse_positive_duration("1us").value(), 1us);
  for (const char* text : {"0s", "0.1us", "-1s", "5"}) {
    EXPECT_FALSE(parse_positive_duration(text)) << text;
  }
}

TEST(Units, SizesAreBinaryOrDecimal) {
  EXPECT_EQ(parse_size("4096").value(), 4096U);
  EXPECT_EQ(parse_size("64MiB").value(), 64U << 20U);
  EXPECT_EQ(parse_size("1GB").value(), 1'000'000'000U);
  EXPECT_EQ(format_size(3U << 20U), "3MiB");
  EXPECT_EQ(format_size(1000), "1000B");
  EXPECT_EQ(format_size(0), "0B");
  for (const char* text : {"", "MiB", "1M", "1e3", "-1", "nan", "99999999TiB"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

TEST(Units, TimesFollowRfc3339) {
  const WallTime time(1'709'210'096'500'000us);
  EXPECT_EQ(format_time(time), "2024-02-29T12:34:56.500000Z");
  EXPECT_EQ(parse_time("2024-02-29T12:34:56.5Z").value(), time);
  EXPECT_EQ(parse_time("2024-02-29T07:04:56.500000999-05:30").value(), time);
  EXPECT_EQ(parse_time("1970-01-02").value(), WallTime(24h));
  for (const char* text : {"", "2023-02-29", "2024-1-1", "2024-01-01T00:00:00",
                           "2024-01-01T24:00:00Z", "2024-01-01T00:00:00.Z", "2024-01-01x"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

}  // namespace
}  // namespace weir::server
