#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "core/partition/transfer/client.h"

namespace weir::partition {

/// Catches up a member of a handoff's target group before the member may vote. The learner pulls
/// the source group's committed entries, under their own indexes and terms, and asks for a snapshot
/// where the source's log does not reach back. Members of the target group can stand in for a
/// source that has gone.
///
/// Any replica is a safe source, because it serves only entries that it has applied, and those are
/// committed. The learner casts no vote and counts towards no quorum until it durably holds
/// everything up to the freeze, so a crash while it learns loses nothing that a group relies on.
class Learner {
 public:
  class Follower : public Interface {
   public:
    [[nodiscard]] virtual LogIndex last_index() const = 0;
    /// The follower calls `resume` once it has stored and applied the entries.
    virtual void learn(std::vector<storage::Entry> entries) = 0;
    /// The follower calls `resume` once it has installed the snapshot, or `try_next_source` on
    /// failure.
    virtual void learn_snapshot(Address source, LogIndex at_least) = 0;
    virtual void on_close_changed() = 0;
  };

  Learner(const Context& context, GroupId group, Follower& follower)
      : context_(context), follower_(follower), client_(context, group) {}

  /// The members of the source group come first.
  void set_sources(std::vector<Address> sources);
  void resume();
  /// Gives up on the current source, and turns to the next one at the next tick.
  void try_next_source();
  void receive(const TransferReply& transfer_reply) { client_.receive(transfer_reply); }
  void tick();

  /// Whether the learner is caught up: its last pull took all that a leader had applied.
  [[nodiscard]] bool close() const { return close_; }

 private:
  void on_entries(Address source, EntriesPart& part);
  void set_close(bool close);
  /// Turns to the snapshot source at this address, if there is one and it can be reached.
  bool prefer(Address address);

  const Context& context_;
  Follower& follower_;
  TransferClient client_;
  std::vector<Address> sources_;
  std::size_t current_ = 0;
  bool idle_ = true;
  bool close_ = false;
  bool redirected_ = false;
  bool tried_own_disk_ = false;
};

}  // namespace weir::partition
