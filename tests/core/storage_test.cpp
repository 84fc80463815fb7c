// The shared log and its recovery, on a simulated drive.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <set>

#include "core/storage/recovery.h"
#include "core/storage/replica_store.h"
#include "sim/world/world.h"

namespace weir::storage {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Salt kSalt{0x5a17};
constexpr GroupId kGroup{2};

/// One replica that applies nothing, in one run of a process.
class Machine final : public ReplicaStore::Owner {
 public:
  Machine(sim::Process& process, std::uint64_t file_bytes, bool needs_replica = true)
      : volume(process.disk(), {}, [this](const Error& why) { failure = why; }) {
    const auto recovered = [this, &process, file_bytes, needs_replica](Recovered found) {
      const bool lost = found.lost.contains(kGroup);
      if (lost && needs_replica) return volume.fail(found.lost.at(kGroup));
      if (found.replicas.contains(kGroup)) state = found.replicas.at(kGroup);
      wal.emplace(volume, process.environment(), trace::Tracer(),
                  Wal::Settings{kSalt, file_bytes, 2}, std::move(found.log), [this, lost] {
                    idle = idle || lost;
                    if (store || lost) return;
                    store.emplace(volume, *wal, state, *this);
                    store->checkpoint([this] { idle = true; });
                  });
    };
    volume.list([this, recovered](std::vector<FileInfo> files) {
      recover(volume, {}, kSalt, std::move(files), [](GroupId) { return false; }, recovered);
    });
  }

  void append(std::string payload) {
    const Entry entry{Term(1), Bytes(std::move(payload))};
    state.entries.push_back(entry);
    idle = false;
    last_ = store->store(Append{LogIndex(state.entries.size()), {entry}});
  }
  Checkpoint capture() override { return state; }
  void on_synced(Ticket ticket) override { idle = ticket == last_; }

  Volume volume;
  std::optional<Wal> wal;
  std::optional<ReplicaStore> store;
  Checkpoint state{kGroup, {}, {}, {}, {}, {}};
  std::optional<Error> failure;
  bool idle = false;

 private:
  Ticket last_;
};

class StorageTest : public testing::Test {
 protected:
  void boot(std::uint64_t file_bytes = 1 << 20) {
    host.crash();
    sim::Process& process = host.spawn();
    machine = &process.make<Machine>(process, file_bytes);
    settle();
  }
  void settle() {
    ASSERT_TRUE(world.run_until([this] { return machine->idle || machine->failure; }));
  }
  void commit(const std::string& payload) {
    machine->append(payload);
    settle();
  }
  std::vector<std::string> payloads() {
    std::vector<std::string> all;
    for (const Entry& entry : machine->state.entries) all.emplace_back(entry.payload.view());
    return all;
  }
  std::string contents(const std::string& file) {
    return std::string(host.drive().read(file, 0, 1 << 24).value().view());
  }
  void spoil(const std::string& file, std::string_view text) {
    ASSERT_TRUE(host.drive().write(file, contents(file).rfind(text), "?"));
  }
  std::string failure() { return machine->failure ? machine->failure->message : ""; }

