#pragma once

// The backup's side of a cut. core/partition/transfer/backup_source.h says why it is consistent.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/partition/transfer/backup_source.h"
#include "core/routing/cluster.h"

namespace weir::backup {

/// Where a partition is.
struct Place {
  /// The partition's name in error messages.
  std::string label;
  Route route;
  /// At least one.
  std::vector<NodeId> members;

  /// The members are asked in turn.
  [[nodiscard]] NodeId member(std::size_t turn) const { return members[turn % members.size()]; }
  /// If the response names one of the members as the leader, makes it that member's turn.
  bool follow_redirect(const wire::ResponseBody& response, std::size_t& turn) const;
};

using Places = std::map<PartitionId, Place>;

/// Has the leaders of all partitions pin snapshots of one moment, and keeps those pinned.
class Cut {
 public:
  /// `BackupOptions` describes `pause` and `at_cut`.
  Cut(Environment environment, routing::Cluster& cluster, Duration pause, Callback at_cut);

  /// Releases the cut before, and makes one try at a new one. It pauses no writes until each
  /// partition has shown a leader. An error is worth another try if it is `unavailable`.
  void take(const Places& places, Completion<void> done);
  void release(PartitionId partition);
  void release_all();

  [[nodiscard]] partition::CutId id() const { return id_; }
  /// After `take` has succeeded, where the snapshot is pinned.
  [[nodiscard]] Place leader_of(PartitionId partition) const;

 private:
  struct Leader {
    Place place;
    /// Which of the members is taken to lead.
    std::size_t turn = 0;
    /// That member has shown that it leads, and has not failed since.
    bool proven = false;
    /// That member may have paused its writes, or pinned a snapshot.
    bool engaged = false;
  };

  void pause_and_pin();
  /// Calls `next` if all succeed, and otherwise ends the try.
  void ask_all(const partition::BackupRequest& request, Callback next);
  void ask(Leader& leader, const partition::BackupRequest& request, std::size_t redirects,
           const Callback& answered);
  void note_failure(Leader& leader, const wire::ResponseBody& response);
  void end_try();
  void call(
      const Leader& leader, const partition::BackupRequest& request,
      routing::Link::Handler handler = [](const wire::ResponseBody&) {});
  void renew_pins();

  Environment environment_;
  routing::Cluster& cluster_;
  Duration pause_;
  Callback at_cut_;
  partition::CutId id_;
  std::map<PartitionId, Leader> leaders_;

  // The try in progress.
  Completion<void> done_;
  std::optional<Error> failure_;
  bool pause_ran_out_ = false;
  std::optional<MonotonicTime> paused_at_;

  Timer renewal_;
  Timer rest_;
  Lifetime lifetime_;
};

}  // namespace weir::backup
