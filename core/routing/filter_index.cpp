#include "core/routing/filter_index.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/base/frame.h"

namespace weir::routing {
namespace {

constexpr std::string_view kPlus = "+";
constexpr std::string_view kRest = "#";

/// Fewer nodes than this stay in the processor's cache, where fetching ahead is only more work.
constexpr std::size_t kCachedNodes = 4096;

}  // namespace

void FilterIndex::Node::count_child(std::string_view child, bool present) {
  if (child == kPlus) {
    has_plus = present;
  } else if (child == kRest) {
    has_rest = present;
  } else if (present) {
    ++named_children;
  } else {
    WEIR_ASSERT(named_children > 0);
    --named_children;
  }
}

bool FilterIndex::Node::unused() const {
  return !has_target && !has_more_targets && !has_plus && !has_rest && named_children == 0;
}

inline FilterIndex::Hash FilterIndex::Level::under(Hash parent) const {
  // A wildcard child is looked up only after its parent has been read, so it is placed in the next
  // slot and reaches the cache with the parent.
  if (name == kPlus || name == kRest) return parent + 1;
  const std::uint64_t both = (std::uint64_t{parent} << 32U) | hash;
  return static_cast<Hash>(((both ^ (both >> 29U)) * 0x9e3779b97f4a7c15U) >> 32U);
}

void FilterIndex::split(std::string_view text) const {
  levels_.clear();
  for (std::size_t from = 0; from <= text.size();) {
    const std::string_view name = text.substr(from, text.find('/', from) - from);
    levels_.push_back({name, static_cast<Hash>(hash(name))});
    from += name.size() + 1;
  }
}

inline std::size_t FilterIndex::locate(NodeId parent, std::string_view name, Hash path) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t slot = path & mask;; slot = (slot + 1) & mask) {
    const Node& node = slots_[slot];
    if (node.id == kNobody) return slot;
    if (node.parent != parent) continue;
    if (node.has_long_name ? name == annexes_[node.id].long_name
                           : name == std::string_view(node.name.data(), node.name_size)) {
      return slot;
    }
  }
}

// GCC takes a function that only prefetches for one without effect, and drops the calls to it.
[[gnu::always_inline]] inline void FilterIndex::prefetch(Hash path, std::size_t depth) const {
  if (annexes_.size() < kCachedNodes) return;
  const std::size_t mask = slots_.size() - 1;
  for (; depth < levels_.size(); ++depth) {
    path = levels_[depth].under(path);
    // The slots that follow hold the node if it was displaced, and its wildcards.
    for (std::size_t i = 0; i < 6; i += 2) __builtin_prefetch(&slots_[(path + i) & mask]);
  }
}

[[gnu::always_inline]] inline void FilterIndex::prefetch_likely() const {
  if (annexes_.size() < kCachedNodes) return;
  prefetch(0, 0);
  // Where + is common, waiting to learn whether this branch has one would be a second wait.
  Hash path = 0;
  for (std::size_t depth = 0; depth < std::min(levels_.size(), pluses_.size()); ++depth) {
    if (pluses_[depth] >= kCachedNodes) prefetch(Level{kPlus}.under(path), depth + 1);
    path = levels_[depth].under(path);
  }
}

inline void FilterIndex::append_targets(const Node& node, std::vector<Target>& found) const {
  if (node.has_target) found.push_back(node.target);
  if (!node.has_more_targets) return;
  const std::vector<Target>& more = annexes_[node.id].more_targets;
  found.insert(found.end(), more.begin(), more.end());
}

std::vector<FilterIndex::Target> FilterIndex::match(std::string_view topic) const {
  std::vector<Target> found;
  match(topic, found);
  return found;
}

