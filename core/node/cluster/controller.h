#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/node/cluster/planner.h"
#include "core/partition/replica.h"

namespace weir::node {

/// Drives the handoffs that the catalog records, and begins those that the planner asks for. It
/// exists while this node leads the group that owns the catalog.
///
/// It keeps nothing that it cannot learn again from the replicas' reports, and repeats each step
/// until they show it taken, so the next leader's controller simply carries on.
class Controller {
 public:
  Controller(const partition::Context& context, const Tuning& tuning, ClusterView cluster_view,
             partition::Replica& replica)
      : context_(context), tuning_(tuning), cluster_view_(cluster_view), replica_(replica) {}

  [[nodiscard]] GroupId group() const { return replica_.group(); }

  /// The catalog's replica has applied more.
  void on_applied();
  void on_progress(partition::Address from, const partition::Progress& progress);
  void tick();

 private:
  struct Report {
    partition::Progress progress;
    MonotonicTime received;
  };
  using Reports = std::map<NodeId, Report>;

  struct Job {
    catalog::Handoff handoff;
    /// The handoff moves the catalog's own partition.
    bool own = false;
    Reports source{};
    Reports target{};
    std::optional<MonotonicTime> freezing_since{};
    std::optional<catalog::Decision::Kind> decision{};
  };

  void judge(Job& job);
  void judge_move(Job& job);
  void steer_own(Job& job);
  void direct(const Job& job);
  void activate(const Job& job);
  void direct(const catalog::Placement& group, std::optional<partition::HandoffStep> step,
              NodeId campaigner);
  void submit(std::vector<catalog::ControllerCommand> commands);
  void submit_plan();
  [[nodiscard]] const catalog::Catalog& catalog() const;

  const partition::Context& context_;
  const Tuning& tuning_;
  ClusterView cluster_view_;
  partition::Replica& replica_;
  CatalogVersion version_;
  /// Caches `at_rest` for the catalog at `version_`.
  bool at_rest_ = false;
  std::map<HandoffId, Job> jobs_;
  std::map<GroupId, HandoffId> job_of_;
};

}  // namespace weir::node
