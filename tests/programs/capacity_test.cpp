// A state's partition, shell and all, runs for ever in level memory and on a level disk.

#include <malloc.h>

#include "tests/programs/lone_state.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

/// The heap in use, but for the drive's files, which wait in a buffer of a fixed size meanwhile.
std::size_t heap_without(sim::Drive& drive) {
  const std::vector<FileInfo> files = drive.list();
  std::string contents;
  contents.reserve(4U << 20U);
  for (const FileInfo& file : files) contents += drive.cached(file.name);
  drive.wipe();
  const struct mallinfo2 heap = mallinfo2();
  std::size_t offset = 0;
  for (const FileInfo& file : files) {
    drive.plant(file.name, contents.substr(offset, file.size));
    offset += file.size;
  }
  return heap.uordblks + heap.hblkhd;
}

TEST(Capacity, HundredTimesTheCapacityTakesLevelMemoryAndALateRetryIsExpired) {
  constexpr std::uint32_t kCapacity = 1000;
  LoneState shell;
  shell.create(partition::MachineKind::state, LoneState::first_state(), {1s, kCapacity},
               {1024, 16 << 10, 16 << 10, 64});
  shell.memory.cache.capacity = 64 << 10;
  // Twice as fast as the window lets receipts go, so that the capacity is reached again and again.
  const auto send = [&](const wire::Write& write) { return shell.send(write, 500us); };
  const auto request = [&](std::uint64_t number) {
    return shell.request(number + 1, Partition::call<CounterV1>(Add{"a", 1}),
                         "id-" + std::to_string(number));
  };

  const wire::Write first = request(0);
  std::size_t refusals = 0;
  // The most seen in the first ten rounds, and in the other ninety.
  std::array<std::size_t, 2> heap{};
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
    shell.sync();
    shell.world.run_for(10s);
    const std::size_t half = done <= std::uint64_t{10} * kCapacity ? 0 : 1;
    heap.at(half) = std::max(heap.at(half), heap_without(shell.host.drive()));
    ASSERT_LE(shell->save().size(), 64U << 10U);
    // The rows of all requests would take ten times as much.
    ASSERT_LE(shell.files->bytes_held(), 1U << 20U);
  }
  EXPECT_GT(refusals, 0U);
  // One byte kept for each request would be more than this.
  EXPECT_LE(heap[1], heap[0] + (64U << 10U));

  EXPECT_TRUE(std::holds_alternative<wire::Expired>(send(first)));
  EXPECT_EQ(shell.read<CounterV1>("a"), 100 * kCapacity);
}

}  // namespace
}  // namespace weir::test
