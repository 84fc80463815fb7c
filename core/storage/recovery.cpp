// Recovery rebuilds each replica from its checkpoint and the log's later records.
//
// Why nothing acknowledged is lost: a record leaves the log only once a durable checkpoint of a
// later generation covers it, and the log's headers list those generations, so a missing or older
// checkpoint shows. A torn last batch was never synced, and is dropped. Recovery reads and judges
// everything before it changes a file, and each change can be repeated after another crash.
//
// Damage costs as little as it can:
//
//   a batch of the log    the whole recovery, since any group may have had a record there
//   a checkpoint          that replica
//   sideloaded bytes      that replica, since they are part of its entries
//   a segment or index    nothing that consensus rests on; repaired while the replica runs

#include "core/storage/recovery.h"

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <utility>

#include "core/base/assert.h"
#include "core/storage/hollow_entries.h"
#include "core/storage/spill.h"

namespace weir::storage {
namespace {

class Recovery {
 public:
  Recovery(trace::Tracer tracer, Recovering mode, std::vector<FileInfo> files,
           std::function<bool(GroupId)> retired)
      : tracer_(tracer), mode_(mode), files_(std::move(files)), retired_(std::move(retired)) {}

  /// The checkpoints, their spilled records, and the files of the log.
  [[nodiscard]] std::vector<FileInfo> to_read() const {
    std::vector<FileInfo> wanted;
    for (const FileInfo& file : files_) {
      const std::optional<GroupId> group = parse_group_name(file.name);
      if (group ? (file.name == checkpoint_name(*group) || file.name == records_name(*group)) &&
                      !retired_(*group)
                : parse_log_name(file.name).has_value()) {
        wanted.push_back(file);
      }
    }
    return wanted;
  }

  /// Replays the log. Changes no file.
  Result<void> examine(const std::vector<Bytes>& contents, Salt salt) {
    const std::vector<FileInfo> read = to_read();
    WEIR_ASSERT(contents.size() == read.size());
    std::map<LogFileNumber, Bytes> logs;
    for (std::size_t i = 0; i < read.size(); ++i) {
      ++recovered_.files_read;
      recovered_.bytes_read += contents[i].size();
      if (const std::optional<LogFileNumber> number = parse_log_name(read[i].name)) {
        logs[*number] = contents[i];
      } else if (Result<void> loaded = load(read[i].name, contents[i]); !loaded) {
        return loaded;
      }
    }
    for (const auto& [group, spilled] : spilled_) apply(group, spilled);
    return read_chain(std::move(logs), salt).and_then([this](LogChain chain) {
      chain_ = std::move(chain);
      return replay();
    });
  }

  void read_sideloaded(Volume& volume, const Callback& done) {
    std::erase_if(hollow_,
                  [this](const auto& each) { return recovered_.lost.contains(each.first); });
    const Callback one_read = after_calls(hollow_.size() + 1, done);
    for (auto& [group, entries] : hollow_) {
      if (entries.need_files()) recovered_.folded.insert(group);
      entries.read(volume, group, one_read);
    }
    one_read();
  }

  /// Makes the entries whole, and plans the repairs. Changes no file.
  void conclude() {
    for (auto& [group, entries] : hollow_) {
      const Result<void> filled = entries.fill(recovered_.replicas.at(group));
      if (filled) continue;
      tracer_.probe(Probe::sideloaded_bytes_damaged);
      if (mode_ == Recovering::to_salvage) {
        recovered_.cut_short.emplace(group, filled.error());
      } else {
        lose(group, filled.error());
      }
    }
    plan_spill(std::exchange(chain_, {}));
    if (mode_ == Recovering::to_serve) {
      for (const GroupId group : recovered_.folded) fold(recovered_.replicas.at(group));
    }
    plan_repairs();
  }

  /// Frees space first. Only the files of folded replicas must wait for their new checkpoints.
  void write(Volume& volume, const Callback& done) {
    // An inspection or a salvage never changes the directory.
    WEIR_ASSERT(mode_ == Recovering::to_serve);
    repair(volume, /*of_folded=*/false, [this, &volume, done] {
      write_spilled(volume, [this, &volume, done] {
        write_folded(volume, recovered_.folded.begin(),
                     [this, &volume, done] { repair(volume, /*of_folded=*/true, done); });
      });
    });
  }

  Recovered take() { return std::move(recovered_); }

 private:
  struct LastBlock {
    std::string name;
    std::uint64_t offset = 0;
    Bytes bytes;
  };