  sim::World world;
  sim::Host& host = world.add_host("n1");
  Machine* machine = nullptr;
  const std::string first_log = log_name(LogFileNumber(1));
};

TEST_F(StorageTest, OneSyncCommitsAllThatGatheredMeanwhile) {
  boot();
  for (int i = 0; i < 10; ++i) machine->append("x");
  settle();
  const auto file = scan_log_file(Bytes(contents(first_log)), kSalt, LogFileNumber(1));
  EXPECT_EQ(file->batches.size(), 2U);  // The header, and one of records.
}

TEST_F(StorageTest, APowerCutAtAnyMomentIsNoDamage) {
  std::vector<std::string> synced;
  for (int round = 0; round < 300; ++round) {
    host.drive().speed.sector_bytes = round % 2 == 0 ? 512 : 4096;
    boot(64 << 10);
    ASSERT_EQ(failure(), "") << round;
    const std::vector<std::string> found = payloads();
    ASSERT_GE(found.size(), synced.size());
    ASSERT_TRUE(std::equal(synced.begin(), synced.end(), found.begin()));
    commit("whole");
    synced = payloads();
    machine->append(std::string(round * 61 % 9000, 'x'));
    int events = round % 7;
    world.run_until([&] { return events-- == 0; });
    host.cut_power(round % 5 * 25);
  }
}

TEST_F(StorageTest, NoDamageToTheLastBatchPassesForATornOne) {
  boot();
  commit("first");
  commit("second");
  const std::string sound = contents(first_log);
  const std::size_t batch = sound.find("second") / kBlockBytes * kBlockBytes;
  const auto with = [&](std::size_t at, const std::string& bytes) {
    return std::string(sound).replace(at, bytes.size(), bytes);
  };
  for (const std::string& damaged :
       {with(batch, "?"), with(batch + 4000, "?"), with(batch, std::string(512, '\0')),
        with(batch, std::string(kBlockBytes, '\0')), with(batch, sound.substr(0, kBlockBytes)),
        with(batch, sound.substr(batch + kBlockBytes, kBlockBytes)), sound.substr(0, batch),
        sound.substr(0, batch + 600)}) {
    host.crash();
    host.drive().plant(first_log, damaged);
    boot();
    EXPECT_THAT(failure(), HasSubstr(first_log + "' is damaged"));
  }
}

TEST_F(StorageTest, AnUnreadableSectorIsDamage) {
  boot();
  commit("first");
  ASSERT_TRUE(host.drive().make_unreadable(first_log, contents(first_log).find("first"), "f"));
  boot();
  EXPECT_THAT(failure(), HasSubstr(first_log + "' is damaged"));
}

TEST_F(StorageTest, RunsShowAnOlderCopyOfTheLog) {
  boot();
  commit("first");
  const LogMark copied = machine->wal->mark();
  const std::string copy = contents(first_log);
  commit("second");
  const LogMark later = machine->wal->mark();
  host.crash();
  host.drive().plant(first_log, copy);
  boot();
  EXPECT_FALSE(has_forgotten(machine->wal->runs(), copied));
  EXPECT_TRUE(has_forgotten(machine->wal->runs(), later));
  EXPECT_TRUE(has_forgotten(machine->wal->runs(), {RunId(2), LogFileNumber(2), 0}))
      << "a run that it has never had";
  for (int restart = 0; restart < 40; ++restart) boot();
  EXPECT_FALSE(has_forgotten(machine->wal->runs(), copied)) << "too long ago to tell";
}

TEST_F(StorageTest, WhatWasWitnessedOutlastsAPowerCut) {
  const Member peer{NodeId(2), Incarnation(9)};
  boot();
  machine->wal->witness(peer, {RunId(1), LogFileNumber(3), 8192});
  machine->wal->store_witnessed();
  ASSERT_TRUE(world.run_until([&] { return machine->wal->durably_witnessed().contains(peer); }));
  for (int restart = 0; restart < 2; ++restart) {
    host.cut_power(0);
    boot();
    EXPECT_EQ(machine->wal->witnessed().at(peer).offset, 8192U);
  }
}

TEST_F(StorageTest, DamageBeforeTheTailIsReportedAndNothingIsTouched) {
  boot();
  commit("first");
  commit("second");
  spoil(first_log, "first");
  const std::string before = contents(first_log);
  const std::uint64_t names = host.drive().directory_version();
  boot();
  EXPECT_THAT(failure(), HasSubstr(first_log + "' is damaged"));
  EXPECT_EQ(contents(first_log), before);
  EXPECT_EQ(host.drive().directory_version(), names);
}

TEST_F(StorageTest, DamageAtTheEndOfAClosedFileIsNoTornTail) {
  boot(1024);
  commit("first");
  commit("second");
  spoil(first_log, "first");
  boot(1024);
  EXPECT_THAT(failure(), HasSubstr("fails its checksum"));
}

TEST_F(StorageTest, LossOfTheNewestLogFileIsNoInterruptedRoll) {
  boot(1024);
  commit("first");
  commit("second");
  const std::string newest = log_name(LogFileNumber(2));
  ASSERT_TRUE(host.drive().truncate(newest, 0));
  boot(1024);
  EXPECT_THAT(failure(), HasSubstr(newest));
  host.drive().remove(newest);
  boot(1024);
  EXPECT_THAT(failure(), HasSubstr(newest));
}

TEST_F(StorageTest, MissingOrDamagedFilesAreNamed) {
  boot();
  commit("first");
  boot();
  spoil(checkpoint_name(kGroup), "first");
  boot();
  EXPECT_THAT(failure(), HasSubstr("group-2.checkpoint' is damaged"));
  host.drive().remove(checkpoint_name(kGroup));
  boot();
  EXPECT_THAT(failure(), HasSubstr("group-2.checkpoint' is damaged: it is missing"));
  const Bytes newer = seal({kCheckpointFormat.tag, 9}, Checkpoint{});
  host.drive().remove(checkpoint_name(kGroup));
  ASSERT_TRUE(host.drive().write(checkpoint_name(kGroup), 0, newer.view()));
  boot();
  EXPECT_THAT(failure(), HasSubstr("format version 9"));
}

TEST_F(StorageTest, TwoFlippedBitsCannotPassForANewerFormat) {
  const std::string sound(seal(kCheckpointFormat, Checkpoint{}).view());
  for (std::size_t bit = 0; bit < 32; ++bit) {
    std::string file = sound;
    for (const std::size_t field : {kPreambleBytes - 4, file.size() - 4}) {
      file[field + bit / 8] = static_cast<char>(file[field + bit / 8] ^ (1 << (bit % 8)));
    }
    const Result<void> checked = check_sealed("file", kCheckpointFormat, file);
    ASSERT_FALSE(checked) << bit;
    EXPECT_EQ(checked.error().code, ErrorCode::corrupt) << bit;
  }
}

class LostCheckpointTest : public StorageTest {
 protected:
  /// Starts twice without the checkpoint, so that the log lets go of the replica's records.
  void run_without_checkpoint() {
    const std::string sound = contents(checkpoint);
    host.drive().plant(checkpoint, "noise");
    for (int start = 0; start < 2; ++start) {
      host.crash();
      sim::Process& process = host.spawn();
      machine = &process.make<Machine>(process, 1 << 20, /*needs_replica=*/false);
      settle();
      EXPECT_EQ(machine->wal->files_needed(), 1U);
    }
    host.cut_power(0);
    host.drive().plant(checkpoint, sound);
  }

