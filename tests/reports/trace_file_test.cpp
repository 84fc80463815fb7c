#include "reports/trace_file.h"

#include <gmock/gmock.h>

#include "tests/process/scratch.h"
#include "weir/run.h"

namespace weir::reports {
namespace {

class TraceFile : public testing::Test {
 protected:
  /// How many steps it has, or why it is refused.
  std::string reading_of(const std::string& bytes) {
    test::write_file(path, bytes);
    const Result<Recording> loaded = load_traces({path});
    return loaded ? std::to_string(loaded->steps.size()) : loaded.error().message;
  }

  test::Scratch scratch;
  std::string path = scratch / "a.trace";
  std::string line = R"({"weir_trace":1,"time_us":5,"step":"invoked"})";
};

TEST_F(TraceFile, KeepsEveryFieldAndMergesFilesByTime) {
  const auto at = [](int time) { return WallTime(Duration(time)); };
  const TrackingEvent full{TrackingEvent::Step::timed_out,
                           "c",
                           "s",
                           1,
                           2,
                           ClaimEpoch(3),
                           Offset(4),
                           5,
                           "h",
                           "t",
                           "o",
                           "k\n\"",
                           "r",
                           "one",
                           at(20)};
  trace_to(path).value()(full);
  // Its clock has been set back.
  trace_to(path).value()({.count = 2, .instance = "one", .time = at(5)});
  trace_to(scratch / "b").value()({.instance = "other", .time = at(10)});
  const std::vector<Step> steps = load_traces({path, scratch / "b"}).value().steps;
  ASSERT_EQ(steps.size(), 3U);
  EXPECT_EQ(steps[0].event.instance, "other");
  EXPECT_EQ(steps[1].at.time, Duration(10));
  EXPECT_EQ(
      trace_line(steps[1].event),
      R"({"weir_trace":1,"time_us":20,"step":"timed_out","instance":"one","consumer":"c","stream":"s","partition":1,"tracker":2,)"
      R"("claim":3,"index":4,"count":5,"handler":"h","type":"t","topic":"o","key":"k\n\"","request":"r"})"
      "\n");
  EXPECT_EQ(steps[2].event.count, 2U);
}

TEST_F(TraceFile, SurvivesEditorsHalfALastLineAndLaterSteps) {
  EXPECT_EQ(reading_of("\xEF\xBB\xBF" + line + "\r\n\r\n  " + line + " "), "2");
  EXPECT_EQ(reading_of(line + "\n" + line.substr(0, 20)), "1");
  EXPECT_EQ(reading_of(line.substr(0, 20) + line + "\n" + line), "2");
  EXPECT_EQ(reading_of(R"({"weir_trace":1,"time_us":5,"step":"new","field":1})"), "0");
  EXPECT_EQ(reading_of(""), "0");
}

TEST_F(TraceFile, NamesTheLineThatIsWrong) {
  using testing::HasSubstr;
  EXPECT_THAT(reading_of(line + "\nnonsense\n" + line),
              HasSubstr("a.trace, line 2: it is no line of a trace"));
  EXPECT_THAT(reading_of(std::string("\xFF\xFE{\0\"\0", 6)), HasSubstr("UTF-8"));
  EXPECT_THAT(reading_of(R"({"weir_trace":2,"time_us":5,"step":"x"})"),
              HasSubstr("newer than this program"));
  EXPECT_THAT(reading_of(R"({"weir_trace":1,"time_us":5,"step":"sent","index":-1})"),
              HasSubstr("'index' is not a whole number"));
  EXPECT_THAT(reading_of(std::string(std::size_t{2} << 20U, 'x')),
              HasSubstr("longer than any line"));
  EXPECT_THAT(load_traces({scratch.path()}).error().message, HasSubstr("cannot read"));
}

}  // namespace
}  // namespace weir::reports
