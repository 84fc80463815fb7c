#include "sim/world/world.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "core/base/assert.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

TEST(Scheduler, RunsWhatIsNotCancelledByTimeAndThenByOrder) {
  Scheduler scheduler;
  Rng rng(1);
  std::vector<std::pair<Duration, int>> expected;
  std::vector<std::pair<Duration, int>> ran;
  for (int order = 0; order < 5000; ++order) {
    const Duration delay = std::chrono::milliseconds(rng.below(rng.percent(70) ? 3 : 100));
    const TimerId timer =
        scheduler.after(delay, [&, order] { ran.emplace_back(scheduler.now(), order); });
    if (rng.percent(20)) {
      scheduler.cancel(timer);
    } else {
      expected.emplace_back(scheduler.now() + delay, order);
    }
    scheduler.cancel(TimerId());
    if (rng.percent(40)) scheduler.step(scheduler.now() + 1ms);
  }
  while (scheduler.step(1h)) {
  }
  std::ranges::sort(expected);
  EXPECT_EQ(ran, expected);
}

/// Two hosts, of which one sends a heartbeat and the other notes the longest silence at its ticks.
class Heartbeats : public testing::Test, Socket::Handler {
 protected:
  void start(TimerId (Clock::*timer)(Duration, Callback)) {
    world.idleness().on_leap = [this](Duration span) { skipped += span; };
    listener_ = *hearer.network.listen(
        "b:1", [this](std::unique_ptr<Socket> socket) { (in_ = std::move(socket))->start(*this); });
    sender.network.connect("b:1", [this](auto socket) { out_ = std::move(*socket); });
    world.run_for(10ms);
    heard_ = hearer.clock.now();
    repeat(sender.clock, timer, 500ms, [this] { out_->write(Bytes("beat")); });
    repeat(hearer.clock, timer, 100ms,
           [this] { silence = std::max(silence, hearer.clock.now() - heard_); });
  }

  World world;
  Environment sender = world.add_host("a").spawn().environment();
  Environment hearer = world.add_host("b").spawn().environment();
  Duration silence{};
  Duration skipped{};

 private:
  static void repeat(Clock& clock, TimerId (Clock::*timer)(Duration, Callback), Duration period,
                     const Callback& work) {
    (clock.*timer)(period, [=, &clock] { work(), repeat(clock, timer, period, work); });
  }
  void on_bytes(std::string_view /*bytes*/) override { heard_ = hearer.clock.now(); }
  void on_drained() override {}
  void on_closed(Error /*why*/) override {}

  MonotonicTime heard_;
  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Socket> in_;
  std::unique_ptr<Socket> out_;
};

TEST_F(Heartbeats, ThatAreDeferrableLetAMonthPassUnnoticedAndItsEndComeOnTime) {
  start(&Clock::deferrable);
  const Duration due = world.now() + 720h;
  std::optional<Duration> fired;
  sender.clock.after(720h, [&] { fired = world.now(); });
  ASSERT_TRUE(world.run_until([&] { return fired.has_value(); }, 1000h));
  EXPECT_EQ(fired, due);
  EXPECT_LT(world.scheduler().events(), 1000U);
  EXPECT_LT(silence, 1100ms);
  EXPECT_GT(skipped, 719h);
}

TEST_F(Heartbeats, ThatAreNotDeferrableAreNeverLate) {
  start(&Clock::after);
  world.run_for(10min);
  EXPECT_GT(world.scheduler().events(), 6000U);
  EXPECT_LT(silence, 510ms);
  EXPECT_EQ(skipped, 0s);
}

TEST(World, ATwistChangesEveryStreamFromThenOn) {
  World one;
  World other;
  Rng first = one.rng("x");
  Rng second = other.rng("x");
  EXPECT_EQ(first.next(), second.next());
  other.twist(1);
  EXPECT_NE(first.next(), second.next());
}

