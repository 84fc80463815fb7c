#pragma once

// A partition's sorted key-value table, on disk (docs/architecture.md).
//
// Changes gather in a memtable, which a snapshot holds. A full memtable is *flushed* as a run of
// files, and runs of like size are *merged*, one file at a step.
//
// Why every replica has the same files: a flush follows from the changes, and a step of a merge is
// an entry of the log. What the step makes follows from the files and from a cursor, both of which
// a snapshot holds. So handoffs, repairs and backups carry the files as they do segments.
//
// Applying an entry never waits for the disk. A replica first *fetches* what the entry needs, and
// applies it once the table no longer `waits`. The cache decides only how long that takes.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/trace.h"
#include "core/storage/table/cache.h"
#include "core/storage/table/memtable.h"
#include "core/storage/table/reader.h"
#include "core/storage/table/scan.h"
#include "core/storage/table/sizes.h"

namespace weir::table {

/// A run, or a run in the making. While runs are being merged, the keys below the cursor are in the
/// new run, and the others still in the inputs.
struct Tier {
  Run run;
  /// The oldest first.
  std::vector<Run> inputs{};
  std::string cursor{};
  /// The bytes of the rows that the merge has passed.
  std::uint64_t passed = 0;

  [[nodiscard]] bool merging() const { return !inputs.empty(); }
  void serialize(auto& archive) { archive(run, inputs, cursor, passed); }
};

/// What a snapshot holds of a table.
struct State {
  /// False in a partition that has applied only entries of version 1. See `Table::start`.
  bool started = false;
  Sizes sizes{};
  std::uint64_t next_file = 0;
  Digest digest{};
  /// The oldest first.
  std::vector<Tier> tiers{};
  /// The rows of the memtable.
  Bytes unflushed{};
  /// See `Table::note_freed`.
  std::uint64_t freed = 0;

  [[nodiscard]] bool sound() const;
  void serialize(auto& archive) {
    archive(started, sizes, next_file, digest, tiers, unflushed, freed);
  }
};

/// The rows whose keys start with `prefix`, from the key `from` on.
struct Range {
  std::string prefix;
  std::string from;
  /// A page ends at this many rows, or once it has passed this many bytes.
  std::size_t rows = 0;
  std::size_t bytes = 0;
  /// If not, the page's values are empty.
  bool with_values = true;
};

/// A page of a range. It may be short or empty though more follows.
struct Listing {
  std::vector<std::pair<std::string, std::string>> rows;
  /// Where the next page begins. Nothing at the end of the range.
  std::optional<std::string> next;
};

class Table {
 public:
  /// Without `files` the table stays in memory. The state must be sound.
  Table(State state, Memory& memory, storage::FileSet* files, PartitionId partition,
        trace::Tracer tracer);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  /// Called when the table may have stopped waiting.
  Callback on_fetched = [] {};
  /// Rows for which this holds are left out of new files. It must follow from the log alone, and
  /// then hold for the key's older rows too.
  std::function<bool(std::string_view key, std::string_view value)> obsolete;

  // Before an entry.

  /// For the look-ups of the entry that is being fetched or applied.
  [[nodiscard]] Reader& reader() { return *reader_; }
  /// Prepares the next step of a merge, for `merge`.
  void fetch_merge();
  /// Prepares a page of the range, for `take_listing`.
  void fetch_listing(const Range& range) { fetch_listings({range}); }
  /// Likewise for several ranges, and `take_listings`.
  void fetch_listings(const std::vector<Range>& ranges);
  [[nodiscard]] bool waits() const { return reader_->waits() || staging_; }
  /// Why the last fetch failed, until `retry`. Nothing may be fetched meanwhile.
  [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }
  void retry() {
    trouble_.reset();
    staging_ = staging_ && has_stage_;
  }

  // In an entry.

  /// Until this call the table has no files and no digest. Replicas that come from checkpoints of
  /// version 1 may hold different obsolete rows until then, and hold the same rows afterwards.
  void start();
  void put(std::string_view key, std::string_view value) { change({key, value}); }
  void erase(std::string_view key) { change({key, std::nullopt}); }
  /// Also notes the row's size as freed, if the row is in a file.
  void erase(std::string_view key, std::uint64_t bytes) {
    if (!memtable_.find(key)) note_freed(key.size() + bytes);
    erase(key);
  }
  /// A change has deleted or shrunk a row by this much. A tombstone is small, so without this the
  /// space would come back only after as much had been written.
  void note_freed(std::uint64_t bytes) { state_.freed += has_files() ? bytes : 0; }
  void resize(Sizes sizes) { state_.sizes = sizes; }
  void flush();
  void merge();
  [[nodiscard]] Listing take_listing() { return std::move(take_listings().front()); }
  [[nodiscard]] std::vector<Listing> take_listings();
  /// Flushes the memtable if it is full.
  void end_entry();

