#include "core/partition/transfer/snapshot_fetch.h"

#include <fmt/core.h>

#include <utility>

#include "core/base/assert.h"

namespace weir::partition {

bool SnapshotFetch::has_room() const {
  return context_.usage.snapshot_fetches < context_.caps.snapshot_fetches;
}

void SnapshotFetch::finish(std::optional<Fetched> fetched) {
  WEIR_ASSERT(active() && context_.usage.snapshot_fetches > 0);
  --context_.usage.snapshot_fetches;
  std::exchange(done_, nullptr)(std::move(fetched));
}

void SnapshotFetch::begin(Address source, LogIndex at_least, Done done) {
  // A replica fetches one snapshot at a time, and a finished fetch leaves nothing behind.
  WEIR_ASSERT(!active() && encoded_.empty());
  WEIR_ASSERT(has_room());
  ++context_.usage.snapshot_fetches;
  done_ = std::move(done);
  fetched_ = {{}, source, Term()};
  ask_snapshot(at_least);
}

void SnapshotFetch::ask_snapshot(LogIndex index) {
  WEIR_ASSERT(active());
  client_.ask(fetched_.source, AskSnapshot{index, encoded_.size()},
              [this](TransferReply& transfer_reply) {
                const auto* part = std::get_if<SnapshotPart>(&transfer_reply.body);
                if (part == nullptr || part->bytes.empty()) return abandon();
                encoded_.append(part->bytes.view());
                if (encoded_.size() < part->total) return ask_snapshot(part->index);
                std::optional<storage::Snapshot> snapshot =
                    decode<storage::Snapshot>(Bytes(std::exchange(encoded_, {})));
                if (!snapshot) return abandon();
                fetched_.snapshot = std::move(*snapshot);
                fetched_.source_term = part->term;
                const storage::Manifest& files = fetched_.snapshot.files;
                file_ = files_.contradicts(files) ? files.end() : files.begin();
                next_file();
              });
}

void SnapshotFetch::next_file() {
  WEIR_ASSERT(active());
  for (; file_ != fetched_.snapshot.files.end(); ++file_) {
    if (files_.gone(file_->first)) return abandon_overtaken();
    // A longer copy is left from a later snapshot. No checksum has vouched for that copy, so the
    // file is fetched again.
    if (files_.held(file_->first).size > file_->second.size) files_.distrust(file_->first);
    const storage::FilePrefix have = files_.held(file_->first);
    if (have.size > file_->second.size) return abandon_overtaken();
    if (have.size < file_->second.size) {
      context_.tracer.probe(Probe::image_extends_local_files, have.size > 0);
      return copy_file(have);
    }
    if (have != file_->second) {
      context_.tracer.probe(Probe::copy_failed_its_checksum);
      context_.tracer.notice(trace::Level::error,
                             fmt::format("the copy of '{}' from node {} fails its checksum",
                                         files_.name(file_->first), fetched_.source.node));
      files_.distrust(file_->first);
      context_.transport.send(fetched_.source.node,
                              {group_, fetched_.source.group, CorruptionReport{file_->first}});
      return abandon();
    }
  }
  finish(std::exchange(fetched_, {}));
}

void SnapshotFetch::copy_file(storage::FilePrefix have) {
  WEIR_ASSERT(file_ != fetched_.snapshot.files.end() && have.size < file_->second.size);
  if (context_.transport.disk_full(context_.self)) return abandon();
  client_.ask(fetched_.source, AskFile{file_->first, have.size, file_->second.size},
              [this, have](TransferReply& transfer_reply) {
                const auto* part = std::get_if<FilePart>(&transfer_reply.body);
                if (files_.gone(file_->first)) return abandon_overtaken();
                if (part == nullptr || part->bytes.empty()) return abandon();
                files_.copy_in(file_->first, have, part->bytes, lifetime_.guard([this] {
                  const storage::FilePrefix now = files_.held(file_->first);
                  now.size < file_->second.size ? copy_file(now) : next_file();
                }));
              });
}

void SnapshotFetch::abandon_overtaken() {
  context_.tracer.probe(Probe::image_overtaken);
  abandon();
}

void SnapshotFetch::abandon() {
  context_.tracer.probe(Probe::image_fetch_abandoned);
  encoded_ = std::string();
  fetched_ = {};
  finish(std::nullopt);
}

}  // namespace weir::partition
