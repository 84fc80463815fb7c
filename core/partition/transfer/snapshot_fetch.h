#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/partition/transfer/client.h"

namespace weir::partition {

/// Copies a snapshot from another replica, chunk by chunk: first the state and the manifest, then
/// the bytes that each local file lacks. So a fetch that follows another, finished or not, is
/// short.
///
/// Extending local files is safe because files are append-only and hold the same bytes on every
/// replica. Each file must reach the manifest's checksum, and copied bytes count only once the
/// replica adopts that manifest. So a failed or interrupted fetch leaves the replica's state as it
/// was.
class SnapshotFetch {
 public:
  struct Fetched {
    storage::Snapshot snapshot;
    Address source;
    Term source_term;
  };
  /// Nothing if the fetch failed. No file is copied for a snapshot that the files contradict.
  using Done = std::function<void(std::optional<Fetched>)>;

  SnapshotFetch(const Context& context, GroupId group, storage::FileSet& files)
      : context_(context), group_(group), files_(files), client_(context, group) {}

  SnapshotFetch(const SnapshotFetch&) = delete;
  SnapshotFetch& operator=(const SnapshotFetch&) = delete;
  ~SnapshotFetch() { context_.usage.snapshot_fetches -= active() ? 1 : 0; }

  /// A node fetches only a few snapshots at a time.
  [[nodiscard]] bool has_room() const;
  /// Only while not `active`.
  void begin(Address source, LogIndex at_least, Done done);
  void receive(const TransferReply& transfer_reply) { client_.receive(transfer_reply); }
  void tick() { client_.tick(); }
  [[nodiscard]] bool active() const { return static_cast<bool>(done_); }

 private:
  void ask_snapshot(LogIndex index);
  void next_file();
  void copy_file(storage::FilePrefix have);
  void abandon();
  /// The replica's own log has gone past the snapshot.
  void abandon_overtaken();
  void finish(std::optional<Fetched> fetched);

  const Context& context_;
  GroupId group_;
  storage::FileSet& files_;
  TransferClient client_;
  Done done_;
  std::string encoded_;
  Fetched fetched_;
  storage::Manifest::const_iterator file_;
  Lifetime lifetime_;
};

}  // namespace weir::partition
