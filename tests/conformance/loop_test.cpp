#include <gmock/gmock.h>

#include <atomic>
#include <set>
#include <vector>

#include "tests/conformance/platforms.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

template <class P>
using LoopContract = OnPlatform<P>;
TYPED_TEST_SUITE(LoopContract, Platforms, );

TYPED_TEST(LoopContract, TimersFireOnceAndNeverEarly) {
  Platform& on = this->platform();
  int fired = 0;
  for (const Duration delay : {30ms, 0ms, 10ms, 10ms}) {
    const MonotonicTime due = on.clock().now() + delay;
    const TimerId id = on.clock().after(delay, [&, due] {
      EXPECT_GE(on.clock().now(), due);
      ++fired;
    });
    EXPECT_NE(id.value, 0U);
  }
  EXPECT_EQ(fired, 0);
  on.run_for(50ms);
  EXPECT_EQ(fired, 4);
}

TYPED_TEST(LoopContract, ACancelledTimerNeverFiresEvenIfItIsDue) {
  Platform& on = this->platform();
  TimerId second;
  const TimerId first = on.clock().after(1ms, [&] { on.clock().cancel(second); });
  second = on.clock().after(1ms, [] { ADD_FAILURE() << "a cancelled timer fired"; });
  on.run_for(5ms);

  // Old ids cancel nothing, whatever has been set since.
  bool fired = false;
  on.clock().after(1ms, [&] { fired = true; });
  on.clock().cancel(first);
  on.clock().cancel(second);
  on.run_for(5ms);
  EXPECT_TRUE(fired);
}

TYPED_TEST(LoopContract, PostedWorkRunsLaterAndInOrder) {
  Platform& on = this->platform();
  std::vector<int> order;
  on.tasks().post([&] {
    on.tasks().post([&] { order.push_back(3); });
    order.push_back(1);
  });
  on.tasks().post([&] { order.push_back(2); });
  EXPECT_TRUE(order.empty());
  on.run_until([&] { return order.size() == 3; });
  EXPECT_THAT(order, ElementsAre(1, 2, 3));
}

TYPED_TEST(LoopContract, EachTasksPostsKeepTheirOrder) {
  Platform& on = this->platform();
  constexpr int kEach = 5000;
  std::vector<int> next(4);
  for (int& expected : next) {
    on.tasks().start([&tasks = on.tasks(), &expected] {
      for (int i = 0; i < kEach; ++i) tasks.post([&expected, i] { EXPECT_EQ(expected++, i); });
    });
  }
  on.run_until([&] { return next == std::vector<int>(4, kEach); });
}

TYPED_TEST(LoopContract, ABlockedTaskIsWokenByTheLoop) {
  Platform& on = this->platform();
  Tasks& tasks = on.tasks();
  std::atomic<int> answered = 0;
  std::atomic<bool> ended = false;
  std::shared_ptr<Waker> waker;
  tasks.start([&] {
    waker = tasks.waker();
    // A wake that comes first ends the next block.
    waker->wake();
    tasks.block();
    for (int round = 1; round <= 500; ++round) {
      tasks.post([&] {
        ++answered;
        waker->wake();
      });
      while (answered < round) tasks.block();
    }
    ended = true;
  });
  on.run_until([&] { return ended.load(); });
  on.run_for(1ms);
  waker->wake();
  EXPECT_EQ(answered, 500);
}

TYPED_TEST(LoopContract, TheEndUnwindsTasksAndDestroysCallbacksUnrun) {
  Platform& on = this->platform();
  const auto token = std::make_shared<int>();
  std::atomic<bool> started = false;
  on.tasks().start([&tasks = on.tasks(), &started, &token] {
    const std::shared_ptr<int> on_the_stack(token, token.get());
    started = true;
    while (true) tasks.block();
  });
  on.run_until([&] { return started.load(); });
  const auto never = [token](auto&&...) { ADD_FAILURE() << "a callback ran after the end"; };
  on.tasks().post(never);
  on.clock().after(0ms, never);
  on.disk().write("file", 0, Bytes("x"), never);
  on.end();
  EXPECT_EQ(token.use_count(), 2) << "only `token` and `never` should be left";
}

TYPED_TEST(LoopContract, RandomBitsAreDistinctAndBalanced) {
  Random& random = this->platform().environment().random;
  std::set<std::uint64_t> draws;
  for (int i = 0; i < 4000; ++i) draws.insert(random.next());
  EXPECT_EQ(draws.size(), 4000U);
  for (unsigned bit = 0; bit < 64; ++bit) {
    const auto ones = std::ranges::count_if(draws, [&](auto draw) { return (draw >> bit) & 1U; });
    EXPECT_NEAR(static_cast<double>(ones), 2000, 400) << "bit " << bit;
  }
}

}  // namespace
}  // namespace weir::test
