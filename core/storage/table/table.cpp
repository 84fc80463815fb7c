#include "core/storage/table/table.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/assert.h"

namespace weir::table {
namespace {

void for_each_file(const State& state, auto visit) {
  for (const Tier& tier : state.tiers) {
    for (const Layout& file : tier.run) visit(file);
    for (const Run& input : tier.inputs) {
      for (const Layout& file : input) visit(file);
    }
  }
}

bool is_sorted_run(const Run& run) {
  return std::ranges::adjacent_find(run, [](const Layout& one, const Layout& next) {
           return one.last >= next.first;
         }) == run.end();
}

}  // namespace

bool State::sound() const {
  std::vector<std::uint64_t> numbers;
  bool well_formed = sizes.sound() && (started || tiers.empty());
  for_each_file(*this, [&](const Layout& file) {
    well_formed = well_formed && file.sound() && file.number < next_file;
    numbers.push_back(file.number);
  });
  std::ranges::sort(numbers);
  return well_formed && std::ranges::adjacent_find(numbers) == numbers.end() &&
         std::ranges::all_of(tiers,
                             [](const Tier& tier) {
                               return is_sorted_run(tier.run) &&
                                      std::ranges::all_of(tier.inputs, is_sorted_run);
                             }) &&
         for_each_row(unflushed, [](const Row&) { return true; });
}

Table::Table(State state, Memory& memory, storage::FileSet* files, PartitionId partition,
             trace::Tracer tracer)
    : state_(std::move(state)),
      memory_(memory),
      tracer_(tracer),
      files_{files, partition, lifetime_.watch()},
      memtable_(state_.digest.value),
      reader_(std::make_shared<Reader>(
          *this, lifetime_.guard([this](Reader&, const std::optional<Error>& failure) {
            if (failure) trouble_ = failure;
            on_fetched();
          }))) {
  WEIR_ASSERT(files != nullptr || !has_files());
  for_each_row(std::exchange(state_.unflushed, {}), [this](const Row& row) {
    memtable_.put(row);
    return true;
  });
  memory_.unflushed += memtable_.bytes();
  for_each_file(state_,
                [this](const Layout& file) { cached_.try_emplace(file.number, memory_.cache); });
}

Table::~Table() {
  memory_.unflushed -= memtable_.bytes();
  // The tables that wait for the stage try again at their next tick.
  if (has_stage_) --memory_.stages;
}

void Table::start() {
  WEIR_ASSERT(!started() && state_.digest == Digest());
  state_.started = true;
  flush();
}

void Table::change(const Row& row) {
  memory_.unflushed -= memtable_.bytes();
  const std::uint64_t hashed = memtable_.put(row);
  memory_.unflushed += memtable_.bytes();
  if (started()) state_.digest = Digest(mix(state_.digest.value, hashed));
  largest_change_ = std::max(largest_change_.value_or(0), row.bytes());
  work_ += row.bytes();
}

void Table::end_entry() {
  reader_->clear();
  release_stage();
  // One large row that changes again and again is not worth a file each time.
  const std::optional<std::size_t> largest = std::exchange(largest_change_, std::nullopt);
  if (largest) flush_at_ = *largest + sizes().memtable_bytes;
  if (largest && memtable_.bytes() >= *largest + sizes().memtable_bytes) flush();
  reclaim();
}

void Table::flush() {
  if (!flushes() || memtable_.bytes() == 0) return;
  Run run;
  FileBuilder file = next_file();
  const auto end_file = [&] {
    memory_.bytes_flushed += file.bytes();
    add_file(run, std::move(file).finish());
    file = next_file();
  };
  for (const Memtable::Held& row : memtable_.sorted()) {
    if (!row.intact()) return on_changed_memory();
    if (worth_keeping(row, !has_files())) file.add(row);
    if (!file.empty() && file.bytes() >= sizes().file_bytes) end_file();
  }
  if (!file.empty()) end_file();
  memory_.unflushed -= memtable_.bytes();
  // Assigning would keep the old arena's buffer.
  std::ignore = std::exchange(memtable_, Memtable(state_.digest.value));
  if (run.empty()) return;
  tracer_.probe(Probe::table_flushed);
  state_.tiers.push_back({std::move(run)});
  plan_merge();
}

FileBuilder Table::next_file() const {
  return {state_.next_file, files_.salt(state_.next_file), sizes().block_bytes};
}

bool Table::worth_keeping(const Row& row, bool oldest_tier) const {
  // Nothing is older than the oldest tier, so a tombstone there hides nothing.
  return row.value ? !obsolete || !obsolete(row.key, *row.value) : !oldest_tier;
}

void Table::add_file(Run& run, BuiltFile file) {
  const Layout& layout = run.emplace_back(std::move(file.layout));
  WEIR_ASSERT(layout.number == state_.next_file);
  ++state_.next_file;
  work_ += file.contents.size();
  // Every look-up of a new id asks every filter.
  Cache::File& cached = cached_.try_emplace(layout.number, memory_.cache).first->second;
  for (std::uint32_t page = 0; page < layout.filter_pages(); ++page) {
    const Extent extent = layout.filter_page(page);
    cached.add(page, Bytes::copy_of(file.contents.view().substr(extent.at, extent.size)));
  }
  const storage::FilePrefix whole = files_.set->put(id_of(layout.number), std::move(file.contents));
  state_.digest = Digest(mix(mix(state_.digest.value, whole.size), whole.crc));
}

bool Table::begin_stage() {
  WEIR_ASSERT(!trouble_);
  if (has_stage_) return false;
  staging_ = true;
  has_stage_ = memory_.stages < caps().stages;
  if (has_stage_) {
    ++memory_.stages;
  } else {
    tracer_.probe(Probe::cap_delayed_work);
    memory_.awaiting_stage.push_back(lifetime_.guard([this] {
      if (!has_stage_) staging_ = false;
      on_fetched();
    }));
  }
  return has_stage_;
}

void Table::release_stage() {
  if (!std::exchange(has_stage_, false)) return;
  staged_ = {};
  --memory_.stages;
  for (const Callback& wake : std::exchange(memory_.awaiting_stage, {})) wake();
}

void Table::fetch_listings(const std::vector<Range>& ranges) {
  WEIR_ASSERT(!ranges.empty());
  if (!begin_stage()) return;
  std::string_view common = ranges.front().prefix;
  std::string_view from = ranges.front().from;
  for (const Range& range : ranges) {
    common = {common.begin(), std::ranges::mismatch(common, range.prefix).in1};
    from = std::min<std::string_view>(from, range.from);
  }
  const std::vector<Memtable::Held> unflushed = memtable_.sorted(common, from);
  struct Gathered {
    Result<std::vector<Listing>> pages;
    std::size_t awaited = 0;
  };
  const auto all =
      std::make_shared<Gathered>(Gathered{std::vector<Listing>(ranges.size()), ranges.size()});
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    read_range(ranges[i], unflushed, lifetime_.guard([this, all, i](Result<Listing> page) {
      if (!page) all->pages = fail(page.error());
      if (all->pages) (*all->pages)[i] = std::move(*page);
      if (--all->awaited == 0) end_stage(std::move(all->pages));
    }));
  }
}

