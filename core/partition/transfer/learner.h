#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "core/partition/transfer/client.h"

namespace weir::partition {

/// Fills a member of a handoff's target, before it may vote. It pulls the source's committed
/// entries, under their own indexes and terms, and asks for a snapshot where the log does not
/// reach. Its own group's members can stand in for a source that has gone.
class Learner {
 public:
  class Follower : public Interface {
   public:
    [[nodiscard]] virtual LogIndex last_index() const = 0;
    /// The pupil calls `resume` once it has stored and applied them.
    virtual void learn(std::vector<storage::Entry> entries) = 0;
    /// The pupil calls `resume` once it has installed the snapshot, or `stumble`.
    virtual void learn_snapshot(Address source, LogIndex at_least) = 0;
    virtual void on_close_changed() = 0;
  };

  Learner(const Context& context, GroupId group, Follower& follower)
      : context_(context), follower_(follower), client_(context, group) {}

  /// The source's members first.
  void set_sources(std::vector<Address> sources);
  void resume();
  /// Goes on from another snapshot source, at the next tick.
  void stumble();
  void receive(const TransferReply& transfer_reply) { client_.receive(transfer_reply); }
  void tick();

  /// Whether its last pull took all that a leader had.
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