void FilterIndex::match(std::string_view topic, std::vector<Target>& found) const {
  found.clear();
  if (empty()) return;
  split(topic);
  prefetch_likely();
  const auto child = [&](const Reached& parent, const Level& level) {
    const Hash path = level.under(parent.path);
    return Reached{&slots_[locate(parent.node->id, level.name, path)], path};
  };
  // Level by level rather than branch by branch, so that the branches wait for memory together.
  reached_.assign(1, {&root_, 0});
  for (std::size_t depth = 0, next = 0; next < reached_.size(); ++depth) {
    const bool wildcards_match = depth > 0 || !topic.starts_with('$');
    for (const std::size_t end = reached_.size(); next < end; ++next) {
      const Reached at = reached_[next];
      if (at.node->has_rest && wildcards_match) append_targets(*child(at, {kRest}).node, found);
      if (depth == levels_.size()) {
        append_targets(*at.node, found);
        continue;
      }
      if (at.node->has_plus && wildcards_match) {
        const Reached& plus = reached_.emplace_back(child(at, {kPlus}));
        if (plus.node->named_children > 0) prefetch(plus.path, depth + 1);
      }
      if (at.node->named_children == 0) continue;
      const Reached named = child(at, levels_[depth]);
      if (named.node->id != kNobody) reached_.push_back(named);
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
}

void FilterIndex::add(std::string_view filter, Target target) {
  if (empty()) {
    annexes_.resize(1);  // No node has the first id.
    root_ = make_node(kNobody, "", 0);
  }
  split(filter);
  fit(levels_.size());
  pluses_.resize(std::max(pluses_.size(), levels_.size()));
  Node* node = &root_;
  Hash path = 0;
  for (std::size_t depth = 0; depth < levels_.size(); ++depth) {
    const std::string_view name = levels_[depth].name;
    path = levels_[depth].under(path);
    Node& child = slots_[locate(node->id, name, path)];
    if (child.id == kNobody) {
      child = make_node(node->id, name, path);
      node->count_child(name, true);
      if (name == kPlus) ++pluses_[depth];
    }
    node = &child;
  }
  add_target(*node, target);
}

void FilterIndex::remove(std::string_view filter, Target target) {
  if (empty()) return;
  split(filter);
  // Vacating a slot moves other nodes, so each is looked up afresh from what does not change.
  std::vector<std::pair<NodeId, Hash>> trail{{root_.id, 0}};
  const auto slot_at = [&](std::size_t depth) {
    const auto [parent, path] = trail[depth];
    return locate(parent, levels_[depth].name, levels_[depth].under(path));
  };
  for (std::size_t depth = 0; depth < levels_.size(); ++depth) {
    const NodeId id = slots_[slot_at(depth)].id;
    if (id == kNobody) return;
    trail.emplace_back(id, annexes_[id].path);
  }
  remove_target(slots_[slot_at(levels_.size() - 1)], target);
  for (std::size_t depth = levels_.size(); depth-- > 0 && slots_[slot_at(depth)].unused();) {
    vacate(slot_at(depth));
    (depth == 0 ? root_ : slots_[slot_at(depth - 1)]).count_child(levels_[depth].name, false);
    if (levels_[depth].name == kPlus) --pluses_[depth];
  }
  if (root_.unused()) {
    *this = FilterIndex();
  } else {
    fit(0);
  }
}

FilterIndex::Node FilterIndex::make_node(NodeId parent, std::string_view name, Hash path) {
  if (free_ids_.empty()) {
    free_ids_.push_back(static_cast<NodeId>(annexes_.size()));
    annexes_.emplace_back();
  }
  Node node{.id = free_ids_.back(), .parent = parent};
  free_ids_.pop_back();
  annexes_[node.id].path = path;
  node.has_long_name = name.size() > node.name.size();
  if (node.has_long_name) {
    annexes_[node.id].long_name = name;
  } else {
    node.name_size = static_cast<std::uint8_t>(name.copy(node.name.data(), name.size()));
  }
  return node;
}

void FilterIndex::add_target(Node& node, Target target) {
  if (!node.has_target && target <= std::numeric_limits<std::uint32_t>::max()) {
    node.has_target = true;
    node.target = static_cast<std::uint32_t>(target);
    return;
  }
  std::vector<Target>& more = annexes_[node.id].more_targets;
  more.insert(std::ranges::upper_bound(more, target), target);
  node.has_more_targets = true;
}

void FilterIndex::remove_target(Node& node, Target target) {
  if (node.has_target && node.target == target) {
    node.has_target = false;
    return;
  }
  std::vector<Target>& more = annexes_[node.id].more_targets;
  const auto equal = std::ranges::equal_range(more, target);
  if (!equal.empty()) more.erase(equal.begin());
  if (more.size() < more.capacity() / 4) more.shrink_to_fit();
  node.has_more_targets = !more.empty();
}

void FilterIndex::vacate(std::size_t slot) {
  // A node goes only after its last target and its last child.
  WEIR_ASSERT(slots_[slot].id != kNobody && slots_[slot].unused());
  // Assigning alone would leave a long name's buffer behind.
  const Annex gone = std::exchange(annexes_[slots_[slot].id], Annex());
  free_ids_.push_back(slots_[slot].id);
  // A search ends at a vacant slot, so each node that was displaced past this one moves back.
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t next = (slot + 1) & mask; slots_[next].id != kNobody; next = (next + 1) & mask) {
    if (((next - annexes_[slots_[next].id].path) & mask) < ((next - slot) & mask)) continue;
    slots_[slot] = slots_[next];
    slot = next;
  }
  slots_[slot] = Node();
}

void FilterIndex::fit(std::size_t more) {
  // At most half full, so that a node is near its place. Shrinking waits until well below that, so
  // that a filter which comes and goes does not rebuild the table each time.
  const std::size_t nodes = annexes_.size() - free_ids_.size() + more;
  if (nodes * 2 <= slots_.size() && nodes * 16 > slots_.size()) return;
  const auto old = std::exchange(slots_, std::vector<Node>(std::bit_ceil(nodes * 2)));
  const std::size_t mask = slots_.size() - 1;
  for (const Node& node : old) {
    if (node.id == kNobody) continue;
    std::size_t slot = annexes_[node.id].path & mask;
    while (slots_[slot].id != kNobody) slot = (slot + 1) & mask;
    slots_[slot] = node;
  }
}

}  // namespace weir::routing
