#include "core/storage/wal.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace weir::storage {
namespace {

/// Dead files kept for recycling. A sync is cheaper in a file that need not grow.
constexpr std::size_t kSpareFiles = 4;
constexpr std::uint64_t kMaxZerosAhead = std::uint64_t{1} << 20U;

}  // namespace

Wal::Wal(Volume& volume, Tasks& tasks, trace::Tracer tracer, Settings settings, LogState state,
         Callback rolled)
    : volume_(volume),
      tracer_(tracer),
      settings_(settings),
      state_(std::move(state)),
      rolled_(std::move(rolled)),
      flush_(tasks, [this] { flush(); }) {
  roll();
}

Ticket Wal::append(const LogRecord& record) {
  state_.pins.try_emplace({record.group, record.generation}, state_.last_file);
  Encoder{batch_}(record);
  if (!busy_) flush_.request();
  return ticket_;
}

void Wal::release(GroupId group, Generation below) {
  Pins& pins = state_.pins;
  pins.erase(pins.lower_bound({group, Generation()}), pins.lower_bound({group, below}));
}

void Wal::release(GroupId group) {
  release(group, Generation(std::numeric_limits<std::uint64_t>::max()));
}

bool Wal::holds_back(GroupId group) const {
  const auto oldest = state_.pins.lower_bound({group, Generation()});
  return oldest != state_.pins.end() && oldest->first.first == group &&
         state_.last_file - oldest->second >= std::max<std::uint64_t>(settings_.files - 1, 1);
}

LogFileNumber Wal::oldest_needed(LogFileNumber newest) const {
  LogFileNumber oldest = newest;
  for (const auto& [records, file] : state_.pins) oldest = std::min(oldest, file);
  return oldest;
}

std::uint64_t Wal::files_needed() const {
  return state_.last_file - oldest_needed(state_.last_file) + 1;
}

void Wal::flush() {
  if (busy_ || batch_.size() == kBatchHeaderBytes) return;
  if (state_.last_end >= settings_.file_bytes) return roll();
  busy_ = true;
  ++ticket_;
  const Bytes batch =
      seal_batch(std::exchange(batch_, {}), {settings_.salt, state_.last_file, state_.last_end});
  // The next batch is likely to be as large.
  batch_ = empty_batch(std::min(batch.size() + batch.size() / 4, std::size_t{1} << 20U));
  Callback synced = [this, waiting = std::exchange(waiting_, {})] {
    busy_ = false;
    flush();
    for (const Callback& done : waiting) done();
  };
  volume_.write(name_, state_.last_end, batch);
  state_.last_end += batch.size();
  write_zeros_ahead(batch.size());
  volume_.sync(name_, std::move(synced));
  tracer_.busy(trace::StorageStep::log_sync);
}

void Wal::write_zeros_ahead(std::size_t batch_bytes) {
  const std::uint64_t end = state_.last_end;
  if (end <= prepared_ || end >= settings_.file_bytes) return;
  const std::uint64_t size = std::min({end, settings_.file_bytes - end, kMaxZerosAhead});
  // They pay only if many syncs then need not make the file grow.
  if (size < 8 * batch_bytes) return;
  volume_.write(name_, end, Bytes(std::string(size / kSectorBytes * kSectorBytes, '\0')));
  prepared_ = end + size / kSectorBytes * kSectorBytes;
}

void Wal::roll() {
  busy_ = true;
  const LogFileNumber next = state_.last_file + 1;
  prepared_ = state_.dead_files.empty() ? 0 : settings_.file_bytes;
  if (state_.dead_files.empty()) return begin_file(next);
  volume_.rename(log_name(state_.dead_files.front()), log_name(next), [this, next] {
    // Otherwise a power cut could leave the new contents under the old name.
    volume_.sync_directory([this, next] { begin_file(next); });
  });
  state_.dead_files.pop_front();
  tracer_.probe(Probe::log_file_recycled);
  tracer_.busy(trace::StorageStep::log_roll);
}

void Wal::begin_file(LogFileNumber number) {
  const LogFileHeader header{state_.last_end, std::max(oldest_needed(number), state_.first_live)};
  const Bytes batch = header_batch(header, {settings_.salt, number, 0});
  const BatchPlace previous_end{settings_.salt, state_.last_file, state_.last_end};
  state_.last_file = number;
  state_.last_end = batch.size();
  name_ = log_name(number);
  volume_.write(name_, 0, batch);
  volume_.sync(name_, [=, this] {
    volume_.sync_directory([=, this] { close_file(previous_end, header.first_live); });
  });
  tracer_.busy(trace::StorageStep::log_roll);
}

void Wal::close_file(BatchPlace end, LogFileNumber first_live) {
  if (end.file == LogFileNumber()) return finish_roll(first_live);
  // Without this mark, losing the new file would look like a roll that had not happened.
  volume_.write(log_name(end.file), end.offset, seal_batch(empty_batch(), end));
  volume_.sync(log_name(end.file), [this, first_live] { finish_roll(first_live); });
  tracer_.busy(trace::StorageStep::log_roll);
}

void Wal::finish_roll(LogFileNumber first_live) {
  for (; state_.first_live < first_live; ++state_.first_live) {
    state_.dead_files.push_back(state_.first_live);
  }
  for (; state_.dead_files.size() > kSpareFiles; state_.dead_files.pop_front()) {
    volume_.remove(log_name(state_.dead_files.front()));
  }
  busy_ = false;
  flush();
  rolled_();
}

}  // namespace weir::storage