  const std::string checkpoint = checkpoint_name(kGroup);
};

TEST_F(LostCheckpointTest, PinsNoLogAndLosesNothingIfItCanBeReadAgain) {
  std::vector<std::string> expected;
  boot();
  for (const char* payload : {"first", "second", "third"}) {
    commit(expected.emplace_back(payload));
    run_without_checkpoint();
    EXPECT_TRUE(host.drive().cached(first_log).empty());
    boot();
    ASSERT_EQ(failure(), "");
    EXPECT_EQ(payloads(), expected);
    EXPECT_TRUE(host.drive().cached(records_name(kGroup)).empty());
  }
}

TEST_F(LostCheckpointTest, LeavesRecordsAloneThatCannotBeReadForAWhile) {
  boot();
  commit("first");
  run_without_checkpoint();
  const std::string records = contents(records_name(kGroup));
  host.drive().plant(records_name(kGroup), "noise");
  run_without_checkpoint();
  EXPECT_EQ(contents(records_name(kGroup)), "noise");
  host.drive().plant(records_name(kGroup), records);
  boot();
  EXPECT_THAT(payloads(), ElementsAre("first"));
}

TEST_F(LostCheckpointTest, IsNotUsedWithoutTheRecordsThatFollowedIt) {
  boot();
  commit("first");
  run_without_checkpoint();
  ASSERT_TRUE(host.drive().amputate(records_name(kGroup), std::nullopt));
  boot();
  EXPECT_THAT(failure(), HasSubstr("it is older than the log says"));
}

TEST_F(StorageTest, LogStaysSmallAndRecycledFilesHoldNothingStale) {
  boot(16384);
  std::vector<std::string> expected;
  for (int i = 0; i < 200; ++i) {
    commit(expected.emplace_back(std::to_string(i)));
    if (machine->store->checkpoint_due()) machine->store->checkpoint([] {});
  }
  EXPECT_LT(host.drive().list().size(), 12U);
  host.cut_power();
  boot(16384);
  EXPECT_EQ(payloads(), expected);
}

TEST_F(StorageTest, FailedSyncIsFinalAndWhatRecoveryKeepsIsDurable) {
  for (int round = 0; round < 20; ++round) {
    boot();
    host.drive().fail_next_sync();
    commit("unsynced");
    ASSERT_TRUE(machine->failure);
    EXPECT_FALSE(machine->idle);
    boot();
    commit("synced");
    const std::vector<std::string> seen = payloads();
    host.cut_power(0);
    boot();
    ASSERT_EQ(failure(), "");
    ASSERT_EQ(payloads(), seen);
  }
}

TEST_F(StorageTest, DiscardedFilesGoAPieceAtATime) {
  boot();
  ASSERT_TRUE(host.drive().write("large", 3 * kBulkPieceBytes, "end"));
  machine->volume.discard("missing", 3 * kBulkPieceBytes);
  machine->volume.discard("large", 3 * kBulkPieceBytes);
  ASSERT_TRUE(world.run_until([this] { return contents("large").size() == kBulkPieceBytes; }));
  EXPECT_TRUE(world.run_until([this] { return !host.drive().read("large", 0, 1); }));
  EXPECT_EQ(failure(), "");
}

TEST_F(StorageTest, SegmentIsCutBackToItsCheckpoint) {
  boot();
  FileSet& files = machine->store->files();
  const std::string name = files.name({});
  files.tail({}) = "checkpointed";
  files.flush();
  machine->state.snapshot.files = files.manifest();
  machine->idle = false;
  machine->store->checkpoint([this] { machine->idle = true; });
  settle();
  files.tail({}) = " and more";
  files.flush();
  files.volume().write_gathered(name);
  world.run_for(std::chrono::seconds(1));
  ASSERT_EQ(contents(name), "checkpointed and more");
  boot();
  world.run_for(std::chrono::seconds(1));
  EXPECT_EQ(contents(name), "checkpointed");

  // As a power cut may during the next append.
  host.drive().plant(name, "spoiled, all of it");
  boot();
  EXPECT_EQ(contents(name), "checkpointed");
}

/// Starts with two files, which a durable checkpoint names.
class DroppingTest : public StorageTest {
 protected:
  static constexpr FileId kOld{0};
  static constexpr FileId kNew{7};

