#include "core/node/backup/backup.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/base/assert.h"
#include "core/node/backup/cut.h"
#include "core/node/backup/format.h"
#include "core/node/backup/target.h"
#include "core/routing/producer.h"

namespace weir::backup {
namespace {

/// A cut is lost if a partition is made during it, or a leader goes before its snapshot is copied.
constexpr int kMaxCuts = 100;
/// Up to this much, snapshots are fetched ahead of the disk, which leaves less time to lose a cut.
constexpr std::size_t kMaxUnwrittenBytes = std::size_t{64} << 20U;

Places places_in(const catalog::Catalog& catalog) {
  Places places;
  for (const auto& [name, destination] : catalog.destinations) {
    for (const catalog::Partition& partition : destination.partitions) {
      places[partition.id] = {catalog::name_of(name, destination, partition), partition.route(),
                              nodes_of(partition.owner.members)};
    }
  }
  return places;
}

/// Takes a cut, and copies first its snapshots, which only the leaders have, and then the files
/// that those name, from any replica. If the cut is lost it takes another, and keeps the bytes that
/// it has of the files: those only grow.
class Backup {
 public:
  Backup(Environment environment, Disk& disk, BackupOptions options, Completion<Summary> done)
      : environment_(environment),
        timeout_(options.timeout),
        done_(std::move(done)),
        cluster_(environment, std::move(options.servers), "", std::move(options.login), [] {}),
        cut_(environment, cluster_, options.pause, std::move(options.at_cut)),
        catalog_pin_(cut_.id()),
        target_(disk, [this](const Error& why) { on_failure(why); }),
        contents_{environment.clock.wall(), {}},
        retry_(environment),
        deadline_(environment.clock) {
    target_.claim([this] {
      note_progress();
      take_cut();
    });
  }

 private:
  struct Copy {
    /// Which of the partition's members is asked.
    std::size_t turn = 0;
    storage::Manifest held;
    /// The size of its snapshot in the cut, and the files that it names.
    std::uint64_t snapshot_bytes = 0;
    storage::Manifest wanted;
    /// The most bytes that any try at this cut has had. Only more than that is progress.
    std::uint64_t furthest = 0;
    /// How many members have lacked a file since the last progress.
    std::size_t misses = 0;
  };

  using CatalogHandler = std::function<void(catalog::Catalog)>;
  using SnapshotHandler = std::function<void(storage::Snapshot)>;
  using AnswerHandler = std::function<void(const wire::Answer&)>;

  /// Tries until it has the current catalog.
  void read_catalog(const CatalogHandler& got) {
    recover_ = [this, got] { read_catalog(got); };
    const auto decode_catalog = [this, got](const storage::Snapshot& snapshot) {
      call(partition::DropCut{catalog_pin_}, [](const wire::ResponseBody&) {});
      const auto saved = partition::decode_partition(snapshot.state);
      auto catalog = saved ? decode<catalog::Catalog>(saved->machine) : std::nullopt;
      if (!catalog) return give_up_on_answer();
      places_ = places_in(*catalog);
      const auto unplaced = [](const auto& each) { return each.second.members.empty(); };
      std::ranges::any_of(places_, unplaced) ? give_up_on_answer() : got(std::move(*catalog));
    };
    cluster_.await_map(retry_, {}, [=, this](const Result<void>& mapped) {
      if (!mapped) return target_.volume().fail(mapped.error());
      const wire::PartitionMap& own = cluster_.map().catalog;
      place_ = {"the catalog", own.route, own.members};
      ++catalog_pin_.attempt;
      ask(partition::PinSnapshot{catalog_pin_, /*paused=*/false},
          [=, this](const wire::Answer&) { fetch_snapshot(catalog_pin_, decode_catalog); });
    });
  }

  void take_cut() {
    cut_.release_all();
    if (cuts_ == kMaxCuts) {
      return target_.volume().fail(
          {ErrorCode::unavailable,
           fmt::format("the backup had to begin again {} times, the last because of this: {}",
                       kMaxCuts, retry_.last_failure().value().message)});
    }
    read_catalog([this](const catalog::Catalog&) {
      cut_.take(places_, [this](const Result<void>& taken) {
        if (!taken && taken.error().code != ErrorCode::unavailable) {
          return target_.volume().fail(taken.error());
        }
        if (!taken) return retry_.back_off(taken.error(), [this] { take_cut(); });
        ++cuts_;
        read_catalog([this, covered = places_](catalog::Catalog after) {
          adopt_cut(covered, std::move(after));
        });
      });
    });
  }

