// Sideloaded entries and their recovery, on a simulated drive.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "core/storage/recovery.h"
#include "core/storage/replica_store.h"
#include "sim/world/world.h"

namespace weir::storage {
namespace {

using testing::HasSubstr;

constexpr Salt kItsSalt{0x5a17};
constexpr GroupId kItsGroup{2};
constexpr FileId kSegment{};

/// A replica in one run of a process. It appends each payload to one segment, unless that starts
/// with '-'. Its forecasts do not know of the exception.
class Appender final : public ReplicaStore::Owner {
 public:
  Appender(sim::Process& process, Recovering mode)
      : volume(process.disk(), {}, [this](const Error& why) { failure = why; },
               {.logged_bytes = 1}) {
    volume.list([this, &process, mode](std::vector<FileInfo> files) {
      const auto recovered = [this, &process, mode](Recovered found) {
        if (found.replicas.contains(kItsGroup)) state = found.replicas.at(kItsGroup);
        if (found.lost.contains(kItsGroup)) return volume.fail(found.lost.at(kItsGroup));
        if (mode == Recovering::to_salvage) return volume.fail(found.cut_short.at(kItsGroup));
        wal.emplace(volume, process.environment(), trace::Tracer(),
                    Wal::Settings{kItsSalt, 1 << 20, 2}, std::move(found.log), [this] { start(); });
      };
      recover(
          volume, {}, kItsSalt, std::move(files), [](GroupId) { return false; }, recovered, mode);
    });
  }

  void append(std::string payload) {
    state.entries.push_back({Term(1), Bytes(std::move(payload))});
    Append change{LogIndex(state.entries.size()), {state.entries.back()}};
    Sideloader& sideloader = store->sideloader();
    if (sideloader.takes(change)) {
      if (sideloader.idle()) forecast_ = {applied, store->files().size(kSegment)};
      std::vector<Piece> pieces;
      for (auto& [entry, end] = forecast_; entry < state.entries.size(); ++entry) {
        pieces.push_back({kSegment, end, state.entries[entry].payload, LogIndex(entry + 1)});
        end = pieces.back().end();
      }
      sideloader.sideload(change, std::move(pieces));
    }
    tickets_.push_back(store->store(std::move(change)));
  }

  /// The snapshot stays empty, so that a recovery gives all the entries.
  Checkpoint capture() override { return state; }
  void on_synced(Ticket ticket) override {
    for (; applied < tickets_.size() && tickets_[applied] <= ticket; ++applied) {
      const std::string_view payload = state.entries[applied].payload.view();
      if (!payload.starts_with('-')) store->files().tail(kSegment) += payload;
    }
    store->sideloader().flush(LogIndex(applied));
  }

  Volume volume;
  std::optional<Wal> wal;
  std::optional<ReplicaStore> store;
  Checkpoint state{kItsGroup, {}, {}, {}, {}, {}};
  std::optional<Error> failure;
  bool started = false;
  /// Each is durable.
  std::size_t applied = 0;

 private:
  void start() {
    if (store) return;
    store.emplace(volume, *wal, state, *this);
    tickets_.resize(state.entries.size());
    on_synced({});
    // Only a new replica needs one. For the others, recovery alone must have made all safe.
    if (state.generation == Generation()) return store->checkpoint([this] { started = true; });
    started = true;
  }

  std::vector<Ticket> tickets_;
  /// The entries that have been forecast, and where the segment would end after them.
  std::pair<std::size_t, std::uint64_t> forecast_;
};

class SideloadTest : public testing::Test {
 protected:
  void boot(Recovering mode = Recovering::to_serve) {
    host.crash();
    sim::Process& process = host.spawn();
    replica = &process.make<Appender>(process, mode);
    ASSERT_TRUE(world.run_until([this] { return replica->started || replica->failure; }));
  }
  void commit(const std::vector<std::string>& payloads) {
    for (const std::string& payload : payloads) replica->append(payload);
    world.run_for(std::chrono::seconds(10));
    replica->volume.write_gathered(segment);
    world.run_for(std::chrono::seconds(10));
    ASSERT_EQ(replica->applied, replica->state.entries.size());
  }
  std::vector<std::string> payloads() {
    std::vector<std::string> all;
    for (const Entry& entry : replica->state.entries) all.emplace_back(entry.payload.view());
    return all;
  }
  std::string failure() { return replica->failure ? replica->failure->message : ""; }
  bool is_logged(const std::string& text) {
    return host.drive().cached(log_name(LogFileNumber(1))).find(text) != std::string_view::npos;
  }

