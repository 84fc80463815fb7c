#pragma once

// What replicas say to one another, and to the controller.

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "core/consensus/messages.h"
#include "core/partition/shell.h"

namespace weir::partition {

/// A replica, anywhere in the cluster.
struct Address {
  NodeId node;
  GroupId group;

  friend auto operator<=>(const Address&, const Address&) = default;
};

/// Part of the encoded `storage::Snapshot` at `index`. At offset zero, any later snapshot will do
/// too.
struct AskSnapshot {
  LogIndex index;
  std::uint64_t offset = 0;
  void serialize(auto& archive) { archive(index, offset); }
};

struct AskFile {
  storage::FileId file;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
  void serialize(auto& archive) { archive(file, offset, end); }
};

/// Committed entries. If there are none yet, and `wait` is set, a leader holds its answer a while.
struct AskEntries {
  LogIndex first;
  bool wait = false;
  void serialize(auto& archive) { archive(first, wait); }
};

/// Ties an answer to its question.
using Token = Number<struct TokenTag>;

struct Question {
  Token token;
  std::variant<AskSnapshot, AskFile, AskEntries> body;
  void serialize(auto& archive) { archive(token, body); }
};

/// The node has no such replica, or the replica has no such thing.
struct Absent {};

struct SnapshotPart {
  LogIndex index;
  /// The source's term, which is at least the term in which the snapshot's last entry was
  /// committed.
  Term term;
  std::uint64_t total = 0;
  Bytes bytes;
  void serialize(auto& archive) { archive(index, term, total, bytes); }
};

struct FilePart {
  Bytes bytes;
  void serialize(auto& archive) { archive(bytes); }
};

struct EntriesPart {
  /// The source's log starts after this index. A learner that needs earlier entries needs a
  /// snapshot.
  LogIndex base;
  LogIndex applied;
  NodeId leader;
  std::vector<storage::Entry> entries;
  void serialize(auto& archive) { archive(base, applied, leader, entries); }
};

using TransferPart = std::variant<Absent, SnapshotPart, FilePart, EntriesPart>;

struct TransferReply {
  Token token;
  TransferPart body;
  void serialize(auto& archive) { archive(token, body); }
};

using HandoffStep = std::variant<Freeze, Thaw, Activate>;

/// From the controller: report progress, now and whenever it changes, and take this step if it is
/// due. The controller repeats a directive until the reports show that the step has been taken.
struct Directive {
  std::optional<HandoffStep> step;
  /// The group has never had a leader, and this replica should not wait for a timeout.
  bool campaign = false;
  void serialize(auto& archive) { archive(step, campaign); }
};

/// What a replica has applied. All of it is committed, so any replica's word counts.
struct Progress {
  Route route;
  /// Zero unless frozen, as is the digest.
  HandoffId frozen_for;
  Digest digest;
  HandoffId ended;
  /// The replica durably holds all that its group starts with.
  bool voter = false;
  /// The replica is a voter, or has just caught up with the source's leader.
  bool close = false;
  /// A quorum of the group has had this replica's digest since the freeze.
  bool confirmed = false;

  friend bool operator==(const Progress&, const Progress&) = default;
  void serialize(auto& archive) {
    archive(route, frozen_for, digest, ended, voter, close, confirmed);
  }
};

/// A copy of this file from the receiver has failed its checksum.
struct CorruptionReport {
  storage::FileId file;
  void serialize(auto& archive) { archive(file); }
};

/// A leader asks for a follower's digest at `own.index`. `term` is the term of that entry.
struct DigestQuestion {
  Checksum own;
  Term term;
  /// The latest digest that a quorum has had. Its index is zero if there is none yet.
  Checksum confirmed;
  void serialize(auto& archive) { archive(own, term, confirmed); }
};

struct DigestAnswer {
  /// The digest at the requested entry, or at the nearest one. Empty to prompt for a question.
  std::optional<Checksum> own;
  /// The entry at which the follower installed a peer's snapshot, while unconfirmed. Otherwise
  /// zero.
  LogIndex copied;
  void serialize(auto& archive) { archive(own, copied); }
};

/// This entry from the receiver has failed its checksum.
struct AlteredEntry {
  LogIndex index;
  void serialize(auto& archive) { archive(index); }
};

/// See `LeadProof`.
using LeadRound = Number<struct LeadRoundTag>;

struct LeadQuestion {
  Term term;
  LeadRound round;
  void serialize(auto& archive) { archive(term, round); }
};

/// The follower knew no later term when the question came.
struct LeadAnswer {
  Term term;
  LeadRound round;
  void serialize(auto& archive) { archive(term, round); }
};

struct Envelope {
  GroupId from;
  GroupId to;
  std::variant<consensus::Message, Question, TransferReply, Directive, Progress, CorruptionReport,
               DigestQuestion, DigestAnswer, AlteredEntry, LeadQuestion, LeadAnswer>
      body;
  void serialize(auto& archive) { archive(from, to, body); }
};

}  // namespace weir::partition