  /// The catalog is from after the cut, so it has every rule and program that a partition follows.
  void adopt_cut(const Places& covered, catalog::Catalog after) {
    contents_.catalog = std::move(after);
    contents_.snapshots.clear();
    pending_.clear();
    for (const auto& [partition, place] : places_) {
      if (!covered.contains(partition)) {
        return retry_.back_off({ErrorCode::unavailable, place.label + " was made meanwhile"},
                               [this] { take_cut(); });
      }
      copies_[partition].furthest = 0;
      pending_.push_back(partition);
    }
    copy_next_snapshot();
  }

  void copy_next_snapshot() {
    if (pending_.empty()) {
      for (const auto& [partition, digest] : contents_.snapshots) pending_.push_back(partition);
      return copy_next_partition();
    }
    recover_ = [this] { take_cut(); };
    place_ = cut_.leader_of(pending_.front());
    fetch_snapshot(cut_.id(), [this](storage::Snapshot snapshot) {
      const PartitionId partition = place_.route.partition;
      const Bytes sealed = storage::seal(kSnapshotFormat, snapshot);
      contents_.snapshots[partition] = Digest(hash(sealed.view()));
      copy().snapshot_bytes = reached_;
      copy().wanted = std::move(snapshot.files);
      pending_.pop_front();
      storage::Volume& volume = target_.volume();
      // The snapshot file of an earlier cut may be longer than this one.
      if (cuts_ > 1) volume.remove(snapshot_name(partition));
      const Callback go_on = [this] { copy_next_snapshot(); };
      const bool waits = volume.bytes_being_written() + sealed.size() > kMaxUnwrittenBytes;
      volume.write(snapshot_name(partition), 0, sealed, waits ? go_on : Callback());
      if (!waits) go_on();
    });
  }

  void fetch_snapshot(partition::CutId cut, const SnapshotHandler& fetched) {
    encoded_.clear();
    fetch_snapshot_part(cut, fetched);
  }

  void fetch_snapshot_part(partition::CutId cut, const SnapshotHandler& fetched) {
    ask_part<partition::SnapshotPart>(
        partition::ReadSnapshot{cut, encoded_.size()},
        [=, this](const partition::SnapshotPart& part) {
          encoded_.append(part.bytes.view());
          reach(encoded_.size());
          if (encoded_.size() < part.total) return fetch_snapshot_part(cut, fetched);
          reached_ = encoded_.size();
          auto snapshot = decode<storage::Snapshot>(Bytes(std::exchange(encoded_, {})));
          snapshot ? fetched(std::move(*snapshot)) : give_up_on_answer();
        });
  }

  void copy_next_partition() {
    if (pending_.empty()) return finish();
    const auto place = places_.find(pending_.front());
    if (place == places_.end()) {
      return retry_.back_off(
          {ErrorCode::unavailable, "a partition was deleted before it was copied"},
          [this] { take_cut(); });
    }
    place_ = place->second;
    recover_ = [this] {
      // Only the leader keeps the files that the machine has dropped since the cut.
      if (copy().misses >= 2 * place_.members.size()) return take_cut();
      read_catalog([this](const catalog::Catalog&) { copy_next_partition(); });
    };
    reached_ = copy().snapshot_bytes;
    file_ = copy().wanted.begin();
    copy_files();
  }

  void copy_files() {
    for (; file_ != copy().wanted.end(); ++file_) {
      const auto& [id, whole] = *file_;
      storage::FilePrefix& held = copy().held[id];
      if (held.size < whole.size) return copy_piece(held);
      if (held != whole) {
        target_.volume().remove(file_name(place_.route.partition, id));
        held = {};
        return stumble(storage::damaged(
            storage::file_name(place_.route.group, id),
            "its copy fails its checksum (if no replica has a sound copy, use `weir salvage`)"));
      }
      reached_ += whole.size;
    }
    sync_partition();
  }

  void copy_piece(storage::FilePrefix& held) {
    WEIR_ASSERT(held.size < file_->second.size);
    ask_part<partition::FilePart>(
        partition::AskFile{file_->first, held.size, file_->second.size},
        [this, &held](const partition::FilePart& part) {
          if (part.bytes.size() > file_->second.size - held.size) return give_up_on_answer();
          const std::uint64_t offset = std::exchange(held, held.extended(part.bytes.view())).size;
          reach(reached_ + held.size);
          target_.volume().write(file_name(place_.route.partition, file_->first), offset,
                                 part.bytes, [this] { copy_files(); });
        });
  }

  void sync_partition() {
    storage::Volume& volume = target_.volume();
    const PartitionId partition = place_.route.partition;
    cut_.release(partition);
    // A slow disk is no reason to give up.
    deadline_.cancel();
    const Callback synced = after_calls(copy().wanted.size() + 1, [this] {
      pending_.pop_front();
      note_progress();
      copy_next_partition();
    });
    for (const auto& [id, whole] : copy().wanted) {
      if (whole.size == 0) volume.write(file_name(partition, id), 0, Bytes());
      volume.sync(file_name(partition, id), synced);
    }
    volume.sync(snapshot_name(partition), synced);
  }