  void SetUp() override { start_afresh(); }

  void start_afresh() {
    host.crash();
    for (const FileInfo& file : host.drive().list()) host.drive().remove(file.name);
    boot();
    files().tail(kOld) = "old";
    files().tail(kNew) = "new";
    begin_checkpoint();
    settle();
  }
  void begin_checkpoint() {
    files().flush();
    machine->state.snapshot.files = files().manifest();
    machine->idle = false;
    machine->store->checkpoint([this] { machine->idle = true; });
  }
  /// Whether the file is still on disk once all that may be removed has been.
  bool outlasts_removal(FileId file, const Manifest& kept = {}) {
    files().remove_released(kept);
    world.run_for(std::chrono::seconds(1));
    return host.drive().read(files().name(file), 0, 1).has_value();
  }
  FileSet& files() { return machine->store->files(); }
};

TEST_F(DroppingTest, FileStaysUntilACheckpointWithoutItIsDurable) {
  files().drop(kOld);
  EXPECT_TRUE(files().gone(kOld));
  EXPECT_FALSE(files().gone(kNew));
  EXPECT_TRUE(machine->store->checkpoint_due());
  EXPECT_TRUE(outlasts_removal(kOld));
  begin_checkpoint();
  settle();
  EXPECT_FALSE(machine->store->checkpoint_due());
  EXPECT_FALSE(outlasts_removal(kOld));
  EXPECT_TRUE(outlasts_removal(kNew));
}

TEST_F(DroppingTest, FileDroppedDuringACheckpointWaitsForTheNext) {
  begin_checkpoint();
  files().drop(kOld);
  settle();
  EXPECT_TRUE(outlasts_removal(kOld));
  EXPECT_TRUE(machine->store->checkpoint_due());
}

TEST_F(DroppingTest, FileThatAnotherReplicaIsCopyingStaysReadable) {
  const Manifest being_copied = files().manifest();
  files().drop(kOld);
  begin_checkpoint();
  settle();
  EXPECT_TRUE(outlasts_removal(kOld, being_copied));
  EXPECT_EQ(files().readable(kOld), 3U);
  EXPECT_FALSE(outlasts_removal(kOld));
  EXPECT_EQ(files().readable(kOld), 0U);
}

TEST_F(DroppingTest, AdoptingAManifestDropsTheFilesAndCopiesThatItLacks) {
  constexpr FileId kPassed{3};
  constexpr FileId kAhead{9};
  for (const FileId file : {kPassed, kAhead}) files().copy_in(file, {}, Bytes("copy"), [] {});
  files().adopt({{kNew, files().held(kNew)}});
  begin_checkpoint();
  settle();
  EXPECT_FALSE(outlasts_removal(kOld));
  EXPECT_FALSE(outlasts_removal(kPassed));
  EXPECT_FALSE(outlasts_removal(kAhead));
  EXPECT_FALSE(files().gone(kAhead)) << "the log may yet write it";
}

TEST_F(DroppingTest, PowerCutAtAnyMomentLeavesTheFileWholeOrGone) {
  std::set<bool> outcomes;
  bool removed = false;
  for (int events = 0; !removed; ++events) {
    for (const std::uint32_t keep_percent : {0U, 50U, 100U}) {
      start_afresh();
      files().drop(kOld);
      begin_checkpoint();
      int left = events;
      ASSERT_TRUE(world.run_until([&] {
        files().remove_released({});
        removed = !host.drive().read(files().name(kOld), 0, 1);
        return removed || left-- == 0;
      }));
      const bool durable = machine->idle;
      host.cut_power(keep_percent);
      boot();
      ASSERT_EQ(failure(), "");
      const bool named = files().manifest().contains(kOld);
      outcomes.insert(named);
      EXPECT_FALSE(durable && named);
      ASSERT_EQ(outlasts_removal(kOld), named);
      EXPECT_TRUE(!named || contents(files().name(kOld)) == "old");
      EXPECT_EQ(contents(files().name(kNew)), "new");
    }
  }
  EXPECT_THAT(outcomes, ElementsAre(false, true));
}

}  // namespace
}  // namespace weir::storage
