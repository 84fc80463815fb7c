#include "sim/run/damage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/storage/formats.h"
#include "sim/run/places.h"

namespace weir::sim {
namespace {

bool shows_in(std::string_view contents, const Scar& scar) {
  return scar.offset < contents.size() && contents.starts_with(scar.head) &&
         contents.substr(scar.offset).starts_with(scar.bytes);
}

/// Whether the group has gone on to a later file of this kind.
bool is_closed(const Drive& drive, const std::string& file) {
  const std::string_view group = std::string_view(file).substr(0, file.rfind('-') + 1);
  const std::string_view kind = std::string_view(file).substr(file.rfind('.'));
  return std::ranges::any_of(drive.list(group), [&](const FileInfo& other) {
    return other.name > file && other.name.ends_with(kind);
  });
}

}  // namespace

bool Damage::admits_amnesia(NodeId node) {
  survey();
  const bool added = amnesiacs_.insert(node).second;
  const bool admitted = survivable();
  if (added) amnesiacs_.erase(node);
  return admitted;
}

bool Damage::admits_scar(NodeId node, const std::string& file) {
  survey();
  if (!groups_.contains(storage::parse_group_name(file).value())) return false;
  scars_.push_back({.node = node, .file = file});
  const bool admitted = has_intact_copy(scars_.back());
  scars_.pop_back();
  return admitted;
}

bool Damage::admits_group(const Members& members) {
  survey();
  return keeps_majority(members);
}

bool Damage::admits_any_group() {
  survey();
  return amnesiacs_.empty();
}

bool Damage::admit_moves(std::optional<NodeId> leaver) {
  survey();
  const bool was_moving = std::exchange(moving_, true);
  const bool added = leaver && leavers_.insert(*leaver).second;
  if ((was_moving && !added) || amnesiacs_.empty() || survivable()) return true;
  moving_ = was_moving;
  if (added) leavers_.erase(*leaver);
  return false;
}

void Damage::add(Scar scar) {
  const auto beneath = std::ranges::find_if(scars_, [&](const Scar& earlier) {
    return earlier.node == scar.node && earlier.file == scar.file &&
           earlier.offset == scar.offset && scar.replaced.starts_with(earlier.bytes);
  });
  if (beneath != scars_.end()) {
    scar.replaced.replace(0, beneath->replaced.size(), beneath->replaced);
    scars_.erase(beneath);
  }
  // One stray write can undo others.
  if (scar.bytes == scar.replaced) return;
  if (!is_replaceable(scar.files)) amnesiacs_.insert(scar.node);
  scars_.push_back(std::move(scar));
}

std::vector<std::string> Damage::unrepaired() const {
  std::vector<std::string> lines;
  for (const Scar& scar : scars_) {
    const Drive& disk = drive(scar.node);
    if (cluster_.server(scar.node).retired() || !shows_in(disk.cached(scar.file), scar) ||
        is_dead_log(disk, scar.file, scar.offset)) {
      continue;
    }
    lines.push_back(fmt::format("n{} still has damage in {}, in the sector at byte {}", scar.node,
                                scar.file, scar.offset));
  }
  return lines;
}

void Damage::survey() {
  groups_.clear();
  broker::Roster newest;
  for (const Server& server : cluster_.servers()) {
    if (broker::Roster roster = server.roster(); roster.version > newest.version) {
      newest = std::move(roster);
    }
  }
  for (broker::ReplicaView& named : newest.groups) {
    groups_[named.group] = {named.partition, std::move(named.members), {}};
  }
  for (const Server& server : cluster_.servers()) {
    for (broker::ReplicaView& view : server.replicas()) {
      Group& group = groups_[view.group];
      group.partition = view.partition;
      group.members = std::move(view.members);
      group.applied[server.id()] = view.applied;
    }
  }
  // A repair that is not synced yet can still be undone.
  std::erase_if(scars_, [&](const Scar& scar) {
    const Drive& disk = drive(scar.node);
    return is_dead_log(disk, scar.file, scar.offset) ||
           (!shows_in(disk.cached(scar.file), scar) && !shows_in(disk.durable(scar.file), scar));
  });
  std::erase_if(amnesiacs_, [&](NodeId node) { return rebuilt(node); });
}

bool Damage::rebuilt(NodeId node) const {
  const Server& server = cluster_.server(node);
  if (server.retired()) return true;
  const auto is_vital = [&](const Scar& scar) {
    return scar.node == node && !is_replaceable(scar.files);
  };
  if (server.serving() == nullptr || !server.knows_cluster() ||
      std::ranges::any_of(scars_, is_vital)) {
    return false;
  }
  // A new incarnation has no replica in the groups of the old one, so those must have ended.
  return std::ranges::all_of(groups_, [&](const auto& entry) {
    const Group& group = entry.second;
    if (std::ranges::count(group.members, node) == 0) return true;
    const auto own = group.applied.find(node);
    const auto not_ahead = [&](const auto& other) { return other.second <= own->second; };
    return own != group.applied.end() && own->second > LogIndex() &&
           2 * std::ranges::count_if(group.applied, not_ahead) > std::ssize(group.members);
  });
}

bool Damage::survivable() const {
  const auto keeps = [&](const Members& members) { return keeps_majority(members); };
  const auto stands = [&](const auto& entry) {
    const Group& group = entry.second;
    // The catalog leaves a wiped node for any other, whose own loss may not be known yet.
    if (group.partition == kCatalogPartition && 2 * amnesiacs_.size() >= group.members.size()) {
      return false;
    }
    return keeps(group.members);
  };
  const auto mendable = [&](const Scar& scar) {
    return !is_replaceable(scar.files) || has_intact_copy(scar);
  };
  // With too few nodes left, the controller makes the groups smaller.
  const auto staying = std::ranges::count_if(cluster_.servers(), [this](const Server& server) {
    return server.in_service() && !leavers_.contains(server.id()) &&
           (server.founder() || hosts_a_group(server.id()));
  });
  if (!leavers_.empty() && 2 * std::ssize(amnesiacs_) >= std::max<std::ptrdiff_t>(staying, 1))
    return false;
  return !groups_.empty() && std::ranges::all_of(groups_, stands) &&
         std::ranges::all_of(expected_, keeps) && std::ranges::all_of(scars_, mendable);
}

bool Damage::hosts_a_group(NodeId node) const {
  return std::ranges::any_of(groups_, [node](const auto& entry) {
    return std::ranges::count(entry.second.members, node) > 0;
  });
}

bool Damage::keeps_majority(const Members& members) const {
  // Once the controller moves groups by itself, the next one of this size may have all of them.
  const auto lost = moving_ ? std::ssize(amnesiacs_)
                            : std::ranges::count_if(
                                  members, [&](NodeId node) { return amnesiacs_.contains(node); });
  return 2 * lost < std::ssize(members);
}

bool Damage::scarred(NodeId node, const std::string& file) const {
  return std::ranges::any_of(
      scars_, [&](const Scar& scar) { return scar.node == node && scar.file == file; });
}

bool Damage::has_intact_copy(const Scar& scar) const {
  const auto found = groups_.find(storage::parse_group_name(scar.file).value());
  if (found == groups_.end()) return true;
  const Group& group = found->second;
  const auto unfit = [&](NodeId node) {
    return amnesiacs_.contains(node) || scarred(node, scar.file);
  };
  const auto own = group.applied.find(scar.node);
  const LogIndex reached = own == group.applied.end() ? LogIndex() : own->second;
  const std::size_t size = drive(scar.node).cached(scar.file).size();
  // A file that may grow needs an intact copy in every quorum, and so does one that is still being
  // copied from an earlier group, since a restart drops a partial copy.
  const bool in_every_quorum =
      2 * std::ranges::count_if(group.members, unfit) <= std::ssize(group.members);
  const auto same_partition = [&](const auto& other) {
    return other.second.partition == group.partition;
  };
  const bool at_rest = std::ranges::count_if(groups_, same_partition) == 1;
  return std::ranges::any_of(group.applied, [&](const auto& member) {
    const auto [node, applied] = member;
    return !unfit(node) && applied >= reached && applied > LogIndex() &&
           drive(node).cached(scar.file).size() >= size &&
           (in_every_quorum || (at_rest && is_closed(drive(node), scar.file)));
  });
}

}  // namespace weir::sim
