#include "core/routing/filter_index.h"

#include <algorithm>

namespace weir::routing {
namespace {

std::string_view level_at(std::string_view text, std::size_t from) {
  return text.substr(from, text.find('/', from) - from);
}

}  // namespace

const FilterIndex::Level* FilterIndex::Level::child(std::string_view name) const {
  const auto found = children.find(name);
  return found == children.end() ? nullptr : found->second.get();
}

void FilterIndex::add(std::string_view filter, Target target) {
  Level* level = &root_;
  for (std::size_t from = 0; from <= filter.size();) {
    const std::string_view name = level_at(filter, from);
    std::unique_ptr<Level>& child = level->children[std::string(name)];
    if (!child) child = std::make_unique<Level>();
    level = child.get();
    from += name.size() + 1;
  }
  level->targets.push_back(target);
}

std::vector<FilterIndex::Target> FilterIndex::match(std::string_view topic) const {
  std::vector<Target> found;
  collect(root_, topic, 0, found);
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

void FilterIndex::collect(const Level& level, std::string_view topic, std::size_t from,
                          std::vector<Target>& found) {
  const bool wildcards_match = from > 0 || !topic.starts_with('$');
  if (const Level* rest = level.child("#"); rest != nullptr && wildcards_match) {
    found.insert(found.end(), rest->targets.begin(), rest->targets.end());
  }
  if (from > topic.size()) {
    found.insert(found.end(), level.targets.begin(), level.targets.end());
    return;
  }
  const std::string_view name = level_at(topic, from);
  for (const Level* next : {level.child(name), wildcards_match ? level.child("+") : nullptr}) {
    if (next != nullptr) collect(*next, topic, from + name.size() + 1, found);
  }
}

}  // namespace weir::routing
