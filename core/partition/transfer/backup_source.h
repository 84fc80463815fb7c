#pragma once

// A replica's part in a backup.
//
// A backup is a consistent cut: all partitions as they were at one moment. It takes two steps.
//
//   1. Every partition's leader pauses: it takes no new write.
//   2. Once all have paused, each proves that it still leads, pins a snapshot, and resumes.
//
// Take any moment between the steps. A write committed before that moment is in the snapshots,
// since each snapshot follows a proof of leadership. A write that arrived later is in none, since
// every leader was paused. A pin keeps the snapshot's files on disk while the backup copies them.
//
// A pause ends by itself after a short time, so a backup that dies holds nobody up. The cut does
// not depend on that clock: a leader that has taken a write since its pause pins nothing.

#include <functional>
#include <map>
#include <optional>
#include <variant>

#include "core/partition/context.h"

namespace weir::partition {

using BackupId = Number<struct BackupIdTag>;

/// One attempt of one backup. A later attempt replaces an earlier one.
struct CutId {
  BackupId backup;
  std::uint64_t attempt = 0;
  void serialize(auto& archive) { archive(backup, attempt); }
};

inline constexpr Duration kLongestBackupPause = std::chrono::seconds(8);
/// A pinned snapshot is released when its backup has been silent for this long.
inline constexpr Duration kPinLifetime = std::chrono::seconds(10);

/// Succeeds at a leader that can commit.
struct ProveLead {};

struct PauseWrites {
  CutId cut;
  Duration limit{};
  void serialize(auto& archive) { archive(cut, limit); }
};

/// Pins a snapshot and ends the pause. Fails with `expired` if the pause has already ended.
struct PinSnapshot {
  CutId cut;
  /// False if no pause came first, and any current snapshot will do.
  bool paused = true;
  void serialize(auto& archive) { archive(cut, paused); }
};

struct ReadSnapshot {
  CutId cut;
  std::uint64_t offset = 0;
  void serialize(auto& archive) { archive(cut, offset); }
};

struct RenewPin {
  CutId cut;
  void serialize(auto& archive) { archive(cut); }
};

/// Ends the pause, or releases the pinned snapshot.
struct DropCut {
  CutId cut;
  void serialize(auto& archive) { archive(cut); }
};

/// The request inside a `wire::GetCopy`. The answers to `ReadSnapshot` and `AskFile` hold a
/// `TransferPart`; the other answers are empty.
using BackupRequest =
    std::variant<ProveLead, PauseWrites, PinSnapshot, ReadSnapshot, RenewPin, DropCut, AskFile>;

class SnapshotSource;

class BackupSource {
 public:
  /// Makes a query that only the partition's current leader answers, once it has applied all that
  /// was committed before.
  using Prover = std::function<void(Reply)>;

  BackupSource(const Context& context, SnapshotSource& snapshot_source)
      : context_(context), snapshot_source_(snapshot_source) {}

  void serve(const Bytes& question, const Prover& prove, const Reply& reply);
  /// The leader asks this before it takes any write, a client's or another partition's.
  [[nodiscard]] bool admit_write();
  /// Releases the pauses and pins of backups that have fallen silent.
  void expire();
  /// Adds the files of the pinned snapshots. They must stay on disk, though the machine drops them.
  void add_pinned_files(storage::Manifest& files) const;

 private:
  struct Pause {
    Term term;
    MonotonicTime until;
  };
  struct PinnedSnapshot {
    LogIndex index;
    Bytes encoded;
    storage::Manifest files;
  };
  struct Cut {
    std::uint64_t attempt = 0;
    MonotonicTime used;
    std::variant<Pause, PinnedSnapshot> stage;
  };

  wire::ResponseBody pause(const PauseWrites& request);
  wire::ResponseBody pin(const PinSnapshot& request);
  [[nodiscard]] TransferPart read(const ReadSnapshot& request);
  wire::ResponseBody keep(CutId id, std::variant<Pause, PinnedSnapshot> stage);
  /// Finds the cut and renews its lifetime. Null if there is none.
  Cut* find(CutId id);

  const Context& context_;
  SnapshotSource& snapshot_source_;
  std::map<BackupId, Cut> cuts_;
};

}  // namespace weir::partition
