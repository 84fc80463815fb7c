#include "core/node/backup/restore.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <span>
#include <utility>

#include "core/base/assert.h"
#include "core/node/backup/source.h"
#include "core/node/backup/target.h"
#include "core/node/disk/catalog_replay.h"
#include "core/node/disk/data_directory.h"
#include "core/node/replicas.h"

// Why a restore keeps every acknowledged write that its sources can vouch for, and says where they
// cannot.
//
// For each partition it takes the furthest copy: the highest epoch, then term, then index. An
// acknowledged write is on a majority of its group. So if the sources meet every majority, the
// furthest copy has the write, as the winner of an election would. Otherwise the partition is
// reported as stale or empty, which the operator must accept. The copy may also hold writes that
// were never acknowledged.
//
// The result is a new cluster of one node, with a new id, new groups and higher epochs, so no node
// or route of the old cluster fits it. The identity file is written last, and a node refuses the
// directory without that file. An interrupted restore therefore cannot pass for a finished one.

namespace weir::backup {
namespace {

/// The old cluster may have gone on, or been restored before. Its clients' routes must fit no group
/// of the new one, so the new groups begin a random multiple of a million further on.
GroupId first_new_group(GroupId next, Random& random) {
  constexpr std::uint64_t kStep = 1'000'000;
  constexpr std::uint64_t kChoices = 1000;
  return GroupId((next.value / kStep + 2 + random.next() % kChoices) * kStep);
}

/// The old destinations and users, in a cluster of this one node.
catalog::Catalog successor_of(const catalog::Catalog& old, Member self, Random& random) {
  catalog::Catalog next = catalog::found({self});
  next.version = old.version + 1;
  next.bindings = old.bindings;
  next.destinations = old.destinations;
  for (auto& [name, destination] : next.destinations) {
    // A partition may have later limits than this catalog, and follows only a revision above zero.
    destination.first_receipts = destination.first_receipts.value_or(destination.receipts());
    ++destination.receipts_revision;
  }
  next.accounts = old.accounts;
  next.receipts_may_last = old.receipts_may_last;
  next.deletions = old.deletions;
  next.deleted = old.deleted;
  next.ancestor = old.cluster;
  next.next_group = first_new_group(old.next_group, random);
  catalog::for_each_partition(next, [&](catalog::Partition& partition, const auto*) {
    partition = {partition.id, partition.epoch + 1, {next.next_group, {self}}};
    ++next.next_group;
  });
  return next;
}

std::string list_some(const std::vector<std::string>& labels) {
  constexpr std::size_t kMostNamed = 20;
  const std::size_t named = std::min(labels.size(), kMostNamed);
  const std::string list = fmt::format("{}", fmt::join(std::span(labels).first(named), ", "));
  return named == labels.size() ? list : fmt::format("{} and {} more", list, labels.size() - named);
}

class Restore {
 public:
  Restore(Environment environment, RestoreOptions options, Completion<Restoration> done)
      : environment_(environment),
        options_(std::move(options)),
        done_(std::move(done)),
        identity_{
            {options_.node, Incarnation(environment.random.next() | 1U)}, {}, {options_.node}} {
    identity_.salt = storage::Salt(environment.random.next());
    if (options_.target == nullptr) {
      read_next_source();
      return;
    }
    target_.emplace(*options_.target, [this](const Error& why) { done_(fail(why)); });
    target_->claim([this] { read_next_source(); });
  }

 private:
  struct Job {
    Route route;
    RecoveredReplica recovered_replica;
    /// The source that has the copy's files. Null if the copy has none.
    storage::Volume* from = nullptr;
  };

  void give_up(const Error& why) { target_ ? target_->volume().fail(why) : done_(fail(why)); }

  void read_next_source() {
    if (sources_.size() == options_.sources.size()) return choose();
    const RestoreOptions::Origin& origin = options_.sources[sources_.size()];
    storage::Volume& volume =
        volumes_.emplace_back(*origin.disk, trace::Tracer(), [this, &origin](const Error& why) {
          give_up({why.code, fmt::format("{}: {}", origin.name, why.message)});
        });
    read_source(volume, [this, &volume](Source source) {
      if (!sources_.empty() && source.catalog.cluster != sources_.front().catalog.cluster) {
        return volume.fail({ErrorCode::invalid_argument,
                            fmt::format("it is of the cluster {:016x}, and {} is of {:016x}",
                                        source.catalog.cluster.value, options_.sources.front().name,
                                        sources_.front().catalog.cluster.value)});
      }
      result_.taken = std::max(result_.taken, source.taken);
      sources_.push_back(std::move(source));
      read_next_source();
    });
  }

