#include "core/storage/replica_store.h"

#include <utility>

#include "core/base/assert.h"

// A replica's durable state is its checkpoint plus its later records in the shared log.
//
//   capture, generation + 1 -> sync the files -> replace the checkpoint file -> unpin the log
//
// Each record carries the generation in which it was stored, and a capture starts a new generation.
// So a checkpoint covers exactly the records of earlier generations, while the replica goes on
// storing. The log keeps those records until the new checkpoint is durable, and the replacement is
// atomic: after a crash, either checkpoint finds its files and all the records that follow it.

namespace weir::storage {

ReplicaStore::ReplicaStore(Volume& volume, Wal& wal, const Checkpoint& recovered, Owner& owner)
    : volume_(volume),
      wal_(wal),
      owner_(owner),
      group_(recovered.group),
      generation_(recovered.generation),
      files_(volume, recovered.group, recovered.snapshot.files),
      sideloader_(files_, wal, generation_, [this](Change change) { store(std::move(change)); }) {
  files_.resume(recovered.last_blocks);
}

Ticket ReplicaStore::store(Change change) {
  const Ticket ticket = wal_.append({group_, generation_, std::move(change)});
  WEIR_ASSERT(ticket >= awaited_);
  if (std::exchange(awaited_, ticket) != ticket) {
    wal_.when_synced(lifetime_.guard([this, ticket] { owner_.on_synced(ticket); }));
  }
  return ticket;
}

bool ReplicaStore::checkpoint_due(std::size_t spared_drops) const {
  return !checkpointing_ && (wal_.holds_back(group_) || files_.unsealed_drops() > spared_drops);
}

void ReplicaStore::checkpoint(Callback done) {
  next_checkpoint_.push_back(std::move(done));
  checkpointing_ ? release() : begin_checkpoint();
}

void ReplicaStore::hold_checkpoint(Callback done) {
  WEIR_ASSERT(!checkpointing_);
  holding_ = true;
  checkpoint(std::move(done));
}

void ReplicaStore::release() {
  WEIR_ASSERT(!held_write_ || checkpointing_);
  holding_ = false;
  if (held_write_) files_.sync(std::exchange(held_write_, {}));
}

void ReplicaStore::begin_checkpoint() {
  // One checkpoint is written at a time, and only on request.
  WEIR_ASSERT(!checkpointing_ && !held_write_);
  WEIR_ASSERT(!next_checkpoint_.empty());
  checkpointing_ = true;
  Checkpoint captured = owner_.capture();
  captured.generation = ++generation_;
  captured.last_blocks = files_.last_blocks();
  files_.seal_drops();
  Callback durable = [this, waiting = std::exchange(next_checkpoint_, {})] {
    // A checkpoint becomes durable only after it was released for writing.
    WEIR_ASSERT(checkpointing_ && !holding_ && !held_write_);
    wal_.on_checkpoint(group_, generation_);
    files_.release_drops();
    checkpointing_ = false;
    if (!next_checkpoint_.empty()) begin_checkpoint();
    for (const Callback& done : waiting) done();
  };
  held_write_ = lifetime_.guard(
      [this, durable = std::move(durable), contents = seal(kCheckpointFormat, captured)]() mutable {
        volume_.replace(checkpoint_name(group_), contents, lifetime_.watch(), std::move(durable));
      });
  if (!holding_) release();
}

void ReplicaStore::erase() {
  wal_.release(group_);
  volume_.remove_replaced(checkpoint_name(group_));
  files_.remove_all();
}

}  // namespace weir::storage
