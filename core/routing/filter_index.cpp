#include "core/routing/filter_index.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/base/frame.h"

namespace weir::routing {
namespace {

constexpr std::string_view kPlus = "+";
constexpr std::string_view kRest = "#";

/// A smaller table stays in the processor's cache, where fetching ahead is only more work.
constexpr std::size_t kPrefetchFromSlots = std::size_t{1} << 14U;

}  // namespace

void FilterIndex::Node::add(Target added) {
  if (!has_target) {
    has_target = true;
    target = added;
    return;
  }
  if (!more_targets) more_targets = std::make_unique<std::vector<Target>>();
  more_targets->insert(std::ranges::upper_bound(*more_targets, added), added);
}

void FilterIndex::Node::remove(Target removed) {
  if (!more_targets) {
    if (target == removed) has_target = false;
    return;
  }
  if (target == removed) {
    target = more_targets->back();
    more_targets->pop_back();
  } else if (const auto equal = std::ranges::equal_range(*more_targets, removed); !equal.empty()) {
    more_targets->erase(equal.begin());
  }
  if (more_targets->empty()) more_targets.reset();
}

inline void FilterIndex::Node::append_targets(std::vector<Target>& found) const {
  if (has_target) found.push_back(target);
  if (more_targets) found.insert(found.end(), more_targets->begin(), more_targets->end());
}

void FilterIndex::Node::count_child(std::string_view child, bool present) {
  if (child == kPlus) {
    has_plus = present;
  } else if (child == kRest) {
    has_rest = present;
  } else if (present) {
    ++named_children;
  } else {
    --named_children;
  }
}

bool FilterIndex::Node::unused() const {
  return !has_target && !has_plus && !has_rest && named_children == 0;
}

inline FilterIndex::Hash FilterIndex::Level::under(Hash parent) const {
  // Only the parent can say that it has a wildcard, so that lies beside it and arrives with it.
  if (name == kPlus || name == kRest) return parent + 1;
  const std::uint64_t both = (std::uint64_t{parent} << 32U) | hash;
  return static_cast<Hash>(((both ^ (both >> 29U)) * 0x9e3779b97f4a7c15U) >> 32U);
}

inline std::size_t FilterIndex::locate(const Node& parent, const Level& level) const {
  const Hash path = level.under(parent.path);
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t slot = path & mask;; slot = (slot + 1) & mask) {
    const Node& node = slots_[slot];
    if (node.id == kNobody) return slot;
    if (node.path == path && node.parent == parent.id && node.name == level.name) return slot;
  }
}

// GCC takes a function that only prefetches for one without effect, and drops the calls to it.
[[gnu::always_inline]] inline void FilterIndex::prefetch(Hash path, std::size_t depth) const {
  if (slots_.size() < kPrefetchFromSlots) return;
  const std::size_t mask = slots_.size() - 1;
  for (; depth < levels_.size(); ++depth) {
    path = levels_[depth].under(path);
    // The slots that follow hold the node if it was displaced, and its wildcards.
    for (std::size_t i = 0; i < 3; ++i) __builtin_prefetch(&slots_[(path + i) & mask]);
  }
}

void FilterIndex::add(std::string_view filter, Target target) {
  if (empty()) root_.id = new_id();
  split(filter);
  fit(last_id_ - free_ids_.size() + levels_.size());
  Node* node = &root_;
  for (const Level& level : levels_) {
    Node& child = slots_[locate(*node, level)];
    if (child.id == kNobody) {
      child = {.id = new_id(),
               .parent = node->id,
               .path = level.under(node->path),
               .name = std::string(level.name)};
      node->count_child(level.name, true);
    }
    node = &child;
  }
  node->add(target);
}

void FilterIndex::remove(std::string_view filter, Target target) {
  if (empty()) return;
  split(filter);
  std::vector<Node*> path{&root_};
  for (const Level& level : levels_) {
    path.push_back(&slots_[locate(*path.back(), level)]);
    if (path.back()->id == kNobody) return;
  }
  path.back()->remove(target);

  // Vacating a slot moves other nodes, so first unlink them all, and then find each again.
  std::vector<std::pair<Hash, NodeId>> unlinked;
  for (std::size_t depth = levels_.size(); depth > 0 && path[depth]->unused(); --depth) {
    path[depth - 1]->count_child(path[depth]->name, false);
    unlinked.emplace_back(path[depth]->path, path[depth]->id);
  }
  if (root_.unused()) {
    *this = FilterIndex();
    return;
  }
  const std::size_t mask = slots_.size() - 1;
  for (const auto& [home, id] : unlinked) {
    std::size_t slot = home & mask;
    while (slots_[slot].id != id) slot = (slot + 1) & mask;
    vacate(slot);
  }
  fit(last_id_ - free_ids_.size());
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
  prefetch(root_.path, 0);
  // Level by level rather than branch by branch, so that the branches wait for memory together.
  reached_.assign(1, &root_);
  for (std::size_t depth = 0, next = 0; next < reached_.size(); ++depth) {
    const bool wildcards_match = depth > 0 || !topic.starts_with('$');
    for (const std::size_t end = reached_.size(); next < end; ++next) {
      const Node& node = *reached_[next];
      if (node.has_rest && wildcards_match) slots_[locate(node, {kRest})].append_targets(found);
      if (depth == levels_.size()) {
        node.append_targets(found);
        continue;
      }
      if (node.has_plus && wildcards_match) {
        prefetch(Level{kPlus}.under(node.path), depth + 1);
        reached_.push_back(&slots_[locate(node, {kPlus})]);
      }
      if (node.named_children == 0) continue;
      const Node& child = slots_[locate(node, levels_[depth])];
      if (child.id != kNobody) reached_.push_back(&child);
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
}

void FilterIndex::split(std::string_view text) const {
  levels_.clear();
  for (std::size_t from = 0; from <= text.size();) {
    const std::string_view name = text.substr(from, text.find('/', from) - from);
    levels_.push_back({name, static_cast<Hash>(hash(name))});
    from += name.size() + 1;
  }
}

FilterIndex::NodeId FilterIndex::new_id() {
  if (free_ids_.empty()) return ++last_id_;
  const NodeId id = free_ids_.back();
  free_ids_.pop_back();
  return id;
}

void FilterIndex::vacate(std::size_t slot) {
  free_ids_.push_back(slots_[slot].id);
  // A search ends at a vacant slot, so each node that was displaced past this one moves back.
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t next = (slot + 1) & mask; slots_[next].id != kNobody; next = (next + 1) & mask) {
    if (((next - slots_[next].path) & mask) < ((next - slot) & mask)) continue;
    std::swap(slots_[slot], slots_[next]);
    slot = next;
  }
  // Assigning alone would leave a long name's buffer in the slot.
  const Node gone = std::exchange(slots_[slot], Node());
}

void FilterIndex::fit(std::size_t nodes) {
  // At most half full, since each further probe is another cache line. Shrinking waits until well
  // below that, so that a filter which comes and goes does not rebuild the table each time.
  if (nodes * 2 <= slots_.size() && nodes * 16 > slots_.size()) return;
  std::vector<Node> old = std::exchange(slots_, std::vector<Node>(std::bit_ceil(nodes * 2)));
  const std::size_t mask = slots_.size() - 1;
  for (Node& node : old) {
    if (node.id == kNobody) continue;
    std::size_t slot = node.path & mask;
    while (slots_[slot].id != kNobody) slot = (slot + 1) & mask;
    slots_[slot] = std::move(node);
  }
}

}  // namespace weir::routing
