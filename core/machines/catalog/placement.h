#pragma once

// Where replicas belong: in as many zones as there are, and then on the nodes that have the fewest.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/machines/catalog/catalog.h"

namespace weir::catalog {

inline constexpr std::size_t kMaxCatalogVoters = 5;

/// Chooses members, and counts each choice against the next.
class Placer {
 public:
  /// `usable` says whether a node could take a replica right now.
  Placer(const Catalog& catalog, std::function<bool(NodeId)> usable);

  /// The members of a new partition. Fewer than `replicas` if too few nodes can host it.
  std::vector<Member> place(const Destination& destination, std::size_t replicas);
  /// The members that a partition should move to, if it should and can. It leaves draining nodes,
  /// replaces lost disks and, while the catalog is rebalancing, takes one step towards evenness.
  std::optional<std::vector<Member>> improve(const Partition& partition,
                                             const Destination* destination);

 private:
  [[nodiscard]] std::vector<Member> candidates(const std::vector<Member>& members,
                                               const Destination* destination) const;
  [[nodiscard]] std::size_t zones(const std::vector<Member>& members) const;
  [[nodiscard]] std::size_t catalog_voters() const;
  void fill(std::vector<Member>& members, const Destination* destination, std::size_t size);
  void even_out(std::vector<Member>& members, const Destination* destination);
  void choose_leader(std::vector<Member>& members);
  void count(const std::vector<Member>& members, int change);

  const Catalog& catalog_;
  std::function<bool(NodeId)> usable_;
  std::map<NodeId, int> replicas_;
  std::map<NodeId, int> leaders_;
};

}  // namespace weir::catalog
