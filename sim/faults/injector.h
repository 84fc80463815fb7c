#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/run/stage.h"

namespace weir::sim {

/// One fault of the plan, from the moment it fires.
class ActiveFault {
 public:
  ActiveFault(Stage& where, const FaultPlan& what, Counts& counts)
      : stage(where),
        fault(what),
        rng(where.world.rng("fault", what.salt)),
        counts_(counts),
        began_(where.journal.instant()) {}

  /// Counts the fault. Called only once it is known to have changed something.
  void took_effect() { took_effect(fault.kind); }
  void took_effect(FaultKind kind);
  /// `undo` runs when the fault has lasted its time, or when all faults end.
  void at_end(Callback undo) { undo_.push_back(std::move(undo)); }
  /// Until it ends, a partition may be without a leader.
  void hinder_elections() {
    hinders_ = true;
    ++stage.failovers.hindrances;
  }
  void end();
  [[nodiscard]] bool ended() const { return ended_.has_value(); }
  /// Whether it did what its kind says. A `torn-write` may have cut the power, and torn nothing.
  [[nodiscard]] bool fulfilled() const { return fulfilled_; }

  /// `servers` and `programs`.
  [[nodiscard]] std::vector<Machine*> machines() const;
  /// The hosts of the victims: `client`, or else the machines.
  [[nodiscard]] std::vector<Host*> hosts() const;
  /// For a picture. Nothing if it has ended with no effect.
  [[nodiscard]] std::optional<reports::Incident> incident() const;

  Stage& stage;
  const FaultPlan& fault;
  Rng rng;
  std::vector<Server*> servers;
  std::vector<ProgramHost*> programs;
  /// Null unless the victim is a client.
  Application* client = nullptr;
  /// The step that it was aimed at, if any.
  Step cause;

 private:
  Counts& counts_;
  reports::Instant began_;
  std::vector<Callback> undo_;
  bool effective_ = false;
  bool fulfilled_ = false;
  bool hinders_ = false;
  std::optional<Duration> ended_;
};

/// Fires a plan's faults at their times, or at the steps that they are aimed at.
class Injector {
 public:
  Injector(Stage& stage, Counts& counts) : stage_(stage), counts_(counts) {}

  /// The faults' times count from now.
  void start();
  /// Ends the faults in force, and drops those that have not fired.
  void stop();
  /// Whether a fault that is not optional has yet to fire, or to end.
  [[nodiscard]] bool owes_faults() const;
  /// The numbers of the plan's faults that have had no effect, from 0.
  [[nodiscard]] std::vector<std::uint32_t> without_effect() const;
  /// Why that is so.
  [[nodiscard]] std::string excuse_of(const FaultPlan& fault) const;
  /// From now on each fault that is about to fire is left out with this chance.
  void drop_faults(std::uint32_t percent) { drop_percent_ = percent; }
  /// Whether the fault of this number is left out so. The final power cut comes after the plan's.
  [[nodiscard]] bool drops(std::size_t number) const {
    return stage_.world.rng("drop", number).percent(drop_percent_);
  }
  [[nodiscard]] const std::deque<ActiveFault>& active_faults() const { return active_faults_; }

 private:
  struct Ambush {
    const FaultPlan* fault;
    Duration from;
    std::uint32_t skip;
  };

  void note_other(const FaultPlan& fault, const Step& step);
  void observe(const Step& step);
  void fire(const FaultPlan& fault, const Step& cause);
  /// False if the fault has no victim yet.
  bool choose_victims(ActiveFault& active);
  void choose_programs(ActiveFault& active);
  NodeId some_leader(Rng& rng, bool of_catalog);
  [[nodiscard]] const ActiveFault* fired(const FaultPlan& fault) const;

  Stage& stage_;
  Counts& counts_;
  std::vector<Ambush> ambushes_;
  std::deque<ActiveFault> active_faults_;
  std::uint32_t drop_percent_ = 0;
  /// Those that were due and found nothing to hit, and those that a fork has left out.
  std::set<const FaultPlan*> waiting_;
  std::set<const FaultPlan*> dropped_;
  /// For each that must take effect, a few steps of its kind that had another subject or key.
  std::map<const FaultPlan*, std::set<std::string>> other_steps_;
};

}  // namespace weir::sim