  void repair(Volume& volume, bool of_folded, const Callback& done) const {
    const auto due = [this, of_folded](const std::string& name) {
      const std::optional<GroupId> group = is_draft(name) ? std::nullopt : parse_group_name(name);
      return of_folded == (group && recovered_.folded.contains(*group));
    };
    for (const auto& [name, size] : cuts_) {
      if (!due(name)) continue;
      tracer_.probe(Probe::segment_cut_at_recovery);
      volume.truncate(name, size);
    }
    const Callback step_done = after_calls(strays_.size() + last_blocks_.size() + 1, done);
    for (const std::string& name : strays_)
      due(name) ? volume.remove(name, step_done) : step_done();
    for (const LastBlock& block : last_blocks_)
      due(block.name) ? restore(volume, block, step_done) : step_done();
    tracer_.busy(trace::StorageStep::recovery);
    step_done();
  }

  void write_spilled(Volume& volume, const Callback& done) {
    if (to_spill_.empty()) return done();
    const auto file = to_spill_.extract(to_spill_.begin());
    volume.replace(records_name(file.key()), file.mapped(), lifetime_.watch(),
                   [this, &volume, done] { write_spilled(volume, done); });
  }

  void write_folded(Volume& volume, std::set<GroupId>::const_iterator next, const Callback& done) {
    if (next == recovered_.folded.end()) return done();
    volume.replace(checkpoint_name(*next), seal(kCheckpointFormat, recovered_.replicas.at(*next)),
                   lifetime_.watch(),
                   [this, &volume, next, done] { write_folded(volume, std::next(next), done); });
  }

  /// An append after the checkpoint wrote this block again, and a power cut may have spoiled it.
  void restore(Volume& volume, const LastBlock& block, const Callback& done) const {
    WEIR_ASSERT(block.offset % kBlockBytes == 0 && block.bytes.size() < kBlockBytes);
    volume.read(
        block.name, block.offset, block.bytes.size(),
        [&volume, tracer = tracer_, block, done](const Result<Bytes>& found) {
          if (found && found->view() == block.bytes.view()) return done();
          tracer.probe(Probe::last_block_restored);
          tracer.notice(
              trace::Level::info,
              fmt::format("the end of the file '{}' is repaired from its checkpoint", block.name));
          volume.write(block.name, block.offset, block.bytes);
          volume.sync(block.name, [&volume, done] { volume.sync_directory(done); });
        });
  }

  Result<void> load(const std::string& name, const Bytes& contents) {
    const GroupId group = parse_group_name(name).value();
    if (name == checkpoint_name(group)) return load_checkpoint(group, name, contents);
    Result<SpilledRecords> spilled = unseal<SpilledRecords>(name, kRecordsFormat, contents);
    if (spilled) spilled_[group] = std::move(*spilled);
    // Damaged records are ignored. If they were needed, the checkpoint will prove too old.
    return spilled || spilled.error().code == ErrorCode::corrupt ? Result<void>()
                                                                 : fail(spilled.error());
  }

  void apply(GroupId group, const SpilledRecords& spilled) {
    const auto found = recovered_.replicas.find(group);
    if (found == recovered_.replicas.end() || covered_[group] >= spilled.generation) return;
    Checkpoint& replica = found->second;
    if (replica.generation < spilled.follows) return lose(group, "it is older than the log says");
    for (LogRecord record : spilled.records) {
      if (record.generation >= covered_[group] && !apply(record.change, replica)) {
        return lose(group, "the log does not follow it");
      }
    }
    covered_[group] = replica.generation = spilled.generation;
    // At once, so that no later record ever depends on the spilled ones.
    recovered_.folded.insert(group);
  }

  void unpin(GroupId group) {
    Pins& pins = recovered_.log.pins;
    pins.erase(pins.lower_bound({group, Generation()}),
               pins.lower_bound({group + 1, Generation()}));
  }

  /// Plans a checkpoint that covers all of the replica's records, since they need files that must
  /// not stay: spilled records, or sideloaded bytes.
  void fold(Checkpoint& replica) {
    recovered_.log.checkpoints[replica.group] = ++replica.generation;
    unpin(replica.group);
  }

