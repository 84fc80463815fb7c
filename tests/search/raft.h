#pragma once

// A key-value store on Raft, written as a user of the simulator would, with bugs to switch on.

#include <weir/process.h>

#include <cstdint>
#include <functional>
#include <string>

namespace raft {

enum class Bug : std::uint8_t {
  none,
  old_term_commit,    ///< A leader commits an earlier term's entry by counting its replicas.
  forgotten_vote,     ///< A restart forgets the vote, and keeps the term.
  late_vote,          ///< A candidate counts a vote that it had asked for in an earlier term.
  late_append,        ///< A follower cuts its log after the entries of any append.
  late_reply,         ///< A leader trusts the reply to an append of an earlier term.
  longer_log_wins,    ///< A voter compares the lengths of logs, and not their last terms.
  eager_commit,       ///< A follower commits entries that the leader has not matched.
  eager_snapshot,     ///< A follower that installs a snapshot drops the entries after it.
  early_read,         ///< A new leader reads before it has committed an entry of its own.
  unsynced_repeat,    ///< A follower confirms entries at once if it has them in memory.
  replaced_entry,     ///< A former leader answers with whatever was applied at the index.
  empty_log_votes,    ///< A voter whose log is all in its snapshot takes its last term for zero.
  unsaved_candidacy,  ///< A candidate asks for votes before it has saved its term.
  kept_progress,      ///< A leader keeps what it knew of its followers when it last led.
  late_snapshot,      ///< A follower installs a snapshot that it is already beyond.
  cleared_vote,       ///< A follower forgets its vote when it hears from the leader.
};

/// Told what all instances must agree on: who leads a term, and what an index holds.
using Witness = std::function<void(const std::string& subject, const std::string& value)>;

/// Serves the lines `get KEY` and `put KEY VALUE`. An answer begins with '=', or is "refused" or
/// "unknown".
weir::ProcessFactory replica(Bug bug, const Witness& witness);

}  // namespace raft