TEST(SimClock, TimerIsNeverEarlyWhenTheClockSlowsDown) {
  World world;
  Host& host = world.add_host("a");
  Clock& clock = host.spawn().environment().clock;
  const MonotonicTime start = clock.now();
  Duration elapsed{};
  clock.after(1s, [&] { elapsed = clock.now() - start; });
  world.run_for(500ms);
  host.clock().set_drift(world.now(), -500'000);
  ASSERT_TRUE(world.run_until([&] { return elapsed > 0s; }));
  EXPECT_EQ(elapsed, 1s);
  EXPECT_EQ(world.now(), 1500ms);
}

TEST(SimProcess, PauseHoldsWorkBackInOrder) {
  World world;
  Process& process = world.add_host("a").spawn();
  std::string order;
  process.pause();
  process.environment().tasks.post([&] { order += 'a'; });
  process.environment().clock.after(1ms, [&] { order += 'b'; });
  const TimerId cancelled = process.environment().clock.after(2ms, [&] { order += 'c'; });
  world.run_for(1s);
  EXPECT_EQ(order, "");
  process.environment().clock.cancel(cancelled);
  process.resume();
  world.run_for(1s);
  EXPECT_EQ(order, "ab");
}

TEST(SimProcessor, BytesKeepAProcessBusyAndItsEventsWaitInOrder) {
  World world;
  Process& process = world.add_host("a").spawn();
  process.host().drive().speed.access = 0s;
  process.processor().speed = {.bytes_per_second = 1000, .per_turn = 1ms};
  Clock& clock = process.environment().clock;
  std::vector<std::pair<char, Duration>> ran;
  const auto note = [&](char what) { ran.emplace_back(what, world.now()); };
  clock.after(20ms, [&] { note('b'); });
  clock.after(10ms, [&] { note('a'); });
  const TimerId cancelled = clock.after(5ms, [&] { note('x'); });
  process.environment().tasks.post([&] {
    process.disk().write("f", 0, Bytes(std::string(100, 'x')), [&](const Result<void>&) {
      note('w');
      process.disk().read("f", 0, 50, [&](const Result<Bytes>&) {
        note('r');
        process.environment().tasks.post([&] { note('p'); });
      });
    });
  });
  world.after(50ms, [&] { clock.cancel(cancelled); });
  world.run_for(1s);
  const std::vector<std::pair<char, Duration>> expected{
      {'a', 101ms}, {'b', 102ms}, {'w', 103ms}, {'r', 104ms}, {'p', 155ms}};
  EXPECT_EQ(ran, expected);
}

TEST(SimProcessor, OutputLeavesAfterTheWorkAndKeepsItsReaderBusy) {
  struct Reader final : Socket::Handler {
    void on_bytes(std::string_view bytes) override { got += bytes; }
    void on_drained() override {}
    void on_closed(Error /*why*/) override {}
    std::string got;
    std::unique_ptr<Socket> socket;
  };
  World world;
  Process& sender = world.add_host("a").spawn();
  Process& receiver = world.add_host("b").spawn();
  sender.processor().speed = receiver.processor().speed = {.bytes_per_second = 1000};
  Turn last;
  receiver.processor().on_turn = [&last](const Turn& turn) { last = turn; };
  Reader reader;
  const auto listener =
      receiver.environment().network.listen("b:1", [&](std::unique_ptr<Socket> accepted) {
        reader.socket = std::move(accepted);
        reader.socket->start(reader);
      });
  std::unique_ptr<Socket> socket;
  sender.environment().network.connect("b:1", [&](Result<std::unique_ptr<Socket>> connected) {
    socket = std::move(connected.value());
    socket->write(Bytes(std::string(100, 'x')));
  });
  world.run_for(100ms);
  EXPECT_EQ(reader.got, "");
  world.run_for(1ms);
  EXPECT_EQ(reader.got.size(), 100U);
  EXPECT_EQ(last.bytes, 100U);
  EXPECT_EQ(last.time, 100ms);
}

TEST(SimProcessor, WhatWaitsForABusyProcessAlsoWaitsForItsPauseAndDiesWithIt) {
  World world;
  Process& process = world.add_host("a").spawn();
  process.processor().speed.per_turn = 10ms;
  int turns = 0;
  for (int left = 3; left > 0; --left) process.environment().tasks.post([&] { ++turns; });
  world.run_for(5ms);
  process.pause();
  world.run_for(1s);
  EXPECT_EQ(turns, 1);
  process.resume();
  world.run_for(5ms);
  EXPECT_EQ(turns, 2);
  process.kill();
  world.run_for(1s);
  EXPECT_EQ(turns, 2);
}

TEST(SimProcess, KillUnwindsTasksAndDestroysCallbacks) {
  World world;
  Process& process = world.add_host("a").spawn();
  const auto token = std::make_shared<int>(0);
  process.environment().clock.after(1s, [token] { ++*token; });
  process.disk().write("f", 0, Bytes("x"), [token](Result<void>) { ++*token; });
  process.start([&] {
    const auto held = std::make_shared<std::shared_ptr<int>>(token);
    try {
      process.sleep(1h);
    } catch (...) {
      process.sleep(1h);
    }
    ++*token;
  });
  world.run_for(0s);
  EXPECT_EQ(token.use_count(), 4);
  process.kill();
  world.run_for(3h);
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(*token, 0);
}

TEST(SimProcess, TasksThatBlockInsideCatchKeepTheirOwnExceptions) {
  World world;
  Process& process = world.add_host("a").spawn();
  std::vector<int> rethrown;
  for (const int number : {1, 2}) {
    process.start([&, number] {
      try {
        try {
          throw int{number};
        } catch (int) {
          process.sleep(number * 1ms);
          throw;
        }
      } catch (int caught) {
        rethrown.push_back(caught);
      }
    });
  }
  world.run_for(1s);
  EXPECT_EQ(rethrown, (std::vector{1, 2}));
}

TEST(SimProcess, ExceptionFromATaskComesOutOfTheRun) {
  World world;
  world.add_host("a").spawn().start([] { throw std::runtime_error("boom"); });
  EXPECT_THROW(world.run_for(1s), std::runtime_error);
}

std::string content(const Drive& drive, const std::string& name) {
  const Result<Bytes> bytes = drive.read(name, 0, 1U << 20U);
  return bytes ? std::string(bytes->view()) : "missing";
}

Drive drive_with_synced_file(std::uint64_t seed) {
  Drive drive{Rng(seed)};
  EXPECT_TRUE(drive.write("f", 0, std::string(1024, 'o')));
  EXPECT_TRUE(drive.sync("f"));
  drive.sync_directory(drive.directory_version());
  return drive;
}

TEST(SimDrive, PowerCutKeepsEverySubsetOfUnsyncedSectors) {
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 0; seed < 64; ++seed) {
    Drive drive = drive_with_synced_file(seed);
    ASSERT_TRUE(drive.write("f", 0, std::string(1024, 'n')));
    drive.cut_power(50);
    outcomes.insert(content(drive, "f"));
  }
  const std::string before(512, 'o');
  const std::string after(512, 'n');
  EXPECT_EQ(outcomes, (std::set{before + before, before + after, after + before, after + after}));
}

