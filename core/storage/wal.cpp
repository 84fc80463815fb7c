#include "core/storage/wal.h"

// Why a synced record survives a power cut: one batch is in flight at a time, and it fills whole
// blocks, so writing it cannot spoil a synced batch. A batch goes only over sectors that are
// durably formatted, which lets recovery tell a torn batch from a damaged one (log_file.h).
//
// A roll to the next file takes these steps, each durable before the next begins:
//
//   rename a spare file, if any -> format -> header -> directory -> close the previous file
//
// Only then does the new file take records, and only then are files below the header's `first_live`
// reused or removed. So a crash during a roll leaves a new file without records, and loses nothing.

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

/// Dead files kept for recycling, which saves formatting.
constexpr std::size_t kSpareFiles = 4;
constexpr std::uint64_t kMaxBlanksAhead = std::uint64_t{1} << 20U;
constexpr std::size_t kMaxKeptCapacity = std::size_t{2} << 20U;
constexpr std::size_t kRememberedRuns = 32;
/// A file's records bring on checkpoints, which bound what a recovery reads. So sideloaded bytes
/// count towards its size. They count less, since a checkpoint writes the unapplied ones again.
constexpr std::uint64_t kSideloadedForAByte = 2;

}  // namespace

Wal::Wal(Volume& volume, Environment environment, trace::Tracer tracer, Settings settings,
         LogState state, Callback rolled)
    : volume_(volume),
      clock_(environment.clock),
      tracer_(tracer),
      settings_(settings),
      state_(std::move(state)),
      rolled_(std::move(rolled)),
      mark_{RunId(environment.random.next() | 1U), state_.last_file + 1},
      durably_witnessed_(state_.witnessed),
      flush_(environment.tasks, [this] { flush(); }) {
  state_.runs.push_back(mark_);
  if (state_.runs.size() > kRememberedRuns) {
    state_.runs.erase(state_.runs.begin());
    state_.runs.front().run = RunId();
  }
  roll();
}

Ticket Wal::append(const LogRecord& record) {
  state_.pins.try_emplace({record.group, record.generation}, state_.last_file);
  // Encodes the record as a `LogItem`, without copying it into one.
  Encoder{batch_}(std::size_t{0}, record);
  has_records_ = true;
  if (const auto* withdrawn = std::get_if<std::vector<Withdrawn>>(&record.change)) {
    for (const Withdrawn& each : *withdrawn) bytes_withdrawn_ += each.bytes.size();
  }
  if (!busy_) flush_.request();
  return ticket_;
}

void Wal::sync_first(const std::string& file, std::uint64_t bytes, bool new_name) {
  needed_files_.insert(file);
  names_changed_ = names_changed_ || new_name;
  bytes_sideloaded_ += bytes;
}

void Wal::sync_needed_files(Callback next) {
  if (needed_files_.empty()) return next();
  if (std::exchange(names_changed_, false)) {
    next = [this, next = std::move(next)] { volume_.sync_directory(next); };
  }
  const Callback synced = after_calls(needed_files_.size(), std::move(next));
  // A file may be held until this very batch is durable.
  for (const std::string& file : std::exchange(needed_files_, {}))
    volume_.sync_past_hold(file, synced);
  tracer_.busy(trace::StorageStep::log_sync);
}

void Wal::witness(Member member, const LogMark& mark) {
  LogMark& known = state_.witnessed[member];
  if (known.before(mark)) unstored_[member] = known = mark;
}

void Wal::store_witnessed() {
  if (!unstored_.empty()) when_durable([] {});
}

void Wal::when_durable(Callback done) {
  // An empty item makes sure that there is a batch. The marks join the batch when it is sealed.
  Encoder{batch_}(LogItem(Witnessed()));
  when_synced(std::move(done));
  flush();
}

void Wal::forget_witnessed(const std::function<bool(Member)>& unwanted) {
  for (Witnessed* marks : {&state_.witnessed, &unstored_, &durably_witnessed_}) {
    std::erase_if(*marks, [&](const auto& each) { return unwanted(each.first); });
  }
}

void Wal::on_checkpoint(GroupId group, Generation generation) {
  Pins& pins = state_.pins;
  pins.erase(pins.lower_bound({group, Generation()}), pins.lower_bound({group, generation}));
  state_.checkpoints[group] = generation;
}

void Wal::release(GroupId group) {
  on_checkpoint(group, Generation(std::numeric_limits<std::uint64_t>::max()));
  state_.checkpoints.erase(group);
}

