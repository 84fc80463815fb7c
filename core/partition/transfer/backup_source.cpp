#include "core/partition/transfer/backup_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/base/assert.h"
#include "core/partition/transfer/snapshot_source.h"

namespace weir::partition {

void BackupSource::serve(const Bytes& question, const Prover& prove, const Reply& reply) {
  const std::optional<BackupRequest> request = decode<BackupRequest>(question);
  if (!request) return reply(Error{ErrorCode::protocol, "the backup's request cannot be decoded"});
  const auto give = [reply](const TransferPart& part) { reply(wire::Answer{encode(part), {}}); };
  std::visit(Overloaded{[&](const ProveLead&) { prove(reply); },
                        [&](const PauseWrites& step) { reply(pause(step)); },
                        [&](const PinSnapshot& step) {
                          prove([this, step, reply](wire::ResponseBody proof) {
                            const bool proven = std::holds_alternative<wire::Answer>(proof);
                            reply(proven ? pin(step) : std::move(proof));
                          });
                        },
                        [&](const ReadSnapshot& step) { give(read(step)); },
                        [&](const RenewPin& step) {
                          find(step.cut);
                          reply(wire::Answer{});
                        },
                        [&](const DropCut& step) {
                          if (find(step.cut) != nullptr) cuts_.erase(step.cut.backup);
                          reply(wire::Answer{});
                        },
                        [&](const AskFile& file) {
                          const Result<void> room =
                              context_.volume.admit_read(storage::Volume::ReadFor::backup);
                          room ? snapshot_source_.give(file, give) : reply(room.error());
                        }},
             *request);
}

wire::ResponseBody BackupSource::pause(const PauseWrites& request) {
  const SnapshotSource::Host& replica = snapshot_source_.host();
  if (replica.leader() != context_.self) return wire::NotLeader{replica.leader()};
  const Duration limit = std::clamp(request.limit, Duration(), kLongestBackupPause);
  return keep(request.cut, Pause{replica.term(), context_.now() + limit});
}

wire::ResponseBody BackupSource::pin(const PinSnapshot& request) {
  SnapshotSource::Host& replica = snapshot_source_.host();
  if (!replica.fit_to_copy()) return Error{ErrorCode::unavailable, "its replicas may differ"};
  const Cut* cut = find(request.cut);
  const Pause* paused = cut != nullptr ? std::get_if<Pause>(&cut->stage) : nullptr;
  // In another term, another leader may have taken writes in between.
  if (request.paused && (paused == nullptr || paused->term != replica.term())) {
    return Error{ErrorCode::expired, "its pause ended before all partitions had paused"};
  }
  storage::Snapshot snapshot = replica.snapshot();
  return keep(request.cut,
              PinnedSnapshot{replica.applied(), encode(snapshot), std::move(snapshot.files)});
}

TransferPart BackupSource::read(const ReadSnapshot& request) {
  const Cut* cut = find(request.cut);
  const PinnedSnapshot* pinned =
      cut != nullptr ? std::get_if<PinnedSnapshot>(&cut->stage) : nullptr;
  if (pinned == nullptr || request.offset >= pinned->encoded.size()) return Absent{};
  return SnapshotPart{pinned->index, snapshot_source_.host().term(), pinned->encoded.size(),
                      pinned->encoded.slice(request.offset, context_.chunk_bytes)};
}

wire::ResponseBody BackupSource::keep(CutId id, std::variant<Pause, PinnedSnapshot> stage) {
  const auto known = cuts_.find(id.backup);
  if (known == cuts_.end() && cuts_.size() >= context_.caps.backups_at_once) {
    context_.tracer.probe(Probe::backup_refused_for_others);
    return Error{ErrorCode::overloaded,
                 fmt::format("{} backups are copying the partition, its limit",
                             context_.caps.backups_at_once)};
  }
  if (known != cuts_.end() && known->second.attempt > id.attempt) {
    return Error{ErrorCode::unavailable, "the backup has begun again"};
  }
  cuts_.insert_or_assign(id.backup, Cut{id.attempt, context_.now(), std::move(stage)});
  WEIR_ASSERT(cuts_.size() <= context_.caps.backups_at_once);
  return wire::Answer{};
}

BackupSource::Cut* BackupSource::find(CutId id) {
  const auto found = cuts_.find(id.backup);
  if (found == cuts_.end() || found->second.attempt != id.attempt) return nullptr;
  found->second.used = context_.now();
  return &found->second;
}

bool BackupSource::admit_write() {
  for (const auto& [backup, cut] : cuts_) {
    const auto* paused = std::get_if<Pause>(&cut.stage);
    if (paused != nullptr && context_.now() < paused->until) return false;
  }
  // This write spoils the cuts whose pauses have run out.
  std::erase_if(cuts_,
                [](const auto& each) { return std::holds_alternative<Pause>(each.second.stage); });
  return true;
}

void BackupSource::expire() {
  std::erase_if(
      cuts_, [this](const auto& each) { return context_.now() - each.second.used > kPinLifetime; });
}

void BackupSource::add_pinned_files(storage::Manifest& files) const {
  for (const auto& [backup, cut] : cuts_) {
    if (const auto* pinned = std::get_if<PinnedSnapshot>(&cut.stage)) {
      files.insert(pinned->files.begin(), pinned->files.end());
    }
  }
}

}  // namespace weir::partition
