#include "sim/hosts/damage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/storage/formats.h"

namespace weir::sim {
namespace {

/// Whether the group has gone on to a later file of this kind.
bool is_closed(const Drive& drive, const std::string& file) {
  const std::string_view group = std::string_view(file).substr(0, file.rfind('-') + 1);
  const std::string_view kind = std::string_view(file).substr(file.rfind('.'));
  return std::ranges::any_of(drive.list(group), [&](const FileInfo& other) {
    return other.name > file && other.name.ends_with(kind);
  });
}

}  // namespace

Damage::Damage(Cluster& cluster, bool moving) : cluster_(cluster), moving_(moving) {
  cluster.explains_damage = [this](NodeId node, const std::string& file) {
    return file.empty() ? amnesiacs_.contains(node) : ever_scarred_.contains({node, file});
  };
}

bool Damage::admits_amnesia(NodeId node) {
  survey();
  const bool added = amnesiacs_.try_emplace(node).second;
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

bool Damage::of_a_pair(const std::string& file) {
  survey();
  const auto found = groups_.find(storage::parse_group_name(file).value());
  return found != groups_.end() && found->second.members.size() == 2;
}

bool Damage::is_whole(NodeId node) {
  survey();
  return !amnesiacs_.contains(node) && std::ranges::count(scars_, node, &Scar::node) == 0;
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

void Damage::add_amnesia(NodeId node, std::function<bool()> cured) {
  amnesiacs_[node].push_back(std::move(cured));
}

void Damage::add_hidden_damage(NodeId node) {
  const Server& server = cluster_.server(node);
  add_amnesia(node, [&server, boots = server.boots()] { return server.boots() > boots; });
}

void Damage::add_table_damage(NodeId node, const std::string& file, Duration patience,
                              const World& world) {
  add_amnesia(
      node, [this, node, file, patience, &world, healed_at = std::optional<Duration>()]() mutable {
        if (scarred(node, file)) return false;
        if (!healed_at) healed_at = world.now();
        return world.now() - *healed_at >= patience;
      });
}

void Damage::add_scar(NodeId node, const std::string& file, bool may_be_reported) {
  if (may_be_reported) ever_scarred_.try_emplace({node, file}, drive(node).confirmed(file));
  const auto scar = std::ranges::find_if(
      scars_, [&](const Scar& earlier) { return earlier.node == node && earlier.file == file; });
  const std::string_view synced = drive(node).confirmed(file);
  if (scar == scars_.end()) return scars_.push_back({node, file, std::string(synced)});
  // What the node has appended since may have holes, so another node's copy tells what is right.
  for (const Server& other : cluster_.servers()) {
    const std::string_view copy = drive(other.id()).confirmed(file).substr(0, synced.size());
    if (!ever_scarred_.contains({other.id(), file}) && copy.starts_with(scar->original)) {
      scar->original = copy;
    }
  }
}

std::string_view Damage::longest_sound_copy(const std::string& file) const {
  std::string_view longest;
  for (const Server& server : cluster_.servers()) {
    const std::string_view copy = drive(server.id()).cached(file);
    if (server.serving() != nullptr && !ever_scarred_.contains({server.id(), file}) &&
        copy.size() > longest.size())
      longest = copy;
  }
  return longest;
}

bool Damage::healed(const Scar& scar, std::string_view contents) const {
  if (contents.starts_with(scar.original) || cluster_.server(scar.node).retired()) return true;
  // The original may end in sideloaded bytes that were withdrawn since.
  if (cluster_.server(scar.node).has_sideloaded(scar.file) && !contents.empty() &&
      contents == longest_sound_copy(scar.file)) {
    return true;
  }
  const GroupId group = storage::parse_group_name(scar.file).value();
  const auto is_own = [group](const node::ReplicaView& view) { return view.group == group; };
  const auto has_file = [&scar](const Server& server) {
    return !server.retired() && !server.host().drive().cached(scar.file).empty();
  };
  // A file that is not there may have been deleted by the fault, or dropped by its partition.
  return contents.empty() && (std::ranges::none_of(cluster_.server(scar.node).replicas(), is_own) ||
                              std::ranges::none_of(cluster_.servers(), has_file));
}

bool Damage::names_a_lost_file(std::string_view text) const {
  return std::ranges::any_of(ever_scarred_, [&](const auto& hit) {
    const std::string& file = hit.first.second;
    const auto has_it = [&](const Server& server) {
      return server.serving() != nullptr && !ever_scarred_.contains({server.id(), file}) &&
             drive(server.id()).cached(file).starts_with(hit.second);
    };
    return text.find(file) != std::string_view::npos &&
           std::ranges::none_of(cluster_.servers(), has_it);
  });
}

std::vector<std::string> Damage::unrepaired() const {
  std::vector<std::string> lines;
  for (const Scar& scar : scars_) {
    const std::string_view contents = drive(scar.node).cached(scar.file);
    if (healed(scar, contents)) continue;
    lines.push_back(fmt::format(
        "n{} still has damage in {}, at byte {} of {}", scar.node, scar.file,
        std::ranges::mismatch(contents, scar.original).in1 - contents.begin(), contents.size()));
  }
  return lines;
}

void Damage::survey() {
  groups_.clear();
  node::Roster newest;
  for (const Server& server : cluster_.servers()) {
    if (node::Roster roster = server.roster(); roster.version > newest.version) {
      newest = std::move(roster);
    }
  }
  for (node::ReplicaView& named : newest.groups) {
    groups_[named.group] = {named.partition, std::move(named.members), {}};
  }
  for (const Server& server : cluster_.servers()) {
    for (node::ReplicaView& view : server.replicas()) {
      Group& group = groups_[view.group];
      group.partition = view.partition;
      group.members = std::move(view.members);
      group.applied[server.id()] = view.applied;
    }
  }
  // A repair that is not synced yet can still be undone.
  std::erase_if(scars_, [&](const Scar& scar) {
    const Drive& disk = drive(scar.node);
    // A removal may stay unsynced for good, but nobody reads a file that its group has dropped.
    const bool needed = groups_.contains(storage::parse_group_name(scar.file).value()) &&
                        !disk.cached(scar.file).empty();
    return healed(scar, disk.cached(scar.file)) &&
           (!needed || healed(scar, disk.durable(scar.file)));
  });
  std::erase_if(amnesiacs_, [&](const auto& each) { return rebuilt(each.first); });
}

bool Damage::rebuilt(NodeId node) const {
  const Server& server = cluster_.server(node);
  if (server.retired()) return true;
  if (server.serving() == nullptr || !server.knows_cluster() ||
      !std::ranges::all_of(amnesiacs_.at(node), [](const auto& cured) { return cured(); })) {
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
  const auto mendable = [&](const Scar& scar) { return has_intact_copy(scar); };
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
  // An index is made again from its segment.
  if (scar.file.ends_with(name(FileClass::index))) return true;
  const Group& group = found->second;
  // Damage to a larger group's table counts as a loss of memory, so a majority can rebuild it.
  if (scar.file.ends_with(name(FileClass::table)) && group.members.size() != 2) return true;
  const auto unfit = [&](NodeId node) {
    return amnesiacs_.contains(node) || scarred(node, scar.file);
  };
  const auto own = group.applied.find(scar.node);
  const LogIndex reached = own == group.applied.end() ? LogIndex() : own->second;
  const std::size_t size =
      std::max(drive(scar.node).cached(scar.file).size(), scar.original.size());
  // A file that may grow needs an intact copy in every quorum, and so does one that is still being
  // copied from an earlier group, since a restart drops a partial copy.
  const bool in_every_quorum =
      2 * std::ranges::count_if(group.members, unfit) <= std::ssize(group.members);
  const auto same_partition = [&](const auto& other) {
    return other.second.partition == group.partition;
  };
  const bool at_rest = std::ranges::count_if(groups_, same_partition) == 1;
  // A node that starts drops what no checkpoint has synced.
  const auto copy_on = [&](NodeId node) {
    return in_every_quorum || cluster_.server(node).process() != nullptr
               ? drive(node).cached(scar.file)
               : drive(node).durable(scar.file);
  };
  return std::ranges::any_of(group.applied, [&](const auto& member) {
    const auto [node, applied] = member;
    return !unfit(node) && applied >= reached && applied > LogIndex() &&
           copy_on(node).size() >= size &&
           (in_every_quorum || (at_rest && is_closed(drive(node), scar.file)));
  });
}

}  // namespace weir::sim