std::optional<LogFileNumber> Wal::oldest_file_of(GroupId group) const {
  const auto oldest = state_.pins.lower_bound({group, Generation()});
  const bool pinned = oldest != state_.pins.end() && oldest->first.first == group;
  return pinned ? std::optional(oldest->second) : std::nullopt;
}

Generation Wal::checkpoint_of(GroupId group) const {
  const auto found = state_.checkpoints.find(group);
  return found != state_.checkpoints.end() ? found->second : Generation();
}

bool Wal::holds_back(GroupId group, std::uint64_t times) const {
  const std::optional<LogFileNumber> oldest = oldest_file_of(group);
  return oldest &&
         state_.last_file - *oldest >= std::max<std::uint64_t>(times * settings_.files - 1, 1);
}

LogFileNumber Wal::oldest_needed(LogFileNumber newest) const {
  LogFileNumber oldest = newest;
  for (const auto& [records, file] : state_.pins) oldest = std::min(oldest, file);
  return oldest;
}

std::uint64_t Wal::files_needed() const {
  return state_.last_file - oldest_needed(state_.last_file) + 1;
}

BatchPlace Wal::place_at(std::uint64_t offset) const {
  return {settings_.salt, state_.birth.value(), state_.last_file, offset};
}

void Wal::flush() {
  if (busy_ || batch_.empty()) return;
  const std::uint64_t size = state_.last_end + sealed_size(batch_.size()) +
                             (bytes_sideloaded_ - sideloaded_at_roll_) / kSideloadedForAByte;
  if (used_ && size > settings_.file_bytes) return roll();
  busy_ = true;
  write_batch();
}

void Wal::write_batch() {
  WEIR_ASSERT(busy_ && !batch_.empty());
  // Records follow the file's header, and never share a block with a synced batch.
  WEIR_ASSERT(state_.last_end > 0 && state_.last_end % kBlockBytes == 0);
  const std::size_t without_marks = batch_.size();
  Witnessed marks = std::exchange(unstored_, {});
  if (!marks.empty()) Encoder{batch_}(std::size_t{1}, marks);
  if (state_.last_end + sealed_size(batch_.size()) + kBlockBytes > extent_) {
    // The batch and the marks may change meanwhile, so the next try encodes the marks anew.
    const std::size_t with_marks = batch_.size();
    batch_.resize(without_marks);
    unstored_ = std::move(marks);
    return make_room(with_marks, [this] { write_batch(); });
  }
  const Bytes batch = seal_batch(batch_, place_at(state_.last_end), extent_);
  // The batch and the block behind it lie on durably formatted sectors.
  WEIR_ASSERT(state_.last_end + batch.size() + kBlockBytes <= extent_);
  batch_.clear();
  if (batch_.capacity() > kMaxKeptCapacity) batch_.shrink_to_fit();
  used_ = true;
  sideloaded_at_seal_ = bytes_sideloaded_;
  state_.last_end += batch.size();
  LogMark reached = mark_;
  if (std::exchange(has_records_, false)) reached = {mark_.run, state_.last_file, state_.last_end};
  Sealed sealed{batch, ticket_, reached, std::move(marks), std::exchange(waiting_, {})};
  ++ticket_;
  sync_needed_files([this, sealed = std::move(sealed)]() mutable { write(std::move(sealed)); });
}

void Wal::write(Sealed batch) {
  const std::uint64_t size = batch.bytes.size();
  volume_.write(name_, state_.last_end - size, std::move(batch.bytes));
  // The next batch is likely to be as large, and should not have to wait for a sync of its own.
  const std::uint64_t extent =
      format_ahead(std::min(state_.last_end + 2 * size, settings_.file_bytes) + kBlockBytes);
  volume_.sync(name_, [this, extent, batch = std::move(batch), began = clock_.now()] {
    // No other batch was written while this one was in flight.
    WEIR_ASSERT(busy_ && batch.ticket + 1 == ticket_);
    // What is durable only grows.
    WEIR_ASSERT(!batch.reached.before(mark_) && extent >= extent_);
    sync_times_[batch.ticket.value % sync_times_.size()] = clock_.now() - began;
    mark_ = batch.reached;
    extent_ = extent;
    for (const auto& [member, mark] : batch.marks) durably_witnessed_[member] = mark;
    busy_ = false;
    flush();
    for (const Callback& done : batch.waiting) done();
  });
  tracer_.busy(trace::StorageStep::log_sync);
}

