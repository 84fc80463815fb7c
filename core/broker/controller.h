#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/broker/config.h"
#include "core/machines/catalog/machine.h"
#include "core/partition/replica.h"

namespace weir::broker {

/// Drives the handoffs that the catalog records. It exists while this node leads the catalog.
///
/// It keeps nothing that it cannot learn again from the replicas' reports, and repeats each step
/// until they show it taken, so the next leader's controller simply carries on.
class Controller {
 public:
  Controller(const partition::Context& context, const Tuning& tuning, partition::Replica& catalog)
      : context_(context), tuning_(tuning), catalog_(catalog) {}

  /// The catalog's replica has applied more.
  void on_catalog(const catalog::Catalog& catalog);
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
    Reports source{};
    Reports target{};
    std::optional<MonotonicTime> freezing_since{};
    std::optional<catalog::Ruling::Kind> ruling{};
  };

  void judge(Job& job);
  void judge_move(Job& job);
  void direct(const Job& job);
  void direct(const catalog::Placement& group, std::optional<partition::HandoffStep> step,
              NodeId campaigner);
  void submit_rulings();

  const partition::Context& context_;
  const Tuning& tuning_;
  partition::Replica& catalog_;
  CatalogVersion version_;
  std::map<HandoffId, Job> jobs_;
  std::map<GroupId, HandoffId> job_of_;
};

}  // namespace weir::broker