  // At any time.

  /// Calls `attempt` until it returns with no look-up waiting, or else `failed` once. `attempt`
  /// runs only while the table exists, the first time at once.
  void read(std::function<void(Reader&)> attempt, std::function<void(const Error&)> failed);
  /// A page of the range as it is now. `done` may be called at once, or after the table has gone.
  void list(const Range& range, Completion<Listing> done) const;
  /// All rows with the prefix, of a table that has no files. Valid until the next change.
  [[nodiscard]] std::vector<Memtable::Held> rows_in_memory(std::string_view prefix) const;

  [[nodiscard]] State save() const;
  /// A hash of every change and every file.
  [[nodiscard]] Digest digest() const { return state_.digest; }
  [[nodiscard]] bool started() const { return state_.started; }
  /// Whether rows ever leave the memory.
  [[nodiscard]] bool flushes() const { return started() && files_.set != nullptr; }
  [[nodiscard]] bool has_files() const { return !state_.tiers.empty(); }
  [[nodiscard]] std::size_t tiers() const { return state_.tiers.size(); }
  [[nodiscard]] const Sizes& sizes() const { return state_.sizes; }
  [[nodiscard]] std::size_t unflushed_bytes() const { return memtable_.bytes(); }
  /// By how much the memtable exceeds the size at which the last change should have flushed it.
  [[nodiscard]] std::size_t overfull_bytes() const {
    return flush_at_ && memtable_.bytes() > *flush_at_ ? memtable_.bytes() - *flush_at_ : 0;
  }
  [[nodiscard]] bool merging() const;
  /// How many steps the merges need to keep up with the flushes.
  [[nodiscard]] std::uint64_t steps_owed() const;
  /// The bytes that were changed, flushed and merged since the last call, and some for each search.
  [[nodiscard]] std::size_t take_work() { return std::exchange(work_, 0); }

 private:
  friend Reader;

  /// What the next step of a merge makes.
  struct Step {
    std::optional<BuiltFile> file;
    std::uint64_t passed = 0;
    /// Nothing if the merge ends.
    std::optional<std::string> cursor;
  };

  void change(const Row& row);
  /// `unflushed` is sorted, and has at least the memtable's rows of the range.
  void read_range(const Range& range, const std::vector<Memtable::Held>& unflushed,
                  Completion<Listing> done) const;
  [[nodiscard]] const Caps& caps() const;
  /// As `Volume::admit_read`, for a query.
  [[nodiscard]] Result<void> admit_read() const;
  void on_changed_memory() const;
  /// Checks the rows first, or a checksum would vouch for bytes that have changed in memory.
  [[nodiscard]] Bytes encode_rows(const std::vector<Memtable::Held>& rows) const;
  [[nodiscard]] FileBuilder next_file() const;
  [[nodiscard]] bool worth_keeping(const Row& row, bool oldest_tier) const;
  void add_file(Run& run, BuiltFile file);
  /// Whether a stage may begin: none is under way or ready, and the node has room for one.
  bool begin_stage();
  template <class Staged>
  void end_stage(Result<Staged> staged);
  void release_stage();

  // In merge.cpp.
  void plan_merge();
  /// Merges all runs once half of their bytes have been freed.
  void reclaim();
  void begin_merge(std::size_t first_tier);
  /// For each tier, how many bytes its merge is behind.
  [[nodiscard]] std::vector<std::uint64_t> arrears() const;
  /// The tier that the next step is for.
  [[nodiscard]] std::optional<std::size_t> next_to_merge() const;

  State state_;
  Memory& memory_;
  trace::Tracer tracer_;
  Lifetime lifetime_;
  Files files_;
  Memtable memtable_;
  /// By the number of the file.
  std::unordered_map<std::uint64_t, Cache::File> cached_;
  std::shared_ptr<Reader> reader_;
  std::optional<Error> trouble_;
  bool staging_ = false;
  /// The table counts among `Memory::stages`.
  bool has_stage_ = false;
  std::variant<std::monostate, Step, std::vector<Listing>> staged_;
  /// The size of the largest row that this entry has changed.
  std::optional<std::size_t> largest_change_;
  std::optional<std::size_t> flush_at_;
  std::size_t work_ = 0;
};

template <class Staged>
void Table::end_stage(Result<Staged> staged) {
  staging_ = false;
  if (staged) {
    staged_ = std::move(*staged);
  } else {
    trouble_ = staged.error();
    release_stage();
  }
  on_fetched();
}

}  // namespace weir::table
