#include "core/node/backup/source.h"

#include <algorithm>
#include <utility>

#include "core/node/disk/catalog_replay.h"
#include "core/node/disk/data_directory.h"
#include "core/partition/context.h"
#include "core/partition/entry.h"

namespace weir::backup {
namespace {

using SourceHandler = std::function<void(Source)>;

bool changes_ownership(const partition::Command& command) {
  return std::holds_alternative<partition::Freeze>(command) ||
         std::holds_alternative<partition::Thaw>(command) ||
         std::holds_alternative<partition::Activate>(command) ||
         std::holds_alternative<partition::Commit>(command) ||
         std::holds_alternative<partition::Restored>(command);
}

/// Follows the steps of handoffs through the recovered replica's log, and adds the replica to the
/// source.
Result<void> add(Source& source, RecoveredReplica recovered_replica, const std::string& file) {
  const auto saved = partition::decode_partition(recovered_replica.snapshot.state);
  if (!saved) return fail(storage::damaged(file, "its partition cannot be decoded"));
  const Route& first = saved->ownership.route;
  const GroupId group = recovered_replica.group.value_or(first.group);
  LogPosition last = recovered_replica.snapshot.position;
  // Before its first snapshot, a learner's state is only a stand-in.
  if (last == partition::kLogOrigin && recovered_replica.entries.empty() && group != first.group)
    return {};

  // Any machine will do, as it is given no commands.
  table::Memory memory;
  partition::Shell shell =
      node::catalog_shell({saved->ownership, {}, {}, {}, {}, {}}, {}, group, memory);
  for (const storage::Entry& entry : recovered_replica.entries) {
    last = {last.index + 1, entry.term};
    const std::optional<partition::Stamped> stamped = partition::stamped_in(entry);
    if (!stamped) {
      return fail(ErrorCode::incompatible,
                  fmt::format("the log of group {} holds an entry of a newer build", group));
    }
    if (changes_ownership(stamped->command)) shell.apply(last, *stamped);
  }
  const partition::Ownership& ownership = shell.ownership();
  // A target's own terms say nothing of its source, which may have thawed and gone on.
  if (ownership.passes_to(group)) last = ownership.frozen->at;
  recovered_replica.reach = {ownership.route.epoch, last.term, last.index};
  source.recovered_replicas.emplace(first.partition, std::move(recovered_replica));
  return {};
}

void read_node(storage::Volume& volume, const SourceHandler& done) {
  node::inspect_directory(volume, [&volume, done](node::OpenedDirectory opened) {
    if (!opened.catalog) {
      return volume.fail({ErrorCode::invalid_argument, "its node was in no cluster"});
    }
    Source source{std::move(*opened.catalog)};
    source.node = opened.identity.member;
    source.runs = opened.recovered.log.runs;
    // No run is under way.
    source.runs.emplace_back();
    source.witnessed = opened.recovered.log.witnessed;
    for (auto& [group, replica] : opened.recovered.replicas) {
      // A copy with gaps is better than none, but it does not show what its node acknowledged.
      if (!opened.identity.forgetful && !replica.distrusted) source.groups.insert(group);
      const Result<void> added =
          add(source,
              {std::move(replica.snapshot), std::move(replica.entries), group, replica.distrusted},
              storage::checkpoint_name(group));
      if (!added) return volume.fail(added.error());
    }
    done(std::move(source));
  });
}

Result<void> add_snapshot(Source& source, const std::string& name, Digest expected,
                          const Bytes& sealed) {
  return storage::unseal<storage::Snapshot>(name, kSnapshotFormat, sealed)
      .and_then([&](storage::Snapshot snapshot) -> Result<void> {
        if (Digest(hash(sealed.view())) == expected)
          return add(source, {std::move(snapshot)}, name);
        return fail(storage::damaged(name, "it belongs to another backup"));
      });
}

void read_snapshots(storage::Volume& volume, const std::vector<FileInfo>& files,
                    const Contents& contents, const SourceHandler& done) {
  std::vector<FileInfo> snapshots;
  for (const auto& [partition, digest] : contents.snapshots) {
    const std::string name = snapshot_name(partition);
    const auto file = std::ranges::lower_bound(files, name, {}, &FileInfo::name);
    if (file == files.end() || file->name != name) {
      return volume.fail(storage::damaged(name, "it is missing"));
    }
    snapshots.push_back(*file);
  }
  volume.read_files(snapshots, [&volume, contents, done](const std::vector<Bytes>& all) {
    Source source{contents.catalog, contents.began};
    auto sealed = all.begin();
    for (const auto& [partition, digest] : contents.snapshots) {
      const Result<void> added = add_snapshot(source, snapshot_name(partition), digest, *sealed++);
      if (!added) return volume.fail(added.error());
    }
    done(std::move(source));
  });
}

}  // namespace

void read_source(storage::Volume& volume, std::function<void(Source)> done) {
  volume.list([&volume, done = std::move(done)](const std::vector<FileInfo>& files) {
    const auto has = [&files](std::string_view prefix) {
      return std::ranges::any_of(
          files, [prefix](const FileInfo& file) { return file.name.starts_with(prefix); });
    };
    const auto contents = std::ranges::find(files, kContentsFile, &FileInfo::name);
    if (contents != files.end()) {
      return volume.read_files({*contents}, [&volume, files, done](const std::vector<Bytes>& read) {
        const auto found = storage::unseal<Contents>(kContentsFile, kContentsFormat, read.front());
        found ? read_snapshots(volume, files, *found, done) : volume.fail(found.error());
      });
    }
    if (has(kPartitionPrefix) || has(storage::draft_name(kContentsFile))) {
      return volume.fail({ErrorCode::corrupt,
                          fmt::format("the backup is incomplete: it lacks the file '{}', which is "
                                      "written last",
                                      kContentsFile)});
    }
    if (has(node::kIdentityFile) || has("group-")) return read_node(volume, done);
    volume.fail({ErrorCode::invalid_argument, "it is neither a backup nor a node's directory"});
  });
}

}  // namespace weir::backup
