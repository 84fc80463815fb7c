#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "core/base/trace.h"
#include "core/machines/catalog/catalog.h"
#include "core/partition/machine.h"

namespace weir::catalog {

/// The controller's decision on a handoff. It is ignored unless the handoff is in the right phase,
/// so commit and abort exclude each other whoever asks, and however late.
struct Decision {
  enum class Kind : std::uint8_t {
    commit,   ///< A quorum of the target has just what the frozen source has.
    abort,    ///< The copies differ, or the target's nodes have gone.
    restart,  ///< The source has been frozen for too long.
    end,      ///< The target is active, or the source has thawed.
  };

  HandoffId handoff;
  Kind kind = Kind::abort;
  void serialize(auto& archive) { archive(handoff, kind); }
};

/// Begins a handoff, unless the partition or the nodes have changed since it was planned.
struct Move {
  Route from;
  std::vector<Member> to;
  void serialize(auto& archive) { archive(from, to); }
};

/// Drops a node that has left.
struct Forget {
  NodeId node;
  void serialize(auto& archive) { archive(node); }
};

/// At this version no move would have made the load more even.
struct Balanced {
  CatalogVersion at;
  void serialize(auto& archive) { archive(at); }
};

/// The nodes that could take no replica just now, sorted. The leader logs this before each
/// administrator's command.
struct Absence {
  std::vector<NodeId> nodes;
  void serialize(auto& archive) { archive(nodes); }
};

/// A profile enrols its node, or the node's new disk, address, zone or programs. A catalog is the
/// copy that a salvage has found, and counts if it is newer.
using ControllerCommand =
    std::variant<Decision, Move, wire::NodeProfile, Forget, Balanced, Rekey, Absence, Catalog>;

/// Applies administrators' commands, and internal commands that are lists of `ControllerCommand`,
/// to the catalog.
class CatalogMachine final : public partition::Machine {
 public:
  CatalogMachine(Catalog catalog, trace::Tracer tracer);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }

  void on_current_version() override;
  [[nodiscard]] Result<void> admit(const Bytes& command,
                                   std::size_t max_message_bytes) const override;
  Result<std::string> apply(const Bytes& command, WallTime stamp) override;
  Result<void> apply_internal(const Bytes& encoded) override;
  [[nodiscard]] partition::Readiness readiness(const Bytes& /*query*/) const override {
    return partition::Readiness::current;
  }
  /// Whatever is asked, the answer is the catalog's version.
  void query(const Bytes& query, Completion<Bytes> done) override;
  [[nodiscard]] Bytes save() const override { return encode(catalog_); }
  [[nodiscard]] Digest digest() const override;

 private:
  struct Found {
    Partition* partition = nullptr;
    const Destination* destination = nullptr;
  };

  Result<void> begin(const wire::BeginHandoff& command);
  Result<void> abort(const wire::AbortHandoff& command);
  Result<Found> find(const wire::DestinationName& name, std::uint32_t index);
  // Each of these says whether it changed anything.
  bool follow(const Decision& decision);
  bool follow(const Move& move);
  bool follow(const wire::NodeProfile& profile);
  bool follow(const Forget& forget);
  bool follow(const Balanced& balanced);
  bool follow(const Absence& absence);
  bool follow(const Catalog& salvaged);
  bool follow(const Rekey& command) { return rekey(catalog_, command); }
  bool rule(Partition& partition, Decision::Kind kind);
  void begin_handoff(Partition& partition, std::vector<Member> members, HandoffId origin,
                     bool manual);
  [[nodiscard]] HandoffId next_handoff() const { return HandoffId(catalog_.version.value + 1); }
  void announce(const Partition& partition, trace::Decision decision) const;

  Catalog catalog_;
  trace::Tracer tracer_;
  /// The digest is worked out when it is asked for, once for each version.
  mutable CatalogVersion digested_;
  mutable Digest digest_;
};

/// The state of a machine of `kCatalogPartition`, which is always a `CatalogMachine`.
inline const Catalog& catalog_of(const partition::Machine& machine) {
  return static_cast<const CatalogMachine&>(machine).catalog();
}

}  // namespace weir::catalog
