#pragma once

#include <functional>
#include <vector>

#include "core/storage/file_set.h"
#include "core/storage/sideloader.h"
#include "core/storage/wal.h"

namespace weir::storage {

/// One replica's durable state: its checkpoint, its records in the shared log since, and its files.
class ReplicaStore {
 public:
  class Owner : public Interface {
   public:
    /// The replica as it is now, with every change that it has stored.
    [[nodiscard]] virtual Checkpoint capture() = 0;
    /// Every change up to this ticket is durable.
    virtual void on_synced(Ticket ticket) = 0;
  };

  ReplicaStore(Volume& volume, Wal& wal, const Checkpoint& recovered, Owner& owner);

  Ticket store(Change change);
  /// Runs `done` once a checkpoint that was captured after this call is durable.
  void checkpoint(Callback done);
  /// Captures a checkpoint, but writes it only after `release` or the next `checkpoint`.
  void hold_checkpoint(Callback done);
  void release();
  [[nodiscard]] bool holding() const { return holding_; }
  /// Whether the log or a dropped file needs a checkpoint, beyond any that is in progress. Up to
  /// `spared_drops` files may wait for a later one.
  [[nodiscard]] bool checkpoint_due(std::size_t spared_drops = 0) const;
  [[nodiscard]] bool checkpointing() const { return checkpointing_; }
  /// Deletes everything. The store must be destroyed next.
  void erase();

  [[nodiscard]] Sideloader& sideloader() { return sideloader_; }
  [[nodiscard]] FileSet& files() { return files_; }
  [[nodiscard]] const FileSet& files() const { return files_; }

 private:
  void begin_checkpoint();

  Volume& volume_;
  Wal& wal_;
  Owner& owner_;
  GroupId group_;
  Generation generation_;
  FileSet files_;
  Sideloader sideloader_;
  Ticket awaited_;
  bool checkpointing_ = false;
  bool holding_ = false;
  Callback held_write_;
  std::vector<Callback> next_checkpoint_;
  Lifetime lifetime_;
};

}  // namespace weir::storage