  /// Takes the records of the lost replicas out of the log.
  void plan_spill(const LogChain& chain) {
    if (recovered_.lost.empty()) return;
    std::map<GroupId, SpilledRecords> gathered;
    for (const auto& [group, why] : recovered_.lost) {
      gathered[group].follows =
          std::max(recovered_.log.checkpoints[group], spilled_[group].generation);
    }
    gather_records(chain, gathered);
    for (const auto& [group, spilled] : gathered) {
      unpin(group);
      recovered_.log.checkpoints[group] = std::max(spilled.follows, spilled.generation);
      if (!spilled.records.empty()) to_spill_[group] = seal(kRecordsFormat, spilled);
    }
  }

  Result<void> load_checkpoint(GroupId group, const std::string& name, const Bytes& contents) {
    Result<Checkpoint> checkpoint = unseal<Checkpoint>(name, kCheckpointFormat, contents);
    if (!checkpoint && checkpoint.error().code != ErrorCode::corrupt) {
      return fail(checkpoint.error());
    }
    if (!checkpoint) {
      recovered_.lost.emplace(group, checkpoint.error());
    } else if (checkpoint->group != group) {
      lose(group, "it is another group's");
    } else {
      covered_[group] = checkpoint->generation;
      recovered_.replicas[group] = std::move(*checkpoint);
    }
    return {};
  }

  void lose(GroupId group, const Error& why) {
    recovered_.replicas.erase(group);
    recovered_.folded.erase(group);
    recovered_.lost.emplace(group, why);
  }
  void lose(GroupId group, std::string_view how) {
    lose(group, damaged(checkpoint_name(group), how));
  }

  /// The log shows that the replica had a durable checkpoint of at least this generation. Marks the
  /// replica as lost if its checkpoint is missing or older.
  void expect_checkpoint(GroupId group, Generation generation) {
    if (retired_(group)) return;
    if (!covered_.contains(group)) lose(group, "it is missing");
    if (covered_[group] < generation) lose(group, "it is older than the log says");
    Generation& known = recovered_.log.checkpoints[group];
    known = std::max({known, generation, covered_[group]});
  }

  Result<void> replay() {
    if (chain_.state.last_file == LogFileNumber() &&
        recovered_.files_read > chain_.unfinished.size()) {
      chain_.damage.push_back(
          {ErrorCode::corrupt, "the files of the write-ahead log (log-*) are missing or damaged"});
    }
    if (!chain_.damage.empty() && mode_ != Recovering::to_salvage)
      return fail(chain_.damage.front());
    recovered_.damage =
        std::move(mode_ == Recovering::to_salvage ? chain_.damage : chain_.harmless);
    tracer_.probe(Probe::log_torn_tail_dropped, chain_.torn);
    // An unfinished file is removed, and the next roll reuses its name.
    tracer_.probe(Probe::interrupted_roll_undone, !chain_.unfinished.empty());
    for (const LogFileNumber number : chain_.unfinished) strays_.push_back(log_name(number));
    recovered_.log = std::move(chain_.state);
    for (const auto& [group, generation] : std::exchange(recovered_.log.checkpoints, {})) {
      expect_checkpoint(group, generation);
    }
    // A replica's first checkpoint comes before its other files.
    for (const FileInfo& file : files_) {
      if (const auto group = parse_group_name(file.name)) expect_checkpoint(*group, Generation());
    }
    for (const LogChain::Batch& batch : chain_.batches) {
      if (Result<void> replayed = replay(batch); !replayed) return replayed;
    }
    return {};
  }

  Result<void> replay(const LogChain::Batch& batch) {
    for (Decoder decoder(batch.body); !decoder.at_end();) {
      LogItem item;
      decoder(item);
      if (decoder.failed()) {
        return fail(damaged(log_name(batch.file),
                            fmt::format("the batch at byte {} cannot be decoded", batch.offset)));
      }
      std::visit(Overloaded{[&](LogRecord& record) { replay(record, batch); },
                            [this](const Witnessed& marks) {
                              for (const auto& [member, mark] : marks) {
                                LogMark& known = recovered_.log.witnessed[member];
                                if (known.before(mark)) known = mark;
                              }
                            }},
                 item);
    }
    return {};
  }