TEST(SimDrive, PowerCutMayKeepAWriteThatALaterChangeHadCovered) {
  std::set<char> overwritten;
  std::set<char> truncated;
  for (std::uint64_t seed = 0; seed < 128; ++seed) {
    Drive drive = drive_with_synced_file(seed);
    ASSERT_TRUE(drive.write("f", 0, std::string(1024, 'a')));
    ASSERT_TRUE(drive.truncate("f", 512) && drive.write("f", 0, "b"));
    drive.cut_power(50);
    const std::string left = content(drive, "f");
    overwritten.insert(left.at(0));
    truncated.insert(left.size() > 512 ? left[512] : '-');
  }
  EXPECT_EQ(overwritten, (std::set{'o', 'a', 'b'}));
  EXPECT_EQ(truncated, (std::set{'o', 'a', '-'}));
}

TEST(SimDrive, DiskKeepsWhatWasSyncedHoweverTheCacheChanges) {
  const std::string synced(1024, 'o');
  for (const std::uint64_t offset : {0U, 1023U, 1024U, 2000U}) {
    for (const bool truncates : {false, true}) {
      Drive drive = drive_with_synced_file(1);
      ASSERT_TRUE(truncates ? drive.truncate("f", offset) : drive.write("f", offset, "n"));
      EXPECT_EQ(drive.durable("f"), synced);
      drive.cut_power(0);
      EXPECT_EQ(content(drive, "f"), synced);
      ASSERT_TRUE(drive.write("f", offset, "n") && drive.sync("f"));
      EXPECT_EQ(drive.durable("f").at(offset), 'n');
      EXPECT_EQ(drive.durable("f"), drive.cached("f"));
    }
  }
}

TEST(SimDrive, RenameIsAtomicButNeedsADirectorySync) {
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 0; seed < 64; ++seed) {
    Drive drive = drive_with_synced_file(seed);
    ASSERT_TRUE(drive.write("new", 0, "text") && drive.sync("new") && drive.rename("new", "f"));
    drive.cut_power(50);
    outcomes.insert(content(drive, "f"));
  }
  EXPECT_EQ(outcomes, (std::set<std::string>{"text", std::string(1024, 'o')}));
}