std::vector<Listing> Table::take_listings() {
  return std::move(std::get<std::vector<Listing>>(staged_));
}

const Caps& Table::caps() const {
  static constexpr Caps kWithoutDisk;
  return files_.set != nullptr ? files_.set->volume().caps() : kWithoutDisk;
}

Result<void> Table::admit_read() const {
  return has_files() ? files_.set->volume().admit_read() : Result<void>();
}

void Table::list(const Range& range, Completion<Listing> done) const {
  if (const Result<void> room = admit_read(); !room) return done(fail(room.error()));
  // `Memory` holds one of the copies.
  if (std::cmp_greater(memory_.listings.use_count(), caps().listings)) {
    tracer_.probe(Probe::listing_refused);
    return done(fail(ErrorCode::overloaded, "the node is busy with other listings"));
  }
  read_range(range, memtable_.sorted(range.prefix, range.from),
             [counted = memory_.listings, done = std::move(done)](Result<Listing> page) {
               done(std::move(page));
             });
}

void Table::read_range(const Range& range, const std::vector<Memtable::Held>& unflushed,
                       Completion<Listing> done) const {
  const std::string from = std::max(range.from, range.prefix);
  // As many as the page can pass, and the one at which it would then end.
  std::vector<Memtable::Held> wanted;
  auto next = std::ranges::lower_bound(unflushed, std::string_view(from), {}, &Row::key);
  for (std::size_t bytes = 0; next != unflushed.end() && next->key.starts_with(range.prefix);
       bytes += next++->bytes()) {
    wanted.push_back(*next);
    if (bytes >= range.bytes) break;
  }
  std::vector<ScanInput> inputs;
  const auto add = [&](const Run& run, const std::string& first) {
    ScanInput& input = inputs.emplace_back(ScanInput{{}, first});
    for (const Layout& file : run) {
      const bool beyond = file.first > first && !file.first.starts_with(range.prefix);
      if (file.last >= first && !beyond) input.files.push_back(file);
    }
  };
  for (const Tier& tier : std::views::reverse(state_.tiers)) {
    add(tier.run, from);
    for (const Run& input : std::views::reverse(tier.inputs))
      add(input, std::max(from, tier.cursor));
  }
  const auto page = std::make_shared<Listing>();
  scan(
      files_, encode_rows(wanted), std::move(inputs),
      [page, range, passed = std::size_t{0}](const Row& row) mutable {
        if (!row.key.starts_with(range.prefix) || page->rows.size() >= range.rows ||
            passed >= range.bytes) {
          return false;
        }
        passed += row.bytes();
        if (row.value) page->rows.emplace_back(row.key, range.with_values ? *row.value : "");
        return true;
      },
      [page, prefix = range.prefix,
       done = std::move(done)](Result<std::optional<std::string>> end) {
        if (!end) return done(fail(end.error()));
        if (*end && (*end)->starts_with(prefix)) page->next = std::move(*end);
        done(std::move(*page));
      });
}