  void replay(LogRecord& record, const LogChain::Batch& batch) {
    const GroupId group = record.group;
    if (!covered_.contains(group)) expect_checkpoint(group, Generation());
    const auto covered = covered_.find(group);
    if (covered == covered_.end() || record.generation < covered->second) return;
    recovered_.log.pins.try_emplace({group, record.generation}, batch.file);
    const auto found = recovered_.replicas.find(group);
    if (found == recovered_.replicas.end() || broken_off_.contains(group)) return;
    Checkpoint& replica = found->second;
    // Only a salvage reads past damage.
    WEIR_ASSERT(batch.gaps == 0 || mode_ == Recovering::to_salvage);
    // A gap may hide that entries were replaced, which never happens to a sole member's.
    if (batch.gaps > 0 && replica.members.size() > 1) return;
    replica.generation = record.generation;
    if (apply(record.change, replica)) return;
    if (batch.gaps > 0) {
      broken_off_.insert(group);
    } else {
      lose(group, "the log does not follow it");
    }
  }

  bool apply(Change& change, Checkpoint& replica) {
    if (const auto* hard = std::get_if<HardState>(&change)) replica.hard = *hard;
    if (const auto* agreed = std::get_if<Checksum>(&change)) replica.agreed = *agreed;
    auto* append = std::get_if<Append>(&change);
    if (append != nullptr) {
      const LogIndex first = replica.snapshot.position.index + 1;
      if (append->first < first || append->first - first > replica.entries.size()) return false;
      replica.entries.resize(append->first - first);
      std::ranges::move(append->entries, std::back_inserter(replica.entries));
    }
    hollow_[replica.group].follow(change);
    return true;
  }

  /// Bytes beyond a checkpoint's manifest may never have been synced. They are cut off, and written
  /// again when the log is applied.
  void plan_repairs() {
    std::map<std::string, std::uint64_t> unclaimed;
    for (const FileInfo& file : files_) unclaimed[file.name] = file.size;
    for (const auto& [group, replica] : recovered_.replicas) {
      // A replica is either recovered, from its own group's checkpoint, or lost.
      WEIR_ASSERT(replica.group == group && !recovered_.lost.contains(group));
      unclaimed.erase(checkpoint_name(group));
      for (const auto& [id, prefix] : replica.snapshot.files) {
        const std::string name = file_name(group, id);
        const auto found = unclaimed.extract(name);
        const std::uint64_t size = found ? found.mapped() : 0;
        if (size < prefix.size) recovered_.incomplete[group].insert(id);
        if (size > prefix.size) cuts_.emplace_back(name, prefix.size);
        const auto last = replica.last_blocks.find(id);
        if (last != replica.last_blocks.end() && last->second.size() == prefix.size % kBlockBytes) {
          last_blocks_.push_back({name, prefix.size - last->second.size(), last->second});
        }
      }
    }
    for (const auto& [name, size] : unclaimed) {
      const std::optional<GroupId> group = parse_group_name(name);
      if (is_draft(name) || (group && !recovered_.lost.contains(*group))) {
        tracer_.probe(Probe::stray_file_removed);
        strays_.push_back(name);
      }
    }
  }

  trace::Tracer tracer_;
  Recovering mode_;
  std::vector<FileInfo> files_;
  std::function<bool(GroupId)> retired_;
  /// The generation of each checkpoint. Zero for one that could not be read.
  std::map<GroupId, Generation> covered_;
  /// In a salvage, the groups that have lost an entry, and so can use no later entry.
  std::set<GroupId> broken_off_;
  std::map<GroupId, SpilledRecords> spilled_;
  LogChain chain_;
  std::map<GroupId, HollowEntries> hollow_;
  /// Sealed `SpilledRecords`.
  std::map<GroupId, Bytes> to_spill_;
  Recovered recovered_;
  std::vector<std::pair<std::string, std::uint64_t>> cuts_;
  std::vector<LastBlock> last_blocks_;
  std::vector<std::string> strays_;
  Lifetime lifetime_;
};

}  // namespace

void recover(Volume& volume, trace::Tracer tracer, Salt salt, std::vector<FileInfo> files,
             const std::function<bool(GroupId)>& retired, std::function<void(Recovered)> done,
             Recovering mode) {
  const auto recovery = std::make_shared<Recovery>(tracer, mode, std::move(files), retired);
  volume.read_files(recovery->to_read(), [&volume, recovery, salt, mode, done = std::move(done)](
                                             const std::vector<Bytes>& contents) {
    if (Result<void> sound = recovery->examine(contents, salt); !sound) {
      return volume.fail(sound.error());
    }
    recovery->read_sideloaded(volume, [&volume, recovery, mode, done] {
      recovery->conclude();
      if (mode != Recovering::to_serve) return done(recovery->take());
      recovery->write(volume, [recovery, done] { done(recovery->take()); });
    });
  });
  tracer.busy(trace::StorageStep::recovery);
}

}  // namespace weir::storage
