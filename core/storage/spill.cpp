#include "core/storage/spill.h"

#include <utility>

namespace weir::storage {

void gather_records(const LogChain& chain, std::map<GroupId, SpilledRecords>& groups) {
  for (const LogChain::Batch& batch : chain.batches) {
    for (Decoder decoder(batch.body); !decoder.at_end() && !decoder.failed();) {
      LogItem item;
      decoder(item);
      auto* record = std::get_if<LogRecord>(&item);
      const auto found = record != nullptr ? groups.find(record->group) : groups.end();
      if (found == groups.end() || record->generation < found->second.follows) continue;
      found->second.generation = record->generation + 1;
      found->second.records.push_back(std::move(*record));
    }
  }
}

Spill::Spill(Volume& volume, Wal& wal, trace::Tracer tracer, GroupId group)
    : volume_(volume),
      wal_(wal),
      tracer_(tracer),
      group_(group),
      // Its latest records may be in a batch that will begin the next file.
      last_(wal.last_file() + 1),
      // A file is closed some time after the next one is begun.
      next_try_(last_ + 2) {}

void Spill::tick() {
  if (busy_ || wal_.last_file() < next_try_ || !wal_.holds_back(group_)) return;
  busy_ = true;
  next_try_ = wal_.last_file() + 1;
  volume_.list(lifetime_.guard([this](std::vector<FileInfo> files) {
    std::erase_if(files, [this](const FileInfo& file) {
      const std::optional<LogFileNumber> number = parse_log_name(file.name);
      return !number || number < wal_.oldest_file_of(group_) || *number > last_;
    });
    read_next(std::move(files), {});
  }));
}

void Spill::read_next(std::vector<FileInfo> unread, std::map<LogFileNumber, Bytes> contents) {
  if (unread.empty()) return write(std::move(contents));
  const FileInfo file = unread.back();
  unread.pop_back();
  volume_.read(file.name, 0, file.size, lifetime_.guard([=, this](const Result<Bytes>& bytes) {
    std::map<LogFileNumber, Bytes> more = contents;
    // A file that cannot be read shows as a gap.
    if (bytes) more[parse_log_name(file.name).value()] = *bytes;
    read_next(unread, std::move(more));
  }));
}

void Spill::write(std::map<LogFileNumber, Bytes> contents) {
  const std::optional<LogFileNumber> first = wal_.oldest_file_of(group_);
  const Result<LogChain> chain = read_chain(std::move(contents), wal_.salt(), first);
  if (!first || !chain || !chain->damage.empty() || chain->state.last_file != last_) {
    // The node's next start will find the damage.
    busy_ = false;
    return;
  }
  std::map<GroupId, SpilledRecords> gathered{{group_, {wal_.checkpoint_of(group_), {}, {}}}};
  gather_records(*chain, gathered);
  const SpilledRecords& spilled = gathered.at(group_);
  // Without records the group pins nothing that a checkpoint does not cover.
  if (spilled.records.empty()) return wal_.on_checkpoint(group_, spilled.follows);
  volume_.replace(records_name(group_), seal(kRecordsFormat, spilled), lifetime_.watch(),
                  lifetime_.guard([this, generation = spilled.generation] {
                    tracer_.probe(Probe::lost_replica_spilled);
                    wal_.on_checkpoint(group_, generation);
                  }));
}

}  // namespace weir::storage
