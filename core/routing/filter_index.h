#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::routing {

/// A tree of filters by level, so that the cost of a match follows the topic's depth.
///
/// In a large tree nearly all of that cost is waiting for memory. So the nodes lie in one flat
/// table, each at the hash of its path: a match works out where its next levels are without reading
/// the ones before, and waits for them all at once. Hashes only say where to look. A node is known
/// by its parent and its name, so a collision costs time and never changes a result.
///
/// For one thread at a time, even when const. Its owner bounds the number of filters.
class FilterIndex {
 public:
  /// The caller's number for whatever a filter is bound to.
  using Target = std::size_t;

  /// `filter` has passed `check_filter`. A pair may be added more than once.
  void add(std::string_view filter, Target target);
  /// Undoes one `add`, and frees what is then unused. Does nothing if there was none.
  void remove(std::string_view filter, Target target);
  [[nodiscard]] bool empty() const { return slots_.empty(); }

  /// Sorted, and each once however many of its filters match. `topic` holds no wildcard.
  [[nodiscard]] std::vector<Target> match(std::string_view topic) const;
  /// The same, in place of what `found` held. Once warm, it allocates nothing.
  void match(std::string_view topic, std::vector<Target>& found) const;

 private:
  using Hash = std::uint32_t;
  /// Stays with a node as it moves about the table.
  using NodeId = std::uint32_t;
  static constexpr NodeId kNobody = 0;

  /// What a match usually needs, in half a cache line.
  struct alignas(32) Node {
    /// `kNobody` in a vacant slot.
    NodeId id = kNobody;
    NodeId parent = kNobody;
    std::uint32_t named_children : 27 = 0;
    bool has_plus : 1 = false;
    bool has_rest : 1 = false;
    bool has_target : 1 = false;
    bool has_more_targets : 1 = false;
    bool has_long_name : 1 = false;
    std::uint32_t target = 0;
    std::uint8_t name_size = 0;
    std::array<char, 15> name{};

    void count_child(std::string_view child, bool present);
    [[nodiscard]] bool unused() const;
  };

  /// The rest of a node, with the name and the targets that do not fit in it.
  struct Annex {
    Hash path = 0;
    std::string long_name;
    /// Sorted.
    std::vector<Target> more_targets;
  };

  struct Level {
    std::string_view name;
    Hash hash = 0;

    /// The hash of the path that this level adds to `parent`.
    [[nodiscard]] Hash under(Hash parent) const;
  };

  struct Reached {
    const Node* node;
    Hash path;
  };

  void split(std::string_view text) const;
  /// The slot of the child, or else the vacant one where it belongs.
  [[nodiscard]] std::size_t locate(NodeId parent, std::string_view name, Hash path) const;
  /// Starts to load the nodes that the levels from `depth` on would reach from `path`.
  void prefetch(Hash path, std::size_t depth) const;
  /// The same for all that the topic is likely to reach, before any node has been read.
  void prefetch_likely() const;
  void append_targets(const Node& node, std::vector<Target>& found) const;
  Node make_node(NodeId parent, std::string_view name, Hash path);
  void add_target(Node& node, Target target);
  void remove_target(Node& node, Target target);
  void vacate(std::size_t slot);
  /// Grows or shrinks the table to suit that many more nodes.
  void fit(std::size_t more);

  Node root_;
  /// Linear probing. The size is a power of two, or 0 when there is no filter.
  std::vector<Node> slots_;
  /// By id. Free ones are used again, and given back only with the last filter.
  std::vector<Annex> annexes_;
  std::vector<NodeId> free_ids_;
  /// How many + nodes there are at each depth.
  std::vector<std::uint32_t> pluses_;

  // Kept between calls only for their capacity.
  mutable std::vector<Level> levels_;
  mutable std::vector<Reached> reached_;
};

}  // namespace weir::routing
