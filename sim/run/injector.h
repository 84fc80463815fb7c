#pragma once

#include <deque>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// One fault of the plan, from the moment it fires.
class Strike {
 public:
  Strike(Stage& where, const FaultPlan& what, Counts& counts)
      : stage(where),
        fault(what),
        rng(where.world.rng("fault", what.salt)),
        counts_(counts),
        began_(where.world.now()) {}

  /// Counts the fault. Called only once it is known to have changed something.
  void took_effect() { took_effect(fault.kind); }
  void took_effect(FaultKind kind);
  /// `undo` runs when the fault has lasted its time, or when all faults end.
  void at_end(Callback undo) { undo_.push_back(std::move(undo)); }
  void end();
  [[nodiscard]] bool ended() const { return ended_; }

  /// The hosts of the victims: the fault's client, or else `servers`.
  [[nodiscard]] std::vector<Host*> hosts() const;

  Stage& stage;
  const FaultPlan& fault;
  Rng rng;
  std::vector<Server*> servers;

 private:
  Counts& counts_;
  Duration began_;
  std::vector<Callback> undo_;
  bool effective_ = false;
  bool ended_ = false;
};

/// Fires a plan's faults at their times, or at the steps that they are aimed at.
class Injector {
 public:
  Injector(Stage& stage, Counts& counts) : stage_(stage), counts_(counts) {}

  /// The faults' times count from now.
  void start();
  /// Ends the faults in force, and drops those that have not fired.
  void stop();

 private:
  struct Ambush {
    const FaultPlan* fault;
    Duration from;
    std::uint32_t skip;
  };

  void observe(Aim step, NodeId node, PartitionId partition);
  void fire(const FaultPlan& fault, NodeId culprit);
  NodeId some_leader(Rng& rng);

  Stage& stage_;
  Counts& counts_;
  std::vector<Ambush> ambushes_;
  std::deque<Strike> strikes_;
};

}  // namespace weir::sim