TEST(SimDrive, PagesOfAFailedSyncMayReadBackAndStillBeLost) {
  int deceived = 0;
  for (std::uint64_t seed = 0; seed < 32; ++seed) {
    Drive drive = drive_with_synced_file(seed);
    ASSERT_TRUE(drive.write("f", 0, "new"));
    drive.fail_next_sync();
    ASSERT_FALSE(drive.sync("f"));
    ASSERT_TRUE(drive.sync("f"));
    const bool read_back = content(drive, "f").starts_with("new");
    drive.cut_power(100);
    if (read_back && content(drive, "f").starts_with("ooo")) ++deceived;
  }
  EXPECT_GT(deceived, 0);
}

TEST(SimDisk, CrashKeepsThePageCacheAndPowerCutDoesNot) {
  World world;
  Host& host = world.add_host("a");
  host.spawn().disk().write("f", 0, Bytes("text"), [](Result<void>) {});
  world.run_for(1s);
  host.crash();
  EXPECT_EQ(content(host.drive(), "f"), "text");
  EXPECT_EQ(host.cut_power(0).directory_changes_lost, 1);
  EXPECT_EQ(content(host.drive(), "f"), "missing");
}

TEST(SimDisk, UsingTheTargetOfARenameInFlightIsCaught) {
  World world;
  Disk& disk = world.add_host("a").spawn().disk();
  disk.rename("a", "b", [](Result<void>) {});
  EXPECT_THROW(disk.sync("b", [](Result<void>) {}), AssertionFailure);
}

struct Peer final : Socket::Handler {
  void adopt(std::unique_ptr<Socket> connected) {
    socket = std::move(connected);
    socket->start(*this);
  }
  void on_bytes(std::string_view bytes) override {
    received += bytes;
    ++pieces;
  }
  void on_drained() override { ++drained; }
  void on_closed(Error /*why*/) override { closed = true; }

  std::unique_ptr<Socket> socket;
  std::string received;
  int pieces = 0;
  int drained = 0;
  bool closed = false;
};

struct SimSocket : testing::Test {
  void SetUp() override {
    const auto accept = [&](std::unique_ptr<Socket> socket) { server.adopt(std::move(socket)); };
    listener = b.spawn().environment().network.listen("b:1", accept).value();
    a.spawn().environment().network.connect(
        "b:1", [&](auto socket) { client.adopt(std::move(socket).value()); });
    ASSERT_TRUE(world.run_until([&] { return client.socket && server.socket; }));
  }

  World world;
  Host& a = world.add_host("a");
  Host& b = world.add_host("b");
  std::unique_ptr<Listener> listener;
  Peer client;
  Peer server;
};

TEST_F(SimSocket, FragmentsAndDelaysKeepTheOrder) {
  Link& link = world.fabric().link(a.id(), b.id());
  link.fragmenting = 1;
  link.extra_delay = 50ms;
  std::string sent;
  for (int number = 0; number < 200; ++number) {
    sent += std::to_string(number);
    client.socket->write(Bytes(std::to_string(number)));
    world.run_for(1ms);
  }
  client.socket.reset();
  ASSERT_TRUE(world.run_until([&] { return server.closed; }));
  EXPECT_EQ(server.received, sent);
  EXPECT_GT(link.fragmented, 0);
}

TEST_F(SimSocket, WritesBackUpBehindAReaderThatPauses) {
  server.socket->pause_reading(true);
  client.socket->write(Bytes(std::string(1'000'000, 'x')));
  world.run_for(1s);
  EXPECT_GT(client.socket->unsent(), 0);
  server.socket->pause_reading(false);
  world.run_for(1s);
  EXPECT_EQ(server.received.size(), 1'000'000);
  EXPECT_EQ(client.drained, 1);
}

TEST_F(SimSocket, CutStallsOneDirectionUntilItHeals) {
  world.fabric().cut(a.id(), b.id());
  client.socket->write(Bytes("there"));
  server.socket->write(Bytes("back"));
  world.run_for(5s);
  EXPECT_EQ(server.received, "");
  EXPECT_EQ(client.received, "back");
  world.fabric().heal(a.id(), b.id());
  world.run_for(1s);
  EXPECT_EQ(server.received, "there");
}

TEST_F(SimSocket, CrashClosesTheConnection) {
  b.crash();
  EXPECT_TRUE(world.run_until([&] { return client.closed; }));
}

TEST_F(SimSocket, PowerCutIsSilentUntilTheHostIsBackAndWrittenTo) {
  b.cut_power();
  world.run_for(10s);
  b.spawn();
  world.run_for(10s);
  EXPECT_FALSE(client.closed);
  client.socket->write(Bytes("anyone?"));
  EXPECT_TRUE(world.run_until([&] { return client.closed; }));
}

}  // namespace
}  // namespace weir::sim
