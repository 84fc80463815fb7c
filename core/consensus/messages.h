#pragma once

// Raft's messages, as nodes exchange them.

#include <variant>
#include <vector>

#include "core/storage/formats.h"

namespace weir::consensus {

struct RequestVote {
  LogPosition last;
  bool pre_vote = false;
  /// The leader has asked for this election, so voters need not wait for it to fall silent.
  bool invited = false;
  void serialize(auto& archive) { archive(last, pre_vote, invited); }
};

struct Vote {
  bool granted = false;
  bool pre_vote = false;
  void serialize(auto& archive) { archive(granted, pre_vote); }
};

/// How often a leader has gone back to repeat entries for one follower.
using Rewinds = Number<struct RewindsTag>;

struct AppendEntries {
  LogPosition previous;
  LogIndex commit;
  std::vector<storage::Entry> entries;
  /// The leader declares quiescence: its node's heartbeats stand in for the group's.
  bool quiescence = false;
  Rewinds rewinds{};
  void serialize(auto& archive) { archive(previous, commit, entries, quiescence, rewinds); }
};

struct Appended {
  /// The previous index that did not match, or zero.
  LogIndex rejected;
  LogIndex last;
  /// The follower takes no entries for now, so they would only fill the link.
  bool full = false;
  /// Those of the append that is rejected.
  Rewinds rewinds{};
  void serialize(auto& archive) { archive(rejected, last, full, rewinds); }
};

/// The leader's log starts here. A follower that lacks this position fetches a snapshot.
struct OfferSnapshot {
  LogPosition base;
  void serialize(auto& archive) { archive(base); }
};

/// Asks a follower whose log ends here to campaign at once.
struct TimeoutNow {
  LogPosition last;
  void serialize(auto& archive) { archive(last); }
};

struct Message {
  Term term;
  std::variant<RequestVote, Vote, AppendEntries, Appended, OfferSnapshot, TimeoutNow> body;
  void serialize(auto& archive) { archive(term, body); }
};

}  // namespace weir::consensus
