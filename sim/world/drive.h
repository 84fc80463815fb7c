#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sim/world/rng.h"
#include "weir/io.h"

namespace weir::sim {

/// A disk's latencies. Each operation draws a time up to the one given.
struct DiskSpeed {
  Duration access = std::chrono::microseconds(50);
  Duration sync = std::chrono::milliseconds(1);
  /// The share of operations that take up to twenty times as long.
  std::uint32_t stall_percent = 0;
  /// The unit that a power cut leaves either old or new.
  std::uint32_t sector_bytes = 512;
};

/// What a power cut destroyed.
struct PowerLoss {
  std::uint64_t sectors_lost = 0;
  std::uint64_t sectors_kept = 0;  ///< Unsynced, and yet on the disk.
  std::uint64_t directory_changes_lost = 0;
};

/// A host's directory: the page cache, and what is really on the disk. It outlives processes.
/// Every operation here takes effect at once; `SimDisk` adds the waiting.
class Drive {
 public:
  static constexpr std::uint64_t kCapacityBytes = std::uint64_t{1} << 30U;

  explicit Drive(Rng rng) : rng_(rng) {}

  Result<void> write(const std::string& name, std::uint64_t offset, std::string_view bytes);
  [[nodiscard]] Result<Bytes> read(const std::string& name, std::uint64_t offset,
                                   std::size_t size) const;
  Result<void> sync(const std::string& name);
  Result<void> truncate(const std::string& name, std::uint64_t size);
  Result<void> rename(const std::string& from, const std::string& to);
  void remove(const std::string& name);
  /// How many creations, renames and removals there have been.
  [[nodiscard]] std::uint64_t directory_version() const { return synced_version_ + moves_.size(); }
  /// Makes the creations, renames and removals up to `version` durable.
  void sync_directory(std::uint64_t version);
  /// The files whose names start with `prefix`, sorted by name.
  [[nodiscard]] std::vector<FileInfo> list(std::string_view prefix = {}) const;
  [[nodiscard]] std::uint64_t free_space() const;

  /// Empties the page cache. Each unsynced sector and directory change survives with this chance.
  PowerLoss cut_power(std::uint32_t keep_percent);
  /// Whether the next sync of a file with unsynced changes fails.
  void fail_next_sync(bool fail = true) { fail_next_sync_ = fail; }
  [[nodiscard]] std::uint64_t failed_syncs() const { return failed_syncs_; }

  /// Fills the drive with foreign data until only `free_bytes` are free. Returns the argument for
  /// `unfill`.
  std::uint64_t fill(std::uint64_t free_bytes);
  void unfill(std::uint64_t ceiling) { ceilings_.erase(ceilings_.find(ceiling)); }
  /// How many changes have failed for lack of space.
  [[nodiscard]] std::uint64_t failed_writes() const { return failed_writes_; }

  /// What the file would hold after the worst power cut. Empty if it would be gone.
  [[nodiscard]] std::string_view durable(const std::string& name) const;
  /// What the file reads as now. Empty if there is none.
  [[nodiscard]] std::string_view cached(const std::string& name) const;
  /// Changes synced bytes behind the owner's back, in the cache too. False, and nothing changes,
  /// unless the file has this name and this range both in the cache and on the disk.
  bool corrupt(const std::string& name, std::uint64_t offset, std::string_view bytes);
  /// Like `corrupt`, and any read of those bytes fails until they have been written again.
  bool make_unreadable(const std::string& name, std::uint64_t offset, std::string_view bytes);
  /// Cuts the file off at this size, or with none deletes it, in the cache and on the disk.
  bool amputate(const std::string& name, std::optional<std::uint64_t> size);
  /// The start of the file that a sync has confirmed, as it reads now. Beyond it, a power cut may
  /// have left anything.
  [[nodiscard]] std::string_view confirmed(const std::string& name) const;
  /// Where the first of the writes began that the file's last sync made durable.
  [[nodiscard]] std::uint64_t last_synced(const std::string& name) const;

  struct Range {
    std::string file;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };
  /// The writes that a power cut would catch on their way, by the files' names.
  [[nodiscard]] std::vector<Range> unsynced() const;
  /// Creates a synced file, however little space is left.
  void plant(const std::string& name, std::string contents);
  /// As if the drive had been replaced by an empty one.
  void wipe();

  DiskSpeed speed;
  /// While this is positive, each operation takes up to this much longer, and is counted.
  Duration slowdown{};
  std::uint64_t slowed_operations = 0;
  std::uint64_t bytes_written = 0;

 private:
  /// Whole sectors as a write left them, or, with no size, a truncation to `offset`.
  struct Change {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    /// Empty for as long as the cache still has those bytes.
    std::string copy{};
  };
  struct File {
    [[nodiscard]] std::string_view sectors_of(const Change& change) const;
    /// Called before the cache changes from `offset` on: copies the bytes of whatever shares that
    /// part of the cache.
    void preserve_from(std::uint64_t offset);
    /// What is on the disk.
    [[nodiscard]] std::string_view durable() const;
    /// The disk's contents as a separate string, which may be changed, and outlasts a change of the
    /// cache.
    std::string& separate();
    /// The disk now has just what the cache has.
    void unite();

    std::string cached;
    /// Most files only grow, and then the disk holds the first `shared` bytes of the cache.
    std::optional<std::string> separated;
    std::uint64_t shared = 0;
    std::vector<Change> unsynced;
    /// No change without a copy reaches past this.
    std::uint64_t uncopied_end = 0;
    std::uint64_t last_synced = 0;
    /// The file's size at its last sync, or less if the file has been cut since.
    std::uint64_t confirmed = 0;
    /// The starts of sectors that cannot be read.
    std::set<std::uint64_t> unreadable;
    /// The file's latest name in `names_`, and in `durable_names_`.
    std::string cached_name;
    std::string durable_name;
  };
  /// Unordered, so whatever depends on the names' order must go through `list`.
  using Names = std::unordered_map<std::string, std::shared_ptr<File>>;
  /// Gives `file` this name and no other, or, with no file, removes the name.
  struct Move {
    std::string name;
    std::shared_ptr<File> file;
  };

  static void apply(const Move& move, Names& names, std::string File::* name);
  void change_directory(Move move);
  void write_back_some(File& file, std::uint32_t keep_percent, PowerLoss& loss);
  /// Null unless the file has this name both in the cache and on the disk.
  [[nodiscard]] File* settled(const std::string& name) const;
  void count_used();
  /// How large a file of this size can become.
  [[nodiscard]] std::uint64_t room(std::uint64_t size) const;
  [[nodiscard]] Result<File*> find(const std::string& name) const;

  Rng rng_;
  Names names_;
  Names durable_names_;
  /// The bytes that the files in `names_` take.
  std::uint64_t used_ = 0;
  std::deque<Move> moves_;
  std::uint64_t synced_version_ = 0;
  bool fail_next_sync_ = false;
  std::uint64_t failed_syncs_ = 0;
  /// The limits that `fill` has set. The files may together take the least of them.
  std::multiset<std::uint64_t> ceilings_;
  std::uint64_t failed_writes_ = 0;
};

}  // namespace weir::sim