  sim::World world;
  sim::Host& host = world.add_host("n1");
  Appender* replica = nullptr;
  const std::string segment = file_name(kItsGroup, kSegment);
  const std::string a = std::string(2 * kBlockBytes, 'a');
  const std::string b = std::string(kBlockBytes + 100, 'b');
};

TEST_F(SideloadTest, WholeBlocksAreWrittenOnceAndTheRestIsLogged) {
  boot();
  commit({a, b});
  EXPECT_EQ(host.drive().cached(segment), a + b);
  EXPECT_FALSE(is_logged("aaaaaaaa"));
  EXPECT_TRUE(is_logged(std::string(100, 'b')));
  EXPECT_FALSE(is_logged(std::string(110, 'b')));
  EXPECT_EQ(replica->wal->bytes_sideloaded(), 3 * kBlockBytes);
  host.cut_power(0);
  boot();
  EXPECT_EQ(payloads(), (std::vector{a, b}));
}

TEST_F(SideloadTest, AWrongForecastLeavesTheRightFileAndAllEntries) {
  boot();
  const std::string refused = '-' + a;
  commit({refused, b});
  EXPECT_EQ(host.drive().cached(segment), b);
  EXPECT_EQ(replica->wal->bytes_withdrawn(), replica->wal->bytes_sideloaded());
  boot();
  EXPECT_EQ(payloads(), (std::vector{refused, b}));
}

TEST_F(SideloadTest, WrongForecastsCostLittleHoweverOftenTheyCome) {
  boot();
  for (int round = 0; round < 90; ++round) commit({'-' + a});
  EXPECT_GE(replica->wal->bytes_withdrawn(), 2 * a.size());
  EXPECT_LE(replica->wal->bytes_withdrawn(), 90 * a.size() / 8);
}

TEST_F(SideloadTest, DamageLosesTheReplicaAndASalvageKeepsTheEntriesBefore) {
  boot();
  commit({a, b});
  ASSERT_TRUE(host.drive().corrupt(segment, a.size() + 7, "?"));
  const std::string damaged(host.drive().cached(segment));
  boot();
  EXPECT_THAT(failure(), HasSubstr(segment + "' is damaged: the batch at byte 8192"));
  EXPECT_EQ(host.drive().cached(segment), damaged);
  boot(Recovering::to_salvage);
  EXPECT_EQ(payloads(), std::vector{a});
}

TEST_F(SideloadTest, ARecoveryDoesNotCountOnAWithdrawalThatWasNeverSynced) {
  const std::string refused = '-' + a;
  const std::string log = log_name(LogFileNumber(1));
  int unsynced = 0;
  for (int round = 0; round < 600; ++round) {
    const int events = round % 60;
    host.crash();
    host.drive().wipe();
    boot();
    replica->append(refused);
    ASSERT_TRUE(world.run_until([this] { return is_logged("aaaaaaaa"); }));
    host.crash();
    unsynced += host.drive().durable(log).find("aaaaaaaa") == std::string_view::npos ? 1 : 0;
    sim::Process& process = host.spawn();
    process.make<Appender>(process, Recovering::to_serve);
    world.run_until([left = events]() mutable { return left-- == 0; });
    ASSERT_TRUE(host.drive().sync(segment).has_value() || host.drive().cached(segment).empty());
    host.drive().sync_directory(host.drive().directory_version());
    host.cut_power(0);
    boot();
    ASSERT_EQ(failure(), "") << events;
    ASSERT_EQ(payloads(), std::vector{refused});
  }
  EXPECT_GT(unsynced, 100);
}

TEST_F(SideloadTest, NoPowerCutLosesADurableEntryThoughItSpoilsTheBlocksBeingWritten) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  std::uint64_t withdrawn = 0;
  const auto run_a_little = [&](unsigned most) {
    auto events = random() % most;
    world.run_until([&] { return events-- == 0; });
  };
  for (int round = 0; round < 400; ++round) {
    host.crash();
    host.drive().wipe();
    boot();
    for (int entry = 0; entry < 8; ++entry) {
      replica->append((random() % 6 == 0 ? "-" : "") +
                      std::string(random() % 9000 + 1, static_cast<char>('a' + entry)));
      run_a_little(8);
    }
    std::vector<std::string> durable = payloads();
    durable.resize(replica->applied);
    withdrawn += replica->wal->bytes_withdrawn();
    // The second cut hits a recovery.
    for (int cut = 0; cut < 2; ++cut) {
      const std::vector<sim::Drive::Range> writes = host.drive().unsynced();
      host.cut_power(static_cast<std::uint32_t>(random() % 5 * 25));
      for (const sim::Drive::Range& write : writes) {
        if (write.file == segment)
          host.drive().corrupt(segment, write.offset - write.offset % kBlockBytes, "?");
      }
      sim::Process& process = host.spawn();
      process.make<Appender>(process, Recovering::to_serve);
      run_a_little(40);
    }
    boot();
    ASSERT_EQ(failure(), "") << round;
    std::vector<std::string> found = payloads();
    found.resize(durable.size());
    ASSERT_TRUE(found == durable) << round;
  }
  EXPECT_GT(withdrawn, 0U);
}

}  // namespace
}  // namespace weir::storage
