// A state's partition, shell and all, runs for ever in level memory.

#include <malloc.h>

#include "core/partition/shell.h"
#include "tests/programs/partition.h"
#include "tests/programs/reducers.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

TEST(Capacity, HundredTimesTheCapacityTakesLevelMemoryAndALateRetryIsExpired) {
  constexpr std::uint32_t kCapacity = 1000;
  constexpr Route kRoute{PartitionId(2), GroupId(2), Epoch(1)};
  Partition counters({program<CounterV1>()});
  partition::Shell shell({{kRoute}, {}, {}, {1s, kCapacity}, partition::MachineKind::state, {}},
                         std::move(counters.machine), kRoute.group, {});
  LogIndex index;
  const auto send = [&](const wire::Write& write) {
    // Twice as fast as the window lets receipts go, so that the table is full again and again.
    return shell.apply({++index, Term(1)}, {500us, WallTime(), write}).value();
  };
  const auto request = [&](std::uint64_t number) {
    return wire::Write{kRoute,
                       {ProducerId(number + 1), {}, {}},
                       "id-" + std::to_string(number),
                       shell.time(),
                       std::nullopt,
                       Partition::call<CounterV1>(Add{"a", 1})};
  };

  const wire::Write first = request(0);
  std::size_t refusals = 0;
  // The most seen in the first ten rounds, and in the other ninety.
  std::array<std::size_t, 2> heap{};
  std::array<std::size_t, 2> snapshot{};
  for (std::uint64_t done = 0; done < std::uint64_t{100} * kCapacity;) {
    const wire::ResponseBody answer = send(request(done));
    if (const auto* error = std::get_if<Error>(&answer)) {
      ASSERT_EQ(error->code, ErrorCode::overloaded);
      ++refusals;
      continue;
    }
    const auto& total = std::get<std::string>(std::get<wire::Written>(answer).receipt.result);
    ASSERT_EQ(decode_value<std::int64_t>(total), static_cast<std::int64_t>(++done));
    if (done == kCapacity) {
      EXPECT_TRUE(std::get<wire::Written>(send(first)).replayed);
    }
    if (done % kCapacity != 0) continue;
    const std::size_t half = done <= std::uint64_t{10} * kCapacity ? 0 : 1;
    heap.at(half) = std::max(heap.at(half), mallinfo2().uordblks + mallinfo2().hblkhd);
    snapshot.at(half) = std::max(snapshot.at(half), shell.save().size());
  }
  EXPECT_GT(refusals, 0U);
  // One byte kept for each request would be more than this.
  EXPECT_LE(heap[1], heap[0] + (32U << 10U));
  // Its numbers have gained a digit or two.
  EXPECT_LE(snapshot[1], snapshot[0] * 5 / 4);

  const Digest before = shell.machine().digest();
  EXPECT_TRUE(std::holds_alternative<wire::Expired>(send(first)));
  EXPECT_EQ(shell.machine().digest(), before);
}

}  // namespace
}  // namespace weir::test
