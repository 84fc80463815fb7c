#include "core/machines/catalog/delta.h"

#include <algorithm>
#include <utility>

#include "core/base/archive.h"
#include "core/base/callbacks.h"

namespace weir::catalog {
namespace {

/// Encodes every field but the partitions. It goes by `serialize`, and so misses no new field.
std::string settings_of(const Destination& destination) {
  std::string bytes;
  Encoder encoder(bytes);
  const Overloaded put{[](const std::vector<Partition>&) {},
                       [&encoder](const auto& field) { encoder(field); }};
  auto archive = [&put](const auto&... fields) { (put(fields), ...); };
  const_cast<Destination&>(destination).serialize(archive);
  return bytes;
}

}  // namespace

std::size_t entries_of(const Catalog& catalog) {
  std::size_t entries = catalog.accounts.size();
  for (const auto& [name, destination] : catalog.destinations) {
    entries += 1 + destination.partitions.size();
  }
  return entries;
}

std::size_t Delta::entries() const {
  return entries_of(changed) + deleted_destinations.size() + deleted_accounts.size();
}

Delta delta_between(const Catalog& before, const Catalog& after) {
  Delta delta{before.version, after};
  for (const auto& [name, was] : before.destinations) {
    const auto now = delta.changed.destinations.find(name);
    if (now == delta.changed.destinations.end() ||
        !std::ranges::equal(was.partitions, now->second.partitions, {}, &Partition::id,
                            &Partition::id)) {
      delta.deleted_destinations.push_back(name);
      continue;
    }
    std::vector<Partition> changed;
    for (std::size_t i = 0; i < was.partitions.size(); ++i) {
      Partition& partition = now->second.partitions[i];
      if (partition != was.partitions[i]) changed.push_back(std::move(partition));
    }
    now->second.partitions = std::move(changed);
    if (now->second.partitions.empty() && settings_of(now->second) == settings_of(was)) {
      delta.changed.destinations.erase(now);
    }
  }
  for (const auto& [name, was] : before.accounts) {
    const auto now = delta.changed.accounts.find(name);
    if (now == delta.changed.accounts.end()) {
      delta.deleted_accounts.push_back(name);
    } else if (encode_string(now->second) == encode_string(was)) {
      delta.changed.accounts.erase(now);
    }
  }
  return delta;
}

std::optional<Catalog> apply_delta(Catalog before, const Delta& delta) {
  for (const auto& name : delta.deleted_destinations) before.destinations.erase(name);
  for (const std::string& name : delta.deleted_accounts) before.accounts.erase(name);
  Catalog after = delta.changed;
  // A merge leaves behind the earlier form of whatever has changed.
  after.accounts.merge(before.accounts);
  after.destinations.merge(before.destinations);
  for (auto& [name, was] : before.destinations) {
    std::vector<Partition>& partitions = after.destinations.at(name).partitions;
    auto place = was.partitions.begin();
    for (Partition& changed : partitions) {
      place = std::ranges::find(place, was.partitions.end(), changed.id, &Partition::id);
      if (place == was.partitions.end()) return std::nullopt;
      *place = std::move(changed);
    }
    partitions = std::move(was.partitions);
  }
  return after;
}

}  // namespace weir::catalog
