#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sim/checks/evidence.h"
#include "sim/run/result.h"
#include "sim/world/world.h"

namespace weir::sim {

/// Takes each line of a run's trace as it happens.
using Printer = std::function<void(const std::string& line)>;

/// Everything that happens in a run passes through here, to be hashed, printed and kept as
/// evidence.
class Journal {
 public:
  /// `printer` may be empty.
  Journal(World& world, Printer printer) : world_(world), printer_(std::move(printer)) {}

  void record(NodeId node, const trace::Event& event);
  /// A step of the simulator itself, such as a fault or a restart.
  void note(std::string_view who, std::string_view what);
  /// The operation stays where it is for the rest of the run.
  Operation& invoke(std::string task, Call call);
  /// Its answer, if there is one, has been filled in.
  void complete(Operation& operation, std::optional<Error> error);

  /// Subscribers may have lost messages since `from`, and may until the cluster has got over it.
  void note_trouble(Duration from, Duration aftermath = {}) {
    evidence.troubles.push_back({from, world_.now() + aftermath + recovery_time});
  }

  Moment now() { return {world_.now(), ++moments_}; }
  [[nodiscard]] std::uint64_t hash() const { return mix(hash_, world_.scheduler().hash()); }

  Evidence evidence;
  ProbeCounts probes{};
  /// In which nodes and clients notice every dead connection, and make a new one.
  Duration recovery_time{};
  /// Told of each step that a fault can be aimed at, in the middle of the work of `node`, which is
  /// zero for a client's step. So is `partition` for a step that concerns no single one.
  std::function<void(Aim step, NodeId node, PartitionId partition)> on_step;

 private:
  void print(std::string_view who, std::string_view what) const;

  World& world_;
  Printer printer_;
  std::uint64_t hash_ = 0;
  std::uint64_t moments_ = 0;
};

}  // namespace weir::sim
