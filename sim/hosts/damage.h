#pragma once

// Keeps the loss of synced data within what the cluster promises to survive:
//
// - Every group keeps a majority of members that have not lost their memory, which a node does when
//   it is wiped or rolled back, its memory changes, or any other file than a segment or an index
//   is damaged. A segment counts as the log too, while the log needs bytes that were sideloaded.
// - Every segment stays intact on a member that has all of it.
//
// A table's file counts in both ways. It is repaired as a segment is, but peers may merge it away
// first, and then the replica is lost. A group of two can lose no replica, so there it counts as a
// segment alone.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/hosts/cluster.h"

namespace weir::sim {

/// A segment, an index or a table's file that a fault has changed.
struct Scar {
  NodeId node;
  std::string file;
  /// Its synced bytes as they were.
  std::string original{};
};

/// Whether a peer can always supply such a file again, so that the node keeps its memory.
constexpr bool is_replaceable(FileClass files) { return files <= FileClass::index; }

class Damage {
 public:
  using Members = std::vector<NodeId>;

  /// With `moving`, the controller may put any group on any nodes from the start.
  Damage(Cluster& cluster, bool moving);

  bool admits_amnesia(NodeId node);
  /// For a segment or an index, and for a table's file that is `of_a_pair`.
  bool admits_scar(NodeId node, const std::string& file);
  /// Whether the file's group has two members.
  bool of_a_pair(const std::string& file);
  /// Whether nothing of the node is damaged or lost.
  bool is_whole(NodeId node);
  bool admits_group(const Members& members);
  /// Whether a new group would be safe wherever it was put.
  bool admits_any_group();
  /// Whether the controller may be given reason to put any group on any nodes. If so, it is assumed
  /// to have that from now on.
  /// `leaver` is the node that is to be drained or removed, if one is.
  bool admit_moves(std::optional<NodeId> leaver);

  /// The node counts as lost until it is `cured`, and has been rebuilt.
  void add_amnesia(NodeId node, std::function<bool()> cured = [] { return true; });
  /// The same for damage that only its next start will find.
  void add_hidden_damage(NodeId node);
  /// The same for a scarred file of a table, until the file has been repaired or gone for
  /// `patience`. A replica that was stuck on the file has gone on by then, or given up.
  void add_table_damage(NodeId node, const std::string& file, Duration patience,
                        const World& world);
  /// To be called before the file is changed.
  void add_scar(NodeId node, const std::string& file, bool may_be_reported = true);
  /// A group that an operator has asked for, which no node may know of yet.
  void expect_group(const Members& members) { expected_.insert(members); }
  void forget_group(const Members& members) { expected_.erase(expected_.find(members)); }

  [[nodiscard]] bool scarred(NodeId node, const std::string& file) const;
  /// Whether the text names a damaged file of which no node that serves has an intact copy.
  [[nodiscard]] bool names_a_lost_file(std::string_view text) const;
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
  [[nodiscard]] std::string_view longest_sound_copy(const std::string& file) const;
  /// Whether the file is as it was, given these contents, or is needed no more.
  [[nodiscard]] bool healed(const Scar& scar, std::string_view contents) const;
  [[nodiscard]] Drive& drive(NodeId node) const { return cluster_.server(node).host().drive(); }

  Cluster& cluster_;
  std::map<GroupId, Group> groups_;
  std::multiset<Members> expected_;
  std::map<NodeId, std::vector<std::function<bool()>>> amnesiacs_;
  /// With each file's synced bytes before it was first hit.
  std::map<std::pair<NodeId, std::string>, std::string> ever_scarred_;
  std::set<NodeId> leavers_;
  std::vector<Scar> scars_;
  bool moving_ = false;
};

}  // namespace weir::sim
