#pragma once

// Keeps the loss of synced data within what the cluster promises to survive:
//
// - Every group keeps a majority of members that have not lost their memory, which a node does when
//   it is wiped or its log, a checkpoint, its catalog or its identity is damaged.
// - Every segment and index stays intact on a member that has all of it.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/run/cluster.h"

namespace weir::sim {

/// Bytes as a fault left them.
struct Scar {
  NodeId node;
  FileClass files = FileClass::segment;
  std::string file;
  std::uint64_t offset = 0;
  std::string bytes{};
  /// What they were before it, and before any scar beneath it.
  std::string replaced{};
  /// How its file of the log began, unless it is there itself. A cleared directory gets a file of
  /// the same name and another salt, whose unwritten end looks like a blank sector.
  std::string head{};
};

/// Whether a peer can supply such a file again, so that the node keeps its memory.
constexpr bool is_replaceable(FileClass files) { return files <= FileClass::index; }

class Damage {
 public:
  using Members = std::vector<NodeId>;

  explicit Damage(Cluster& cluster) : cluster_(cluster) {}

  bool admits_amnesia(NodeId node);
  /// For a segment or an index.
  bool admits_scar(NodeId node, const std::string& file);
  bool admits_group(const Members& members);
  /// Whether a new group would be safe wherever it was put.
  bool admits_any_group();
  /// Whether the controller may be given reason to put any group on any nodes. If so, it is assumed
  /// to have that from now on.
  /// `leaver` is the node that is to be drained or removed, if one is.
  bool admit_moves(std::optional<NodeId> leaver);

  void add_wipe(NodeId node) { amnesiacs_.insert(node); }
  void add(Scar scar);
  /// A group that an operator has asked for, which no node may know of yet.
  void expect_group(const Members& members) { expected_.insert(members); }
  void forget_group(const Members& members) { expected_.erase(expected_.find(members)); }

  /// A line for each damaged file that has been neither repaired nor cleared.
  [[nodiscard]] std::vector<std::string> unrepaired() const;

 private:
  struct Group {
    PartitionId partition;
    Members members;
    /// For the members that have a replica of it.
    std::map<NodeId, LogIndex> applied;
  };

  /// Brings `groups_`, `scars_` and `amnesiacs_` up to date.
  void survey();
  [[nodiscard]] bool rebuilt(NodeId node) const;
  /// Whether the promise would hold with the members as they stand.
  [[nodiscard]] bool survivable() const;
  [[nodiscard]] bool hosts_a_group(NodeId node) const;
  [[nodiscard]] bool keeps_majority(const Members& members) const;
  [[nodiscard]] bool has_intact_copy(const Scar& scar) const;
  [[nodiscard]] bool scarred(NodeId node, const std::string& file) const;
  [[nodiscard]] Drive& drive(NodeId node) const { return cluster_.server(node).host().drive(); }

  Cluster& cluster_;
  std::map<GroupId, Group> groups_;
  std::multiset<Members> expected_;
  std::set<NodeId> amnesiacs_;
  std::set<NodeId> leavers_;
  std::vector<Scar> scars_;
  bool moving_ = false;
};

}  // namespace weir::sim
