#pragma once

// Where replicas belong: in as many zones as there are, and then on the nodes that have the fewest.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/machines/catalog/catalog.h"

namespace weir::catalog {

inline constexpr std::size_t kMaxCatalogVoters = 5;

/// What is wrong with the members of one group.
struct Casualties {
  /// Nodes that have been down for too long to wait for.
  std::vector<NodeId> gone{};
  /// Nodes that run, and cannot use their replica.
  std::vector<NodeId> lost{};

  [[nodiscard]] bool has(NodeId node) const {
    return std::ranges::count(gone, node) + std::ranges::count(lost, node) > 0;
  }
};

/// Whether it has fewer members than it should, though enough nodes could host it.
bool is_short(const Catalog& catalog, const Partition& partition, const Destination* destination);
std::size_t count_short(const Catalog& catalog);

/// Chooses members, and counts each choice against the next.
class Placer {
 public:
  /// `usable` says whether a node could take a replica right now.
  Placer(const Catalog& catalog, std::function<bool(NodeId)> usable);

  /// The members of a new partition, on usable nodes as far as there are any. Fewer than `replicas`
  /// if too few nodes can host it.
  std::vector<Member> place(const Destination& destination, std::size_t replicas);
  /// The members that a partition should move to, if it should and can. The move leaves draining
  /// nodes, replaces lost disks and casualties, adds members that are lacking and, while the
  /// catalog is rebalancing, takes one step towards evenness.
  std::optional<std::vector<Member>> improve(const Partition& partition,
                                             const Destination* destination,
                                             const Casualties& casualties = {});

 private:
  [[nodiscard]] std::vector<Member> candidates(const std::vector<Member>& members,
                                               const Destination* destination,
                                               bool usable = true) const;
  [[nodiscard]] std::size_t zones(const std::vector<Member>& members) const;
  void fill(std::vector<Member>& members, const Destination* destination, std::size_t size,
            bool usable = true);
  void replace_gone(std::vector<Member>& members, const Destination* destination,
                    const std::vector<NodeId>& gone);
  void even_out(std::vector<Member>& members, const Destination* destination);
  void choose_leader(std::vector<Member>& members);
  void count(const std::vector<Member>& members, int change);

  const Catalog& catalog_;
  std::function<bool(NodeId)> usable_;
  std::map<NodeId, int> replicas_;
  std::map<NodeId, int> leaders_;
};

}  // namespace weir::catalog
