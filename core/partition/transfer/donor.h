#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/consensus/log.h"
#include "core/partition/context.h"
#include "core/partition/transfer/backup_source.h"

namespace weir::partition {

/// Gives a replica's images, files and committed entries to those that are catching up, and to
/// backups.
class Donor {
 public:
  class Source : public Interface {
   public:
    [[nodiscard]] virtual const consensus::Log& log() const = 0;
    [[nodiscard]] virtual LogIndex applied() const = 0;
    [[nodiscard]] virtual Term term() const = 0;
    [[nodiscard]] virtual NodeId leader() const = 0;
    [[nodiscard]] virtual storage::Image image() const = 0;
    /// Whether its state may be given to another, which would then share any mistake in it.
    [[nodiscard]] virtual bool fit_to_copy() = 0;
  };

  Donor(const Context& context, GroupId group, Source& source, const storage::FileSet& files)
      : context_(context), group_(group), source_(source), files_(files) {}

  /// Called once, perhaps after the donor has been destroyed.
  using Recipient = std::function<void(Gift)>;

  void ask(Address asker, const Question& question);
  void give(const AskFile& ask, const Recipient& recipient);
  /// More has been applied, or time has passed.
  void answer_waiting();
  /// The entries after this index are about to be asked for.
  [[nodiscard]] std::optional<LogIndex> wanted_after() const;
  /// The files of the images that are being copied. They must stay, or a copy could be overtaken.
  [[nodiscard]] storage::Manifest pinned_files() const;
  [[nodiscard]] BackupSource& backups() { return backups_; }
  [[nodiscard]] Source& source() const { return source_; }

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
    /// Set while its question waits for entries.
    std::optional<Token> waiting;
  };

  void give(const AskImage& ask, const Recipient& recipient);
  void give(Address asker, Token token, const AskEntries& ask);
  void give_entries(Address asker, Token token, LogIndex first);
  void answer(Address asker, Donation donation);

  const Context& context_;
  GroupId group_;
  Source& source_;
  const storage::FileSet& files_;
  std::optional<Pinned> pinned_;
  std::map<Address, Puller> pullers_;
  BackupSource backups_{context_, *this};
  Lifetime lifetime_;
};

}  // namespace weir::partition
