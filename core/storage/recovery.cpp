#include "core/storage/recovery.h"

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <utility>

namespace weir::storage {
namespace {

class Recovery {
 public:
  Recovery(trace::Tracer tracer, Salt salt, std::vector<FileInfo> files)
      : tracer_(tracer), salt_(salt), files_(std::move(files)) {}

  /// Only reads.
  Result<void> examine(const std::vector<FileInfo>& read, const std::vector<Bytes>& contents) {
    for (std::size_t i = 0; i < read.size(); ++i) {
      if (Result<void> loaded = load_file(read[i].name, contents[i]); !loaded) return loaded;
      ++recovered_.files_read;
      recovered_.bytes_read += contents[i].size();
    }
    return find_end().and_then([this] { return replay(); }).and_then([this] {
      return plan_cuts();
    });
  }

  void repair(Volume& volume, const Callback& done) const {
    for (const auto& [name, size] : cuts_) {
      tracer_.probe(Probe::segment_cut_at_recovery);
      volume.truncate(name, size);
    }
    const Callback step_done = after_calls(strays_.size() + 1, done);
    for (const std::string& name : strays_) volume.remove(name, step_done);
    if (logs_.empty()) return step_done();
    // The last batch may exist only in the page cache, perhaps marked clean by a sync that failed.
    const auto& [number, file] = *logs_.rbegin();
    volume.write(log_name(number), file.batches.back().offset, file.batches.back().whole);
    volume.sync(log_name(number), step_done);
    tracer_.busy(trace::StorageStep::recovery);
  }

  Recovered take() { return std::move(recovered_); }

 private:
  Result<void> load_file(const std::string& name, const Bytes& contents) {
    if (const std::optional<LogFileNumber> number = parse_log_name(name)) {
      return scan_log_file(contents, salt_, *number).map([&](ScannedLogFile file) {
        logs_[*number] = std::move(file);
      });
    }
    Result<Checkpoint> checkpoint = unseal<Checkpoint>(name, kCheckpointFormat, contents);
    if (!checkpoint) return fail(checkpoint.error());
    const GroupId group = checkpoint->group;
    if (checkpoint_name(group) != name) return fail(damaged(name, "it is another group's"));
    covered_[group] = checkpoint->generation;
    recovered_.replicas[group] = std::move(*checkpoint);
    return {};
  }

  Result<void> find_end() {
    LogFileNumber expected;
    if (!logs_.empty() && logs_.rbegin()->second.batches.empty() &&
        !logs_.rbegin()->second.continues) {
      // A roll was interrupted. The next one takes this file's name again.
      tracer_.probe(Probe::interrupted_roll_undone);
      expected = logs_.rbegin()->first - 1;
      strays_.push_back(log_name(logs_.rbegin()->first));
      logs_.erase(std::prev(logs_.end()));
    } else if (!logs_.empty()) {
      expected = logs_.rbegin()->first;
    }
    if (expected == LogFileNumber()) {
      if (recovered_.replicas.empty()) return {};
      return fail(ErrorCode::corrupt, "the files of the write-ahead log (log-*) are missing");
    }
    if (!logs_.contains(expected)) return fail(damaged(log_name(expected), "it is missing"));
    const ScannedLogFile& last = logs_.at(expected);
    if (last.continues || !last.header) return fail(bad_batch(expected, last));
    if (last.batches.back().body.empty()) {
      return fail(damaged(log_name(expected + 1), "it is missing, or has lost its start"));
    }
    tracer_.probe(Probe::log_torn_tail_dropped, last.torn);
    recovered_.log = {expected, last.end, last.header->first_live};
    return {};
  }

  static Error bad_batch(LogFileNumber number, const ScannedLogFile& file) {
    return damaged(log_name(number),
                   fmt::format("the synced batch at byte {} fails its checksum", file.end));
  }

  Result<void> replay() {
    LogState& log = recovered_.log;
    for (const auto& [number, file] : logs_) {
      if (number < log.first_live) log.dead_files.push_back(number);
    }
    for (LogFileNumber number = log.first_live; number <= log.last_file; ++number) {
      if (!logs_.contains(number)) return fail(damaged(log_name(number), "it is missing"));
      if (!logs_.at(number).header) return fail(bad_batch(number, logs_.at(number)));
    }
    for (LogFileNumber number = log.first_live; number <= log.last_file; ++number) {
      const ScannedLogFile& file = logs_.at(number);
      const std::uint64_t end =
          number == log.last_file ? file.end : logs_.at(number + 1).header->previous_end;
      if (file.end < end) return fail(bad_batch(number, file));
      for (std::size_t i = 1; i < file.batches.size() && file.batches[i].offset < end; ++i) {
        if (!replay_batch(number, file.batches[i].body)) {
          return fail(damaged(log_name(number),
                              fmt::format("the batch at byte {} does not follow its checkpoints",
                                          file.batches[i].offset)));
        }
      }
    }
    return {};
  }

