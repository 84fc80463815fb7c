#include <gmock/gmock.h>

#include "core/machines/stream/stream.h"
#include "tests/core/lone_store.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

class LoneStream : public LoneStore<stream::Stream, stream::Stream::Saved> {
 public:
  static constexpr std::size_t kPayloadBytes = 1000;

  /// By default its segments are so large that only retention closes them.
  explicit LoneStream(const wire::Rules& rules, std::uint64_t segment_bytes = 1 << 20)
      : LoneStore(rules, segment_bytes) {}

  static std::string payload_at(Offset offset) {
    std::string payload = std::to_string(offset.value);
    payload.resize(kPayloadBytes, '.');
    return payload;
  }

  void add(int messages = 1) {
    for (int i = 0; i < messages; ++i) {
      const Offset next = bounds().next;
      ASSERT_EQ(publish({payload_at(next)}).value(), encode_string(next));
    }
  }

  wire::Bounds bounds() { return ask<wire::Bounds>(wire::StreamQuery(wire::GetBounds{})).value(); }
  std::uint64_t length() { return bounds().next - bounds().earliest; }
  Offset seek(Duration time) {
    return ask<Offset>(wire::StreamQuery(wire::SeekTime{WallTime(time)})).value();
  }
  Result<std::vector<wire::Batch>> fetch(Offset from) {
    return ask<std::vector<wire::Batch>>(wire::StreamQuery(wire::Fetch{from, 1}));
  }

  void expect_readable() {
    for (auto [offset, next] = bounds(); offset < next; ++offset) {
      EXPECT_EQ(payload_in(fetch(offset).value().at(0)), payload_at(offset));
    }
  }
};

TEST(Retention, ByDefaultNothingIsRemoved) {
  LoneStream stream({}, 256);
  stream.add(20);
  stream.pass(24h * 3650);
  EXPECT_EQ(stream.length(), 20U);
  EXPECT_EQ(stream->next_due(), std::nullopt);
}

TEST(Retention, BySizeKeepsTheNewestUpToTheLimitAndLittleMore) {
  LoneStream stream({.max_bytes = 80 * LoneStream::kPayloadBytes});
  stream.add(80);
  for (int i = 0; i < 200; ++i) {
    stream.add();
    // The limit counts each batch's framing too, and an eighth of it goes at a time.
    ASSERT_GE(stream.length(), 76U);
    ASSERT_LE(stream.length(), 90U);
  }
  stream.expect_readable();
  EXPECT_EQ(stream.manifest().begin()->first.number, stream.bounds().earliest.value);
}

TEST(Retention, MessageOverTheSizeLimitStaysUntilTheNextComes) {
  LoneStream stream({.max_bytes = 100});
  stream.add(3);
  EXPECT_EQ(stream.bounds().earliest, Offset(2));
  stream.expect_readable();
}

TEST(Retention, ByAgeRemovesNothingEarlyAndNothingMuchLate) {
  LoneStream stream({.retention = 80s});
  for (std::uint64_t second = 1; second <= 200; ++second) {
    stream.pass(1s);
    stream.add();
    ASSERT_GE(stream.length(), std::min<std::uint64_t>(second, 80));
    ASSERT_LE(stream.length(), 90U);
  }
  stream.expect_readable();
}

TEST(Retention, IdleStreamEmptiesWhenItSaidAndKeepsItsNextOffset) {
  LoneStream stream({.retention = 60s});
  stream.add(3);
  EXPECT_EQ(stream->next_due(), stream.now() + 60s);
  stream.pass(60s - Duration(1));
  EXPECT_EQ(stream.length(), 3U);
  stream.pass(Duration(1));
  EXPECT_TRUE(stream.manifest().empty());
  EXPECT_EQ(stream->next_due(), std::nullopt);

  ASSERT_TRUE(stream.reload());
  EXPECT_EQ(stream.bounds().earliest, Offset(3));
  EXPECT_TRUE(stream.fetch(Offset(3)).value().empty());
  stream.add();
  EXPECT_EQ(stream.bounds().next, Offset(4));
  stream.expect_readable();
}

TEST(Retention, ReadingBelowTheEarliestOffsetIsAnErrorThatNamesIt) {
  LoneStream stream({.max_bytes = 100});
  stream.add(3);
  const Error error = stream.fetch(Offset(1)).error();
  EXPECT_EQ(error.code, ErrorCode::out_of_range);
  EXPECT_EQ(error.message, "offset 1 of things/0 has been removed by retention; the earliest is 2");
}

TEST(Retention, TimeThatHasBeenRemovedLeadsToTheEarliestOffset) {
  LoneStream stream({.retention = 25s});
  for (int i = 0; i < 5; ++i) {
    stream.pass(10s);
    stream.add();
  }
  EXPECT_EQ(stream.seek(0s), Offset(2));
  EXPECT_EQ(stream.seek(40s), Offset(3));
  EXPECT_EQ(stream.seek(41s), Offset(4));
  EXPECT_EQ(stream.seek(51s), Offset(5));
}

TEST(Retention, NewRulesApplyAtOnceAndStaleOnesNever) {
  LoneStream stream({.revision = 2}, 256);
  stream.add(10);
  stream.apply_internal(wire::Rules{.revision = 1, .max_bytes = 1});
  EXPECT_EQ(stream.length(), 10U);
  stream.apply_internal(wire::Rules{.revision = 3, .max_bytes = 4 * LoneStream::kPayloadBytes});
  EXPECT_EQ(stream.length(), 4U);

  ASSERT_TRUE(stream.reload());
  stream.add(5);
  EXPECT_EQ(stream.length(), 4U);
  stream.apply_internal(wire::Rules{.revision = 4});
  stream.add(5);
  EXPECT_EQ(stream.length(), 9U);
}

}  // namespace
}  // namespace weir::test
