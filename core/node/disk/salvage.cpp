// A salvage folds what it can read of the log into new checkpoints, and begins a new log.
//
// A replica that may have lost records must not vote, and does not where its group has a majority
// without it. In a group of two it may: the other member has all that was committed, and wins any
// election against a shorter log. A sole member has nobody to break a promise to.
//
// Table files and segments are mended first. A sole member gives up the rows and messages that it
// cannot read, and applies its entries again over what is left. Other replicas would each give up
// others, so they wait for a repair, unless the operator says that none can come.

#include "core/node/disk/salvage.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "core/machines/catalog/machine.h"
#include "core/node/disk/data_directory.h"
#include "core/node/disk/segment_salvage.h"
#include "core/node/disk/table_salvage.h"
#include "core/node/replicas.h"
#include "core/partition/entry.h"

namespace weir::node {
namespace {

/// More generations, and files of the log, than the damage can have hidden.
constexpr std::uint64_t kSkipped = 1'000'000;

class Salvager {
 public:
  Salvager(Environment environment, Disk& disk, Completion<Salvage> done, SalvageOptions options)
      : environment_(environment),
        options_(options),
        done_(std::move(done)),
        volume_(disk, {}, [this](const Error& why) { done_(fail(why)); }) {
    const auto inspected = [this](OpenedDirectory opened) {
      opened_ = std::move(opened);
      volume_.list([this](std::vector<FileInfo> files) {
        files_ = std::move(files);
        begin();
      });
    };
    inspect_directory(volume_, inspected, storage::Recovering::to_salvage);
  }

 private:
  using Assignments = std::map<GroupId, catalog::Assignment>;

  void begin() {
    if (opened_.identity.forgetful) return volume_.fail(older_copy());
    storage::Recovered& recovered = opened_.recovered;
    report_.node = opened_.identity.member.node;
    for (const Error& damage : recovered.damage) report_.damage.push_back(damage.message);
    for (const auto& [group, damage] : recovered.lost) report_.damage.push_back(damage.message);
    for (const auto& [group, damage] : recovered.cut_short)
      report_.damage.push_back(damage.message);
    if (opened_.catalog) assignments_ = catalog::assignments(*opened_.catalog);
    for (const FileInfo& file : files_) sizes_[file.name] = file.size;
    mend_files(assignments_.begin());
  }

  static bool is_sole_owner(GroupId group, const catalog::Assignment& assignment) {
    return assignment.placement->members.size() == 1 && group == assignment.partition->owner.group;
  }

  [[nodiscard]] bool may_lack_records(GroupId group) const {
    return !opened_.recovered.damage.empty() || opened_.recovered.cut_short.contains(group);
  }

  void mend_files(Assignments::const_iterator next) {
    auto& replicas = opened_.recovered.replicas;
    while (next != assignments_.end() && !replicas.contains(next->first)) ++next;
    if (next == assignments_.end()) return rewrite();
    const bool may_give_up = options_.no_other_copy || is_sole_owner(next->first, next->second);
    const catalog::Partition& partition = *next->second.partition;
    const bool moving =
        !options_.no_other_copy && partition.destined().group != partition.owner.group;
    mending_.emplace(Mending{environment_.tasks, volume_, sizes_, replicas.at(next->first),
                             name_of(next->second), may_give_up, moving});
    const auto mended = [this, next] {
      std::ranges::copy(mending_->damage, std::back_inserter(report_.damage));
      if (mending_->dropped_rows) with_rows_dropped_.insert(next->first);
      if (mending_->dropped_rows || mending_->dropped_messages) with_losses_.insert(next->first);
      // `keep` names the others.
      if (mending_->damage_left && !may_lack_records(next->first)) {
        report_.rebuilt.push_back(name_of(next->second));
      }
      environment_.tasks.post(lifetime_.guard([this, next] { mend_files(std::next(next)); }));
    };
    table_.emplace(*mending_, [this, mended] { segments_.emplace(*mending_, mended); });
  }

  void rewrite() {
    storage::Recovered& recovered = opened_.recovered;
    if (recovered.damage.empty() && recovered.lost.empty() && recovered.cut_short.empty() &&
        with_losses_.empty()) {
      return done_(report_);
    }
    for (const auto& [group, assignment] : assignments_) {
      if (recovered.lost.contains(group)) give_up(group, assignment);
      if (recovered.replicas.contains(group)) keep(recovered.replicas.at(group), assignment);
    }
    const Callback renamed = after_calls(
        set_aside_.size() + 1, [this] { volume_.sync_directory([this] { write_next(); }); });
    for (const std::string& name : set_aside_) volume_.rename(name, name + ".salvaged", renamed);
    renamed();
  }

  [[nodiscard]] std::string name_of(const catalog::Assignment& assignment) const {
    return catalog::name_of(*opened_.catalog, assignment.partition->id);
  }