  void finish() {
    // The contents file marks the backup as complete, so it is written after all partitions.
    WEIR_ASSERT(pending_.empty());
    cut_.release_all();
    deadline_.cancel();
    Summary summary{contents_.catalog.cluster, contents_.snapshots.size()};
    std::set<std::string> needed;
    for (const auto& [partition, digest] : contents_.snapshots) {
      const Copy& whole = copies_.at(partition);
      needed.insert(snapshot_name(partition));
      summary.bytes += whole.snapshot_bytes;
      for (const auto& [id, file] : whole.wanted) {
        needed.insert(file_name(partition, id));
        summary.bytes += file.size;
      }
    }
    target_.keep_only(std::move(needed), [this, summary] {
      target_.volume().replace(kContentsFile, storage::seal(kContentsFormat, contents_),
                               lifetime_.watch(), [this, summary] { done_(summary); });
    });
  }

  [[nodiscard]] Copy& copy() { return copies_[place_.route.partition]; }
  /// The member whose turn it is.
  [[nodiscard]] NodeId source() { return place_.member(copy().turn); }

  void call(const partition::BackupRequest& request, routing::Link::Handler handler) {
    cluster_.call(cluster_.address_of(source()), wire::GetCopy{place_.route, encode(request)},
                  lifetime_.guard(std::move(handler)), routing::Link::Patience::brief);
  }

  /// One try. A node that is only busy, or that names the leader, gets another.
  void ask(const partition::BackupRequest& request, const AnswerHandler& answered) {
    call(request, [=, this](const wire::ResponseBody& response) {
      if (const auto* answer = std::get_if<wire::Answer>(&response)) return answered(*answer);
      const Error why = routing::failure_of(response);
      if (!routing::worth_retrying(response)) return target_.volume().fail(why);
      if (!place_.follow_redirect(response, copy().turn) && why.code != ErrorCode::overloaded) {
        return stumble(why);
      }
      retry_.back_off(located(why), [=, this] { ask(request, answered); });
    });
  }

  /// The part is not empty.
  template <class Part>
  void ask_part(const partition::BackupRequest& request, std::function<void(const Part&)> got) {
    ask(request, [this, got = std::move(got)](const wire::Answer& answer) {
      const std::optional<partition::TransferPart> answer_part =
          decode<partition::TransferPart>(answer.body);
      if (!answer_part) return give_up_on_answer();
      const auto* part = std::get_if<Part>(&*answer_part);
      if (part != nullptr && !part->bytes.empty()) return got(*part);
      ++copy().misses;
      std::string wanted = "its snapshot";
      if constexpr (std::is_same_v<Part, partition::FilePart>) {
        wanted = fmt::format("a good copy of '{}'",
                             storage::file_name(place_.route.group, file_->first));
      }
      stumble({ErrorCode::unavailable, fmt::format("node {} does not have {}", source(), wanted)});
    });
  }

  void reach(std::uint64_t bytes) {
    if (bytes <= copy().furthest) return;
    copy().furthest = bytes;
    copy().misses = 0;
    note_progress();
  }

  void note_progress() {
    retry_.note_progress();
    deadline_.set(timeout_, [this] { target_.volume().fail(retry_.timed_out()); });
  }

  [[nodiscard]] Error located(const Error& why) const {
    return {why.code, fmt::format("copying {}: {}", place_.label, why.message)};
  }

  void stumble(const Error& why) {
    ++copy().turn;
    retry_.back_off(located(why), recover_);
  }

  void give_up_on_answer() {
    target_.volume().fail({ErrorCode::protocol, "a node's answer cannot be decoded"});
  }

  void on_failure(const Error& why) {
    lifetime_.renew();
    cut_.release_all();
    retry_.cancel();
    deadline_.cancel();
    done_(fail(why));
  }

  Environment environment_;
  Duration timeout_;
  Completion<Summary> done_;
  routing::Cluster cluster_;
  Cut cut_;
  int cuts_ = 0;
  partition::CutId catalog_pin_;
  Target target_;
  Contents contents_;
  /// Where the partitions are, according to the latest catalog.
  Places places_;
  std::map<PartitionId, Copy> copies_;
  /// The partitions whose snapshots, or later whose files, are still to be copied.
  std::deque<PartitionId> pending_;

  // The copy in progress.
  Place place_;
  /// What to do next after a member has failed a request.
  Callback recover_;
  std::string encoded_;
  storage::Manifest::const_iterator file_;
  /// The bytes of its snapshot and of the files before `file_`.
  std::uint64_t reached_ = 0;

  routing::Retry retry_;
  Timer deadline_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<void> take_backup(Environment environment, Disk& target, BackupOptions options,
                                  Completion<Summary> done) {
  return std::make_shared<Backup>(environment, target, std::move(options), std::move(done));
}

}  // namespace weir::backup