  bool replay_batch(LogFileNumber number, const Bytes& slice) {
    // Or one entry would keep the whole file in memory.
    const Bytes body = Bytes::copy_of(slice.view());
    for (Decoder decoder(body); !decoder.at_end();) {
      LogRecord record;
      decoder(record);
      if (decoder.failed()) return false;
      const auto covered = covered_.find(record.group);
      if (covered == covered_.end() || record.generation < covered->second) continue;
      recovered_.log.pins.try_emplace({record.group, record.generation}, number);
      Checkpoint& replica = recovered_.replicas.at(record.group);
      replica.generation = record.generation;
      if (const auto* hard = std::get_if<HardState>(&record.change)) {
        replica.hard = *hard;
        continue;
      }
      const Append& append = std::get<Append>(record.change);
      const LogIndex first = replica.image.position.index + 1;
      if (append.first < first || append.first - first > replica.entries.size()) return false;
      replica.entries.resize(append.first - first);
      replica.entries.insert(replica.entries.end(), append.entries.begin(), append.entries.end());
    }
    return true;
  }

  /// What lies beyond a checkpoint was never synced, and is made again from the log.
  Result<void> plan_cuts() {
    std::map<std::string, std::uint64_t> needed;
    for (const auto& [group, replica] : recovered_.replicas) {
      for (const auto& [id, file] : replica.image.files) needed[file_name(group, id)] = file.size;
    }
    for (const FileInfo& file : files_) {
      const std::optional<GroupId> group = parse_group_name(file.name);
      if (const auto kept = needed.extract(file.name)) {
        if (file.size < kept.mapped()) {
          return fail(damaged(file.name, fmt::format("it has {} of its {} synced bytes", file.size,
                                                     kept.mapped())));
        }
        if (file.size > kept.mapped()) cuts_.emplace_back(file.name, kept.mapped());
      } else if (is_draft(file.name) ||
                 (group && (file.name != checkpoint_name(*group) || !covered_.contains(*group)))) {
        tracer_.probe(Probe::stray_file_removed);
        strays_.push_back(file.name);
      }
    }
    if (!needed.empty()) return fail(damaged(needed.begin()->first, "it is missing"));
    return {};
  }

  trace::Tracer tracer_;
  Salt salt_;
  std::vector<FileInfo> files_;
  std::map<LogFileNumber, ScannedLogFile> logs_;
  std::map<GroupId, Generation> covered_;
  Recovered recovered_;
  std::vector<std::pair<std::string, std::uint64_t>> cuts_;
  std::vector<std::string> strays_;
};

}  // namespace

void recover(Volume& volume, trace::Tracer tracer, Salt salt, std::vector<FileInfo> files,
             const std::function<bool(GroupId)>& retired, std::function<void(Recovered)> done,
             Recovering mode) {
  std::vector<FileInfo> to_read;
  std::map<GroupId, bool> has_checkpoint;
  for (const FileInfo& file : files) {
    const std::optional<GroupId> group = parse_group_name(file.name);
    const bool live = group && !retired(*group);
    const bool checkpoint = live && file.name == checkpoint_name(*group);
    if (live) has_checkpoint[*group] |= checkpoint;
    if (checkpoint || parse_log_name(file.name)) to_read.push_back(file);
  }
  // A replica's first checkpoint comes before its other files. Without it, they would be cleared.
  for (const auto& [group, found] : has_checkpoint) {
    if (!found) return volume.fail(damaged(checkpoint_name(group), "it is missing"));
  }
  const auto recovery = std::make_shared<Recovery>(tracer, salt, std::move(files));
  volume.read_files(to_read, [&volume, recovery, to_read, mode,
                              done = std::move(done)](const std::vector<Bytes>& contents) {
    if (Result<void> sound = recovery->examine(to_read, contents); !sound) {
      return volume.fail(sound.error());
    }
    if (mode == Recovering::to_inspect) return done(recovery->take());
    recovery->repair(volume, [recovery, done] { done(recovery->take()); });
  });
  tracer.busy(trace::StorageStep::recovery);
}

}  // namespace weir::storage
