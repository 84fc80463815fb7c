#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/partition/shell.h"
#include "sim/world/world.h"

namespace weir::test {

inline constexpr Route kLoneRoute{PartitionId(2), GroupId(2), Epoch(1)};
/// A few rows fill a memtable, and two senders are at hand.
inline constexpr table::Sizes kTinySizes{64, 256, 256, 2};

/// One replica's files on a simulated drive.
class LoneFiles {
 public:
  LoneFiles() { files.emplace(volume, kLoneRoute.group, storage::Manifest()); }

  /// The table before it must be gone.
  std::unique_ptr<table::Table> open_table(table::State state) {
    files.emplace(volume, kLoneRoute.group, storage::Manifest(files->manifest()));
    return std::make_unique<table::Table>(std::move(state), memory, &*files, kLoneRoute.partition,
                                          trace::Tracer());
  }

  void await(auto done) {
    if (!world.run_until(done)) throw std::runtime_error("the disk never answered");
  }

  /// Does what a checkpoint does: syncs the files, and deletes those that were dropped.
  void sync() {
    bool synced = false;
    files->seal_drops();
    files->sync([&synced] { synced = true; });
    await([&synced] { return synced; });
    files->release_drops();
    files->remove_released({});
  }

  sim::World world;
  sim::Host& host = world.add_host("n1");
  storage::Volume volume{
      host.spawn().disk(), {}, [](const Error& why) { ADD_FAILURE() << why.message; }};
  table::Memory memory;
  std::optional<storage::FileSet> files;
};

/// A partition's shell, with the test in place of its replica and its leader. It caches nothing, so
/// a look-up that was not fetched shows.
class LoneShell : public LoneFiles {
 public:
  explicit LoneShell(partition::MachineLoader loader) : loader_(std::move(loader)) {
    memory.cache.capacity = 0;
  }

  partition::Shell* operator->() const { return shell_.get(); }

  void load(partition::SavedPartition saved) {
    shell_.reset();
    auto table = open_table(std::move(saved.table));
    auto machine = loader_(saved.kind, saved.machine, *files, *table).value();
    shell_ = std::make_unique<partition::Shell>(std::move(saved), std::move(table),
                                                std::move(machine), GroupId(), trace::Tracer());
  }
  /// Loads a new partition, and applies its leader's first entries.
  void create(partition::MachineKind kind, Bytes machine, wire::ReceiptLimits limits = {},
              table::Sizes sizes = kTinySizes) {
    load({{kLoneRoute}, {}, {}, {limits}, kind, std::move(machine)});
    apply(partition::Tick{});
    apply(sizes);
  }
  void restart() {
    const Digest before = shell_->digest();
    sync();
    load(partition::decode_partition(shell_->save()).value());
    EXPECT_EQ(shell_->digest(), before);
  }

  std::optional<wire::ResponseBody> apply(partition::Command command, Duration elapsed = {}) {
    const partition::Stamped entry{elapsed, WallTime(shell_->time().time_since_epoch() + elapsed),
                                   std::move(command), version};
    const table::Table& table = shell_->table();
    for (shell_->fetch(entry, true); table.waits(); shell_->fetch(entry, true)) {
      await([&table] { return !table.waits(); });
      if (table.trouble()) throw std::runtime_error(table.trouble()->message);
    }
    std::optional<wire::ResponseBody> answer = shell_->apply({++index_, Term(1)}, entry);
    files->flush();
    return answer;
  }
  /// Applies the write, and then the steps of merges that a leader would log.
  wire::ResponseBody send(const wire::Write& write, Duration elapsed = {}) {
    wire::ResponseBody answer = apply(write, elapsed).value();
    while (shell_->table().steps_owed() > 0) apply(partition::Upkeep::merge);
    return answer;
  }
  /// The first request of a producer.
  [[nodiscard]] wire::Write request(std::uint64_t producer, Bytes command,
                                    std::optional<std::string> id = {}) const {
    return {kLoneRoute,    {ProducerId(producer), {}, {}},
            std::move(id), shell_->time(),
            std::nullopt,  std::move(command)};
  }
  Result<Bytes> query(decltype(wire::Query::body) body) {
    std::optional<Result<Bytes>> answer;
    shell_->query({kLoneRoute, std::move(body)},
                  [&answer](Result<Bytes> bytes) { answer = std::move(bytes); });
    await([&answer] { return answer.has_value(); });
    return answer.value();
  }
  bool remembers(const std::string& id) {
    const Bytes answer = query(wire::ReceiptQuery{id}).value();
    return decode<std::optional<wire::Receipt>>(answer).value().has_value();
  }

  /// Of the entries that it applies.
  std::uint8_t version = partition::kEntryVersion;

 private:
  partition::MachineLoader loader_;
  std::unique_ptr<partition::Shell> shell_;
  LogIndex index_;
};

}  // namespace weir::test
