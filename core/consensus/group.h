#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "core/base/caps.h"
#include "core/base/trace.h"
#include "core/consensus/log.h"
#include "core/consensus/messages.h"
#include "core/storage/wal.h"

struct raft;
struct raft_event;
struct raft_message;
struct raft_update;

namespace weir::consensus {

/// The heartbeats that another node sends to this one, for all their groups together.
struct Contact {
  /// When the two nodes last connected. Messages sent before then may have been lost.
  MonotonicTime since;
  MonotonicTime latest;
  /// The factor of this node's `Slowdown`.
  int slowdown = 1;
};

/// One member of a Raft group: the adapter around libraft, and its guards against the library's
/// defects. The members never change, and the log starts at a base that all of them share.
///
/// A group does no I/O and calls nothing but its host. After each call the host looks at what has
/// changed: `is_leader`, `hard_state`, `applicable` and `take_wanted_snapshot`.
class Group {
 public:
  /// No method may call back into the group.
  class Host : public Interface {
   public:
    /// The message may be lost.
    virtual void send(NodeId to, Message&& message) = 0;
    /// Changes become durable in order. The host reports that through `synced`.
    virtual storage::Ticket store(storage::Change change) = 0;
    /// Nothing if that member's node has not been heard.
    [[nodiscard]] virtual std::optional<Contact> contact(NodeId member) const = 0;
  };

  struct Settings {
    GroupId id;
    NodeId self;
    std::vector<NodeId> members;
    Duration tick{};
    Duration election_timeout{};
    std::size_t chunk_bytes = 1;
    std::uint32_t seed = 0;
    Caps caps{};
  };

  /// The leader has compacted entries that this member lacks, so the host must fetch a snapshot.
  struct WantedSnapshot {
    NodeId leader;
    LogIndex at_least;
  };

  /// `log` and `hard` are durable, and the term is at least that of the log's last entry.
  Group(Settings settings, Clock& clock, trace::Tracer tracer, Host& host, Log& log,
        storage::HardState hard);

  void receive(NodeId from, const Message& message);
  /// To be called every `Settings::tick`.
  void tick();
  void synced(storage::Ticket ticket);
  /// Appends to the log. Only while `accepts_entries`.
  void submit(std::vector<Bytes> payloads);
  /// A member has applied this position, so it is committed.
  void learn_commit(LogPosition applied);
  /// Forgets the log up to an index that has been applied.
  void compact(LogIndex index);
  /// Seeks election now, unless there is a leader or a real election already.
  void campaign();
  /// Takes no more entries until `to` has taken over, or an election timeout has passed.
  bool transfer_leadership(NodeId to);

  [[nodiscard]] bool is_leader() const;
  /// Whether it has asked for real votes, and has neither won nor lost.
  [[nodiscard]] bool awaits_votes() const;
  [[nodiscard]] bool accepts_entries() const;
  /// Whether this member leads, and the follower has the leader's log up to `index`.
  [[nodiscard]] bool replicated(NodeId follower, LogIndex index) const;
  /// The follower's match index. Zero unless this member leads.
  [[nodiscard]] LogIndex matched(NodeId follower) const;
  /// Zero if unknown.
  [[nodiscard]] NodeId leader() const;
  [[nodiscard]] storage::HardState hard_state() const { return hard_; }
  /// The log is committed, and durable here, up to this index.
  [[nodiscard]] LogIndex applicable() const { return std::min(commit_, stored_); }
  std::optional<WantedSnapshot> take_wanted_snapshot() {
    return std::exchange(wanted_, std::nullopt);
  }

 private:
  struct Closer {
    void operator()(raft* library) const;
  };
  struct PendingWrite {
    storage::Ticket ticket;
    LogIndex last;
    MonotonicTime began;
  };
  struct HeldMessage {
    storage::Ticket ticket;
    NodeId to;
    Message message;
  };
  struct Transfer {
    NodeId to;
    MonotonicTime deadline;
  };
  /// The entries that the event being stepped may add to the log.
  struct Offered {
    LogIndex first;
    std::span<const Entry> entries;
  };

  void start();
  /// Returns whether the library took entries.
  bool step(raft_event& event, Offered offered);
  /// Like `step`, with a heartbeat due to every follower.
  bool step_with_heartbeats(raft_event& event, Offered offered);
  void follow_slowdown();
  [[nodiscard]] Duration election_timeout() const { return slowdown_ * settings_.election_timeout; }
  void store_hard_state();
  void store_entries(const raft_update& update, Offered offered);
  void advance_transfer();
  void begin_again_with_pre_vote();
  /// Whether this member, after an election that it did not win, stands before an equal rival.
  bool goes_before(NodeId rival, Term term, const RequestVote& request);
  void resign_if_disk_stalled();
  [[nodiscard]] std::uint64_t library_time(MonotonicTime time) const;

  // Each returns whether the group is quiescent, so that the library can skip this tick.
  bool quiescent_as_leader();
  bool quiescent_as_follower();
  /// Whether a quorum is in contact, and every member in contact has the whole log.
  [[nodiscard]] bool followers_are_caught_up() const;
  void end_quiescence_for(NodeId candidate, Term term, const RequestVote& request);

  bool deliver(NodeId from, raft_message& message, Offered offered);
  void receive(NodeId from, Term term, const RequestVote& request);
  void receive(NodeId from, Term term, const Vote& vote);
  void receive(NodeId from, Term term, const AppendEntries& append);
  void receive(NodeId from, Term term, Appended result);
  void receive(NodeId from, Term term, const OfferSnapshot& offer);
  void receive(NodeId from, Term term, const TimeoutNow& request);
  void emit(const raft_message& message);
  [[nodiscard]] Appended answer_of(const raft_message& message) const;
  void emit_entries(const raft_message& message);
  void send(NodeId to, Message&& message);

  Settings settings_;
  Clock& clock_;
  trace::Tracer tracer_;
  Host& host_;
  Log& log_;
  MonotonicTime origin_;
  std::unique_ptr<raft, Closer> raft_;

  storage::HardState hard_;
  /// The pending write of `hard_`; empty once `hard_` is durable.
  std::optional<storage::Ticket> hard_write_;
  std::deque<HeldMessage> held_;
  std::deque<PendingWrite> writes_;
  LogIndex stored_;
  LogIndex commit_;
  /// The last index sent to each follower. Forgotten when the follower rejects an append.
  std::map<NodeId, LogIndex> sent_;
  std::map<NodeId, Rewinds> rewinds_;
  /// Those of the latest append that this member has received.
  Rewinds heard_rewinds_;
  /// The followers that have rejected entries, and accepted nothing since.
  std::set<NodeId> rejecting_;
  /// See `Appended::full`.
  std::set<NodeId> full_;
  std::optional<Transfer> transfer_;
  std::optional<WantedSnapshot> wanted_;
  bool muted_ = false;
  int slowdown_ = 1;
  /// The last term in which it went before a rival.
  Term contested_;
  /// When the library last had a tick.
  MonotonicTime ticked_;
  /// When this member last declared quiescence as the leader, and last heard of it as a follower.
  std::optional<MonotonicTime> quiescence_declared_;
  std::optional<MonotonicTime> quiescence_heard_;
};

}  // namespace weir::consensus