  void keep(storage::Checkpoint& replica, const catalog::Assignment& assignment) {
    replica.generation = replica.generation + kSkipped;
    const bool has_losses = with_losses_.contains(replica.group);
    if (may_lack_records(replica.group) || has_losses) {
      replica.distrusted = replica.distrusted || replica.members.size() > 2 ||
                           (has_losses && !is_sole_owner(replica.group, assignment));
      (replica.distrusted ? report_.rebuilt : report_.kept).push_back(name_of(assignment));
      // Gaps in segments leave the state, and every number in it, as it was.
      const bool goes_back =
          may_lack_records(replica.group) || with_rows_dropped_.contains(replica.group);
      if (goes_back && replica.members.size() == 1 && replica.hard.term != Term())
        mark(replica, assignment);
    }
    checkpoints_.push_back(std::move(replica));
  }

  /// Appends an entry that records the salvage, since other partitions and the node's copy of the
  /// catalog may remember more than this replica now holds.
  void mark(storage::Checkpoint& replica, const catalog::Assignment& assignment) const {
    std::vector<storage::Entry>& entries = replica.entries;
    if (!entries.empty()) replica.hard.term = std::max(replica.hard.term, entries.back().term);
    partition::Command command = partition::Salvaged{};
    if (assignment.destination == nullptr) {
      command = partition::InternalCommand{
          encode(std::vector<catalog::ControllerCommand>{*opened_.catalog})};
    }
    entries.push_back({replica.hard.term,
                       partition::seal_entry({{}, environment_.clock.wall(), std::move(command)})});
  }

  void give_up(GroupId group, const catalog::Assignment& assignment) {
    const std::vector<Member>& members = assignment.placement->members;
    if (!is_sole_owner(group, assignment)) {
      // The replica's records go with the old log, so no checkpoint of it may be trusted any more.
      generations_[group] = storage::Generation(std::numeric_limits<std::uint64_t>::max());
      return report_.rebuilt.push_back(name_of(assignment));
    }
    const bool is_catalog = assignment.destination == nullptr;
    (is_catalog ? report_.kept : report_.emptied).push_back(name_of(assignment));
    partition::SavedPartition first = first_state(*opened_.catalog, assignment);
    first.ownership = {assignment.partition->route()};
    if (is_catalog) first.machine = encode(*opened_.catalog);
    const LogPosition start{partition::kLogOrigin.index + 1, partition::kLogOrigin.term};
    storage::Checkpoint& empty = checkpoints_.emplace_back(
        storage::Checkpoint{group,
                            members,
                            opened_.recovered.log.checkpoints[group] + kSkipped,
                            {start.term, NodeId()},
                            {start, encode(first), {}},
                            {}});
    mark(empty, assignment);
    for (const FileInfo& file : files_) {
      if (storage::parse_group_name(file.name) == group) set_aside_.push_back(file.name);
    }
  }

  void write_next() {
    if (checkpoints_.empty()) return begin_log();
    const storage::Checkpoint checkpoint = std::move(checkpoints_.back());
    checkpoints_.pop_back();
    generations_[checkpoint.group] = checkpoint.generation;
    const std::string name = storage::checkpoint_name(checkpoint.group);
    volume_.remove(storage::draft_name(name));
    volume_.replace(name, storage::seal(storage::kCheckpointFormat, checkpoint), lifetime_.watch(),
                    [this] { write_next(); });
  }

  void begin_log() {
    storage::LogState log{.checkpoints = std::move(generations_),
                          .witnessed = std::move(opened_.recovered.log.witnessed)};
    for (const FileInfo& file : files_) {
      if (const auto number = storage::parse_log_name(file.name)) log.dead_files.push_back(*number);
    }
    log.last_file = (log.dead_files.empty() ? LogFileNumber() : log.dead_files.back()) + kSkipped;
    log.first_live = log.last_file + 1;
    // A new list of runs, so that the peers do not take the lost records for a rollback.
    log.runs = {{RunId(), log.last_file}};
    wal_.emplace(volume_, environment_, trace::Tracer(),
                 storage::Wal::Settings{opened_.identity.salt}, std::move(log),
                 [this] { volume_.sync_directory([this] { done_(report_); }); });
  }

  Environment environment_;
  SalvageOptions options_;
  Completion<Salvage> done_;
  storage::Volume volume_;
  OpenedDirectory opened_;
  std::vector<FileInfo> files_;
  std::map<std::string, std::uint64_t> sizes_;
  Assignments assignments_;
  std::optional<Mending> mending_;
  std::optional<TableSalvage> table_;
  std::optional<SegmentSalvage> segments_;
  std::set<GroupId> with_rows_dropped_;
  /// Those, and the replicas that have given up messages.
  std::set<GroupId> with_losses_;
  Salvage report_;
  std::vector<storage::Checkpoint> checkpoints_;
  std::map<GroupId, storage::Generation> generations_;
  std::vector<std::string> set_aside_;
  std::optional<storage::Wal> wal_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<void> salvage(Environment environment, Disk& disk, Completion<Salvage> done,
                              SalvageOptions options) {
  return std::make_shared<Salvager>(environment, disk, std::move(done), options);
}

}  // namespace weir::node