void Wal::make_room(std::size_t body_bytes, Callback next) {
  WEIR_ASSERT(busy_);
  // The block behind a batch must be formatted too: its old sectors show where the log ends.
  const std::uint64_t needed = state_.last_end + sealed_size(body_bytes) + kBlockBytes;
  if (needed <= extent_) return next();
  const std::uint64_t extent = format_ahead(needed);
  volume_.sync(name_, [this, extent, next = std::move(next)] {
    WEIR_ASSERT(busy_ && extent > extent_);
    extent_ = extent;
    next();
  });
  tracer_.busy(trace::StorageStep::log_roll);
}

std::uint64_t Wal::format_ahead(std::uint64_t needed) {
  if (needed <= extent_) return extent_;
  const std::uint64_t full = settings_.file_bytes + kBlockBytes;
  const std::uint64_t wanted =
      std::max(needed, std::min(needed + std::min(needed, kMaxBlanksAhead), full));
  const std::uint64_t extent = (wanted + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  WEIR_ASSERT(extent >= needed);
  volume_.write(name_, extent_, blank_blocks(place_at(extent_), extent - extent_));
  return extent;
}

void Wal::roll() {
  // A roll never begins while a batch or another roll is in flight.
  WEIR_ASSERT(!busy_);
  busy_ = true;
  sideloaded_at_roll_ = sideloaded_at_seal_;
  const LogFileNumber next = state_.last_file + 1;
  if (extent_ > 0) recyclable_[state_.last_file] = {state_.birth.value(), extent_};
  if (state_.dead_files.empty() || !recyclable_.contains(state_.dead_files.front())) {
    return begin_file(next, {next, 0});
  }
  const LogFileNumber spare = state_.dead_files.front();
  // Only a file that no replica needs is overwritten.
  WEIR_ASSERT(spare < state_.first_live);
  state_.dead_files.pop_front();
  const Formatted formatted = recyclable_.extract(spare).mapped();
  volume_.rename(log_name(spare), log_name(next), [=, this] {
    // Otherwise a power cut could leave the new contents under the old name.
    volume_.sync_directory([=, this] { begin_file(next, formatted); });
  });
  tracer_.probe(Probe::log_file_recycled);
  tracer_.busy(trace::StorageStep::log_roll);
}

void Wal::begin_file(LogFileNumber number, Formatted formatted) {
  WEIR_ASSERT(busy_ && number == state_.last_file + 1);
  const LogFileNumber first_live = std::max(oldest_needed(number), state_.first_live);
  const Bytes header = seal(
      kLogFormat, LogFileHeader{state_.last_end, first_live, state_.runs, state_.checkpoints,
                                state_.witnessed, std::exchange(state_.repeated, std::nullopt)});
  std::optional<BatchPlace> previous_end;
  if (state_.birth) previous_end = place_at(state_.last_end);
  state_.last_file = number;
  state_.last_end = 0;
  state_.birth = formatted.birth;
  extent_ = formatted.extent;
  used_ = false;
  name_ = log_name(number);
  make_room(header.size(), [=, this] {
    WEIR_ASSERT(state_.last_end == 0 && sealed_size(header.size()) + kBlockBytes <= extent_);
    volume_.write(name_, 0, seal_batch(header.view(), place_at(0), extent_));
    state_.last_end = sealed_size(header.size());
    volume_.sync(name_, [=, this] {
      volume_.sync_directory([=, this] { close_file(previous_end, first_live); });
    });
    tracer_.busy(trace::StorageStep::log_roll);
  });
}

void Wal::close_file(std::optional<BatchPlace> end, LogFileNumber first_live) {
  if (!end) return finish_roll(first_live);
  WEIR_ASSERT(end->file + 1 == state_.last_file);
  // Without this mark, losing the new file would look like a roll that had not happened.
  volume_.write(log_name(end->file), end->offset,
                end->birth == LogFileNumber() ? closing_batch_of_version_1(*end)
                                              : seal_batch({}, *end, end->offset + kBlockBytes));
  volume_.sync(log_name(end->file), [this, first_live] { finish_roll(first_live); });
  tracer_.busy(trace::StorageStep::log_roll);
}

void Wal::finish_roll(LogFileNumber first_live) {
  // The new file takes no record until the roll is complete.
  WEIR_ASSERT(busy_ && !used_);
  std::deque<LogFileNumber>& dead = state_.dead_files;
  for (; state_.first_live < first_live; ++state_.first_live) dead.push_back(state_.first_live);
  for (; !dead.empty() && (dead.size() > kSpareFiles || !recyclable_.contains(dead.front()));
       dead.pop_front()) {
    recyclable_.erase(dead.front());
    volume_.remove(log_name(dead.front()));
  }
  busy_ = false;
  flush();
  rolled_();
}

}  // namespace weir::storage
