#pragma once

// A key-value store on Raft, written as a user of the simulator would, with bugs to switch on.

#include <weir/process.h>

#include <cstdint>
#include <functional>
#include <string>

namespace raft {

enum class Bug : std::uint8_t {
  none,
  /// A follower cuts its log after the entries of any append.
  late_append,
  /// A leader commits an earlier term's entry by counting its replicas.
  old_term_commit,
  /// A follower forgets its vote when it hears from the leader.
  cleared_vote,
  /// A follower installs a snapshot that it is already beyond.
  late_snapshot,
  /// A leader that has led before reads before it has committed an entry of its own.
  returned_leader_reads,
  /// So does one that was once sent a snapshot.
  installed_leader_reads,
  /// An instance that was once sent a snapshot confirms a write that has been replaced.
  installed_replaced_entry,
  /// A former leader counts a vote that it had asked for in an earlier term.
  former_leader_late_vote,
  /// A voter whose entries were once replaced compares only the logs' lengths.
  replaced_log_votes,
  /// So does one that has led twice.
  former_leader_votes,
  /// A voter that has only a snapshot that it was sent takes its log for empty.
  installed_log_votes,
  /// A follower that was once sent a snapshot commits entries that the leader has not matched.
  installed_eager_commit,
  /// A follower that replaces entries answers before it has saved them.
  unsynced_replacement,
  /// A restart soon after a compaction forgets the vote.
  compacted_vote,
};

/// Told what all instances must agree on: who leads a term, and what an index holds.
using Witness = std::function<void(const std::string& subject, const std::string& value)>;

/// Serves the lines `get KEY` and `put KEY VALUE`. An answer begins with '=', or is "refused" or
/// "unknown".
weir::ProcessFactory replica(Bug bug, const Witness& witness);

}  // namespace raft
