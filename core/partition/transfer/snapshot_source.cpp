#include "core/partition/transfer/snapshot_source.h"

#include <algorithm>
#include <utility>

#include "core/base/assert.h"

namespace weir::partition {

void SnapshotSource::ask(Address client, const Question& question) {
  const Recipient peer = lifetime_.guard([this, client, token = question.token](TransferPart part) {
    answer(client, {token, std::move(part)});
  });
  std::visit(Overloaded{[&](const AskEntries& ask) { give(client, question.token, ask); },
                        [&](const auto& ask) { give(ask, peer); }},
             question.body);
}

void SnapshotSource::answer(Address client, TransferReply transfer_reply) {
  context_.transport.send(client.node, {group_, client.group, std::move(transfer_reply)});
}

void SnapshotSource::give(const AskSnapshot& ask, const Recipient& recipient) {
  // The scrubber does not repair a dropped file, so a new copy never starts from a snapshot with
  // one.
  const auto recent = [&] {
    return pinned_->index >= std::max(ask.index, host_.log().base().index) &&
           std::ranges::none_of(pinned_->files,
                                [this](const auto& file) { return files_.gone(file.first); });
  };
  const bool pinned_fits = pinned_ && (ask.offset == 0 ? recent() : pinned_->index == ask.index);
  if (!pinned_fits) {
    if (ask.offset != 0 || host_.applied() < ask.index) return recipient(Absent{});
    storage::Snapshot snapshot = host_.snapshot();
    pinned_ = Pinned{host_.applied(), encode(snapshot), std::move(snapshot.files), {}};
  }
  // Every chunk of one copy comes from the same snapshot.
  WEIR_ASSERT(pinned_ &&
              (ask.offset == 0 ? pinned_->index >= ask.index : pinned_->index == ask.index));
  pinned_->used = context_.now();
  const Bytes& encoded = pinned_->encoded;
  recipient(
      SnapshotPart{pinned_->index, host_.term(), encoded.size(),
                   encoded.slice(std::min(ask.offset, encoded.size()), context_.chunk_bytes)});
}

void SnapshotSource::give(const AskFile& ask, const Recipient& recipient) {
  if (ask.offset >= ask.end || ask.end > files_.readable(ask.file)) return recipient(Absent{});
  if (pinned_ && pinned_->files.contains(ask.file)) pinned_->used = context_.now();
  context_.volume.read(
      files_.name(ask.file), ask.offset, std::min(ask.end - ask.offset, context_.chunk_bytes),
      [recipient, suspects = files_.suspects(), file = ask.file](Result<Bytes> bytes) {
        if (!bytes || bytes->empty()) suspects->insert(file);
        bytes ? recipient(FilePart{std::move(*bytes)}) : recipient(Absent{});
      });
}

void SnapshotSource::give(Address client, Token token, const AskEntries& ask) {
  const bool wait = ask.wait && ask.first > host_.applied() && host_.leader() == context_.self;
  pullers_[client] = {ask.first, context_.now(), wait ? std::optional(token) : std::nullopt};
  if (!wait) send_entries(client, token, ask.first);
}

void SnapshotSource::send_entries(Address client, Token token, LogIndex first) {
  const consensus::Log& log = host_.log();
  EntriesPart part{log.base().index, host_.applied(), host_.leader(), {}};
  // A learner is sent only applied entries, which are committed.
  WEIR_ASSERT(part.base <= part.applied && part.applied <= log.last());
  // A learner syncs once for each pull, so a pull must hold more than the source commits meanwhile.
  constexpr std::size_t kChunksInAPull = 16;
  if (first > part.base) {
    part.entries = log.slice(first, part.applied, kChunksInAPull * context_.chunk_bytes);
  }
  answer(client, {token, std::move(part)});
}

void SnapshotSource::answer_waiting() {
  backups_.expire();
  if (!pinned_ && pullers_.empty()) return;
  const MonotonicTime now = context_.now();
  for (auto& [client, puller] : pullers_) {
    if (puller.waiting && (puller.first <= host_.applied() || host_.leader() != context_.self ||
                           now - puller.asked > context_.link_timeout / 4)) {
      send_entries(client, *std::exchange(puller.waiting, std::nullopt), puller.first);
    }
  }
  std::erase_if(pullers_,
                [&](const auto& each) { return now - each.second.asked > context_.link_timeout; });
  if (pinned_ && now - pinned_->used > context_.link_timeout) pinned_.reset();
}

storage::Manifest SnapshotSource::pinned_files() const {
  storage::Manifest files = pinned_ ? pinned_->files : storage::Manifest();
  backups_.add_pinned_files(files);
  return files;
}

std::optional<LogIndex> SnapshotSource::wanted_after() const {
  std::optional<LogIndex> oldest;
  const auto want = [&](LogIndex index) {
    if (index >= host_.log().base().index) oldest = std::min(oldest.value_or(index), index);
  };
  if (pinned_) want(pinned_->index);
  for (const auto& [client, puller] : pullers_) want(puller.first - 1);
  return oldest;
}

}  // namespace weir::partition