  /// A salvaged copy yields to a sound one that is as far, and to any if the sound ones cover the
  /// `owner`.
  std::optional<Job> furthest_copy(PartitionId partition, const catalog::Placement& owner) {
    const auto rank = [&owner, covered = covers(owner)](const RecoveredReplica& copy) {
      const bool needless = copy.distrusted && covered && copy.group == owner.group;
      return std::tuple(!needless, copy.reach, !copy.distrusted);
    };
    std::optional<Job> best;
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      for (auto [each, end] = sources_[index].recovered_replicas.equal_range(partition);
           each != end; ++each) {
        if (best && rank(each->second) <= rank(best->recovered_replica)) continue;
        best = Job{{}, std::move(each->second), &volumes_[index]};
      }
    }
    return best;
  }

  static RecoveredReplica starting_from(const partition::SavedPartition& state) {
    return {{partition::kLogOrigin, encode(state), {}}};
  }

  /// Whether every majority of the group has a member among the sources. Each acknowledged write
  /// is on some majority, and so is then in the furthest copy.
  [[nodiscard]] bool covers(const catalog::Placement& placement) const {
    const auto absent = std::ranges::count_if(placement.members, [&](Member member) {
      return std::ranges::none_of(
          sources_, [&](const Source& each) { return each.speaks_for(member, placement.group); });
    });
    return std::cmp_less(absent, catalog::quorum_of(placement.members));
  }

  /// A node stores its copy of the catalog a little after the catalog's log has the change.
  Result<catalog::Catalog> latest_catalog() {
    const auto version_of = [](const Source& source) { return source.catalog.version; };
    const catalog::Catalog& stored = std::ranges::max_element(sources_, {}, version_of)->catalog;
    const std::optional<Job> own = furthest_copy(kCatalogPartition, stored.own.owner);
    if (!own) return stored;
    const RecoveredReplica& copy = own->recovered_replica;
    return node::replay_catalog(copy.group.value(), copy.snapshot, copy.entries)
        .map([&stored](const catalog::Catalog& logged) {
          return logged.version > stored.version ? logged : stored;
        });
  }

  /// Makes a job of each partition, and notes those that are empty or may be stale.
  void plan_jobs(const catalog::Catalog& old) {
    // Backups alone are as of their cut, and nobody expects more of them.
    const bool only_backups =
        std::ranges::all_of(sources_, [](const Source& each) { return !each.node; });
    // The catalog's own handoff is committed before the catalog says so.
    if (!only_backups && !(covers(old.own.owner) && covers(old.own.destined()))) {
      result_.stale.emplace_back("the catalog");
    }
    for (auto& [name, destination] : catalog_.destinations) {
      auto former = old.destinations.at(name).partitions.begin();
      for (catalog::Partition& partition : destination.partitions) {
        const catalog::Placement& owner = former++->owner;
        std::optional<Job> job = furthest_copy(partition.id, owner);
        if (!job) {
          const bool never_written = covers(owner) && owner.group == partition.first_route().group;
          if (!never_written)
            result_.empty.push_back(catalog::name_of(name, destination, partition));
          job = Job{{},
                    starting_from(
                        node::first_state(catalog_, {&partition.owner, &partition, &destination}))};
        } else if (!only_backups && !covers(owner)) {
          result_.stale.push_back(catalog::name_of(name, destination, partition));
        }
        partition.epoch =
            std::max(partition.epoch, std::get<Epoch>(job->recovered_replica.reach) + 1);
        job->route = partition.route();
        jobs_.push_back(std::move(*job));
      }
    }
  }

  /// Names all the losses that the operator has not accepted.
  [[nodiscard]] Result<void> check_losses() const {
    std::vector<std::string> complaints;
    if (!result_.empty.empty() && !options_.allow_empty) {
      complaints.push_back(
          fmt::format("no source has a copy of {}; add a backup or another node's directory, "
                      "salvage a damaged directory, or give --allow-empty",
                      list_some(result_.empty)));
    }
    if (!result_.stale.empty() && !options_.allow_stale) {
      complaints.push_back(
          fmt::format("the sources have no majority of the replicas of {}, so acknowledged writes "
                      "may be missing; add another node's directory, or give --allow-stale",
                      list_some(result_.stale)));
    }
    if (complaints.empty()) return {};
    return fail(ErrorCode::not_found, fmt::format("{}", fmt::join(complaints, "; and ")));
  }

  /// A directory whose node another source has seen further on is an older copy, which does not
  /// show what that node acknowledged.
  void discount_older_copies() {
    for (Source& source : sources_) {
      const auto convicts = [&source](const Source& other) {
        const auto seen = other.witnessed.find(*source.node);
        return seen != other.witnessed.end() && has_forgotten(source.runs, seen->second);
      };
      if (source.node && std::ranges::any_of(sources_, convicts)) source.node = Member();
    }
  }

  void choose() {
    discount_older_copies();
    const Result<catalog::Catalog> latest = latest_catalog();
    if (!latest) return give_up(latest.error());
    result_.summary.cluster = latest->cluster;
    catalog_ = successor_of(*latest, identity_.member, environment_.random);
    plan_jobs(*latest);
    sources_.clear();
    result_.summary.partitions = jobs_.size();
    if (const Result<void> accepted = check_losses(); !accepted) return give_up(accepted.error());
    if (!target_) return next_job();
    partition::SavedPartition own =
        node::first_state(catalog_, {&catalog_.own.owner, &catalog_.own, nullptr});
    own.machine = encode(catalog_);
    jobs_.push_back({catalog_.own.route(), starting_from(own)});
    // The catalog comes first and the identity last. A node refuses a directory that has a catalog
    // and no identity.
    target_->volume().replace(node::kCatalogFile, storage::seal(storage::kCatalogFormat, catalog_),
                              lifetime_.watch(), [this] { next_job(); });
  }

