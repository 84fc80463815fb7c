#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/consensus/log.h"
#include "core/partition/context.h"
#include "core/partition/transfer/backup_source.h"

namespace weir::partition {

/// Serves a replica's snapshots, files and committed entries to replicas that are catching up, and
/// to backups.
class SnapshotSource {
 public:
  class Host : public Interface {
   public:
    [[nodiscard]] virtual const consensus::Log& log() const = 0;
    [[nodiscard]] virtual LogIndex applied() const = 0;
    [[nodiscard]] virtual Term term() const = 0;
    [[nodiscard]] virtual NodeId leader() const = 0;
    [[nodiscard]] virtual storage::Snapshot snapshot() const = 0;
    /// Whether the replica's state may be copied. The receiver would share any mistake in that
    /// state.
    [[nodiscard]] virtual bool fit_to_copy() = 0;
  };

  SnapshotSource(const Context& context, GroupId group, Host& host, const storage::FileSet& files)
      : context_(context), group_(group), host_(host), files_(files) {}

  /// Called once, perhaps after the snapshot source has been destroyed.
  using Recipient = std::function<void(TransferPart)>;

  void ask(Address client, const Question& question);
  void give(const AskFile& ask, const Recipient& recipient);
  /// Answers the pulls that wait for entries, and expires pins. Call it after applying, and each
  /// tick.
  void answer_waiting();
  /// The index after which a learner or a fetch will soon need entries, so compaction should keep
  /// them.
  [[nodiscard]] std::optional<LogIndex> wanted_after() const;
  /// The files of the snapshots being copied. They must stay on disk, or a copy might never finish.
  [[nodiscard]] storage::Manifest pinned_files() const;
  [[nodiscard]] BackupSource& backups() { return backups_; }
  [[nodiscard]] Host& host() const { return host_; }

 private:
  struct Pinned {
    LogIndex index;
    Bytes encoded;
    storage::Manifest files;
    MonotonicTime used;
  };
  struct Puller {
    LogIndex first;
    MonotonicTime asked;
    /// The token of the learner's pull, while that pull waits for new entries.
    std::optional<Token> waiting;
  };

  void give(const AskSnapshot& ask, const Recipient& recipient);
  void give(Address client, Token token, const AskEntries& ask);
  void send_entries(Address client, Token token, LogIndex first);
  void answer(Address client, TransferReply transfer_reply);

  const Context& context_;
  GroupId group_;
  Host& host_;
  const storage::FileSet& files_;
  std::optional<Pinned> pinned_;
  std::map<Address, Puller> pullers_;
  BackupSource backups_{context_, *this};
  Lifetime lifetime_;
};

}  // namespace weir::partition
