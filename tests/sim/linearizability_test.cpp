#include "weir/linearizability.h"

#include <gmock/gmock.h>

#include <deque>

namespace weir::sim {
namespace {

using testing::HasSubstr;

struct Registers : testing::Test {
  void write(const std::string& key, const std::string& value,
             const Result<std::string>& result = "") {
    history.complete(history.invoke(key, value), result);
  }
  void read(const std::string& key, const std::string& found) {
    history.complete(history.invoke(key, std::nullopt), found);
  }
  [[nodiscard]] std::string verdict() const {
    const Result<void> checked = history.check();
    return checked ? "" : checked.error().message;
  }

  CallHistory<Register> history;
};

TEST_F(Registers, ALostWriteIsNamedWithTheReadThatMissedIt) {
  write("k", "old");
  write("k", "new");
  write("other", "old");
  read("other", "old");
  EXPECT_EQ(verdict(), "");
  read("k", "old");
  EXPECT_THAT(
      verdict(),
      HasSubstr("on 'k' explains their answers: read -> 'old' cannot come after write 'new'"));
  EXPECT_THROW(history.expect_linearizable(), std::logic_error);
}

TEST_F(Registers, AWriteInDoubtTakesEffectOnceAtAnyLaterTimeAndARefusedOneNever) {
  write("k", "maybe", fail(ErrorCode::unknown_outcome, ""));
  write("k", "refused", fail(ErrorCode::unavailable, ""));
  write("k", "sure");
  read("k", "maybe");
  EXPECT_EQ(verdict(), "");
  const CallHistory<Register> so_far = history;
  read("k", "refused");
  EXPECT_NE(verdict(), "");
  history = so_far;
  write("k", "later");
  read("k", "maybe");
  EXPECT_NE(verdict(), "");
}

TEST_F(Registers, OverlappingCallsMayComeInEitherOrderButNotInBoth) {
  const std::size_t slow = history.invoke("k", "slow");
  write("k", "quick");
  history.complete(slow, "");
  read("k", "quick");
  EXPECT_EQ(verdict(), "");
  read("k", "slow");
  EXPECT_NE(verdict(), "");
}

TEST_F(Registers, ManyWritesInDoubtDoNotExhaustTheSearch) {
  for (int round = 0; round < 200; ++round) {
    write("k", "maybe" + std::to_string(round), fail(ErrorCode::unknown_outcome, ""));
    write("k", "sure" + std::to_string(round));
    read("k", (round % 7 == 0 ? "maybe" : "sure") + std::to_string(round));
  }
  EXPECT_EQ(verdict(), "");
}

/// A positive input is pushed, and zero pops.
struct Fifo {
  using State = std::deque<int>;
  using Input = int;
  using Output = int;
  static int apply(State& state, int input) {
    if (input > 0) state.push_back(input);
    if (input > 0 || state.empty()) return 0;
    const int first = state.front();
    state.pop_front();
    return first;
  }
  static std::string describe_call(int input) { return input > 0 ? "push" : "pop"; }
  static std::string describe_result(int /*input*/, int output) { return std::to_string(output); }
};

TEST(OwnModel, JudgesByItsOwnRules) {
  for (const int popped : {1, 2}) {
    CallHistory<Fifo> history;
    for (const int pushed : {1, 2}) history.complete(history.invoke("q", pushed), 0);
    history.complete(history.invoke("q", 0), popped);
    EXPECT_EQ(history.check().has_value(), popped == 1);
  }
}

TEST(OwnModel, ExplainsAnswersByAFewOfManyCallsInDoubt) {
  CallHistory<Fifo> history;
  for (int pushed = 1; pushed <= 12; ++pushed) static_cast<void>(history.invoke("q", pushed));
  for (const int popped : {1, 4, 6, 0}) history.complete(history.invoke("q", 0), popped);
  EXPECT_TRUE(history.check().has_value());
}

}  // namespace
}  // namespace weir::sim