void Table::read(std::function<void(Reader&)> attempt, std::function<void(const Error&)> failed) {
  if (const Result<void> room = admit_read(); !room) return failed(room.error());
  const auto reader = std::make_shared<Reader>(
      *this, [this, attempt, failed = std::move(failed), alive = lifetime_.watch()](
                 Reader& again, const std::optional<Error>& failure) {
        if (failure || alive.expired()) return failed(failure.value_or(table_gone()));
        // Many queries may each be about to go on to a large block.
        const Result<void> still = admit_read();
        still ? attempt(again) : failed(still.error());
      });
  attempt(*reader);
}

std::vector<Memtable::Held> Table::rows_in_memory(std::string_view prefix) const {
  WEIR_ASSERT(!has_files());
  std::vector<Memtable::Held> rows = memtable_.sorted(prefix);
  if (!std::ranges::all_of(rows, &Memtable::Held::intact)) on_changed_memory();
  std::erase_if(rows, [](const Row& row) { return !row.value; });
  return rows;
}

Bytes Table::encode_rows(const std::vector<Memtable::Held>& rows) const {
  std::string encoded;
  for (const Memtable::Held& row : rows) {
    if (!row.intact()) on_changed_memory();
    append_row(encoded, row);
  }
  return Bytes(std::move(encoded));
}

State Table::save() const {
  State saved = state_;
  saved.unflushed = encode_rows(memtable_.rows());
  return saved;
}

void Table::on_changed_memory() const {
  WEIR_ASSERT(files_.set != nullptr);
  files_.set->volume().fail(
      {ErrorCode::io,
       "a row of a table has changed in memory; check the machine, and start the node again"});
}

}  // namespace weir::table