  void next_job() {
    if (jobs_.empty()) return target_ ? finish() : done_(result_);
    const RecoveredReplica& recovered_replica = jobs_.front().recovered_replica;
    if (jobs_.front().route.partition != kCatalogPartition) {
      result_.summary.bytes += recovered_replica.snapshot.state.size();
      for (const storage::Entry& entry : recovered_replica.entries)
        result_.summary.bytes += entry.payload.size();
    }
    file_ = recovered_replica.snapshot.files.begin();
    copy_from({});
  }

  /// Goes on with the current file, of which this much has been copied.
  void copy_from(storage::FilePrefix copied) {
    const Job& job = jobs_.front();
    if (file_ == job.recovered_replica.snapshot.files.end()) return end_job();
    const std::string name = job.recovered_replica.name_of(job.route.partition, file_->first);
    const std::uint64_t size = std::min(file_->second.size - copied.size, storage::kBulkPieceBytes);
    job.from->read(name, copied.size, size, [=, this, &job](const Result<Bytes>& bytes) {
      if (!bytes) {
        const bool missing = bytes.error().code == ErrorCode::not_found;
        return spoiled(missing ? storage::damaged(name, "it is missing") : bytes.error());
      }
      const storage::FilePrefix further = copied.extended(bytes->view());
      const bool whole = further.size == file_->second.size;
      if (bytes->size() < size) return spoiled(storage::damaged(name, "it is too short"));
      if (whole && further != file_->second) {
        return spoiled(storage::damaged(name, "it fails its checksum"));
      }
      result_.summary.bytes += size;
      const std::string copy = storage::file_name(job.route.group, file_->first);
      if (whole) ++file_;
      const Callback go_on = [=, this] { copy_from(whole ? storage::FilePrefix() : further); };
      if (!target_) return go_on();
      target_->volume().write(copy, copied.size, *bytes, whole ? Callback() : go_on);
      if (whole) target_->volume().sync(copy, go_on);
    });
  }

  /// The current file cannot be copied. If it is a node's index, the new node will make it again.
  void spoiled(const Error& why) {
    const Job& job = jobs_.front();
    if (file_->first.kind != storage::FileKind::index || !job.recovered_replica.group)
      return job.from->fail(why);
    ++file_;
    copy_from({});
  }

  /// The node applies the old log as any learner would, and its last entry makes it the owner.
  void end_job() {
    // A checkpoint is written only after all the files that it names.
    WEIR_ASSERT(!jobs_.empty() && file_ == jobs_.front().recovered_replica.snapshot.files.end());
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    if (!target_) return environment_.tasks.post(lifetime_.guard([this] { next_job(); }));
    std::vector<storage::Entry>& entries = job.recovered_replica.entries;
    const Term term =
        (entries.empty() ? job.recovered_replica.snapshot.position.term : entries.back().term) + 1;
    entries.push_back({term, encode(partition::Stamped{
                                 {}, environment_.clock.wall(), partition::Restored{job.route}})});
    const storage::Checkpoint checkpoint{job.route.group,
                                         {identity_.member},
                                         storage::Generation(1),
                                         {term, NodeId()},
                                         std::move(job.recovered_replica.snapshot),
                                         std::move(entries)};
    const std::string name = storage::checkpoint_name(job.route.group);
    target_->volume().write(name, 0, storage::seal(storage::kCheckpointFormat, checkpoint));
    target_->volume().sync(name, [this] { next_job(); });
  }

  void finish() {
    WEIR_ASSERT(jobs_.empty());
    storage::Volume& volume = target_->volume();
    // Beginning the log syncs the directory too.
    log_.emplace(volume, environment_, trace::Tracer(), storage::Wal::Settings{identity_.salt},
                 storage::LogState(), [this, &volume] {
                   volume.replace(node::kIdentityFile,
                                  storage::seal(storage::kIdentityFormat, identity_),
                                  lifetime_.watch(), [this] { done_(result_); });
                 });
  }

  Environment environment_;
  RestoreOptions options_;
  Completion<Restoration> done_;
  node::Identity identity_;
  std::optional<Target> target_;
  std::deque<storage::Volume> volumes_;
  std::vector<Source> sources_;
  catalog::Catalog catalog_;
  std::deque<Job> jobs_;
  storage::Manifest::const_iterator file_;
  std::optional<storage::Wal> log_;
  Restoration result_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<void> restore(Environment environment, RestoreOptions options,
                              Completion<Restoration> done) {
  return std::make_shared<Restore>(environment, std::move(options), std::move(done));
}

}  // namespace weir::backup
