#include "core/broker/backup/backup.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "core/broker/backup/format.h"
#include "core/broker/backup/target.h"
#include "core/partition/messages.h"
#include "core/routing/cluster.h"
#include "core/routing/outbox.h"

namespace weir::backup {
namespace {

/// Each round copies the partitions that were made during the one before.
constexpr int kMaxRounds = 100;

/// Reads the catalog, copies each partition that it lacks, and does so again until it lacks none.
/// After a setback it reads the catalog again too, and goes on from the bytes that it has.
class Backup {
 public:
  Backup(Environment environment, Disk& disk, BackupOptions options, Completion<Summary> done)
      : environment_(environment),
        timeout_(options.timeout),
        done_(std::move(done)),
        cluster_(environment, std::move(options.servers), "", std::move(options.login), [] {}),
        target_(disk, [this](const Error& why) { on_failure(why); }),
        contents_{environment.clock.wall(), {}},
        pause_(environment.clock),
        deadline_(environment.clock) {
    target_.claim([this] {
      note_progress();
      read_catalog();
    });
  }

 private:
  struct Place {
    std::string label;
    Route route;
    std::vector<NodeId> members;
  };

  struct Copy {
    /// Which of its members is asked.
    std::size_t turn = 0;
    /// Once a leader has named a recent enough index, any member that has reached it will do.
    LogIndex recent;
    storage::Manifest held;
    /// The most bytes that any try has had. Only more than that is progress.
    std::uint64_t furthest = 0;
    /// Set when it is whole.
    std::optional<Digest> image;
  };

  using ImageHandler = std::function<void(storage::Image)>;

  void read_catalog() {
    cluster_.fetch_map(
        CatalogVersion(), /*fresh=*/false, lifetime_.guard([this](const Result<void>& got) {
          if (!got) {
            const bool hopeless = got.error().code == ErrorCode::denied;
            return hopeless ? target_.volume().fail(got.error()) : stumble(got.error());
          }
          const wire::PartitionMap& own = cluster_.map().catalog;
          copies_[kCatalogPartition].recent = LogIndex();
          fetch_image({"the catalog", own.route, own.members},
                      [this](const storage::Image& image) { plan(image); });
        }));
  }

  void plan(const storage::Image& image) {
    const auto saved = partition::decode_partition(image.state);
    auto catalog = saved ? decode<catalog::Catalog>(saved->machine) : std::nullopt;
    if (!catalog) return give_up_on_answer();
    contents_.catalog = std::move(*catalog);
    pending_.clear();
    for (const auto& [name, destination] : contents_.catalog.destinations) {
      for (const catalog::Partition& partition : destination.partitions) {
        if (partition.owner.members.empty()) return give_up_on_answer();
        if (copies_[partition.id].image) continue;
        pending_.push_back({label_of(name, destination, partition), partition.route(),
                            nodes_of(partition.owner.members)});
      }
    }
    pending_.empty() ? finish() : copy_next();
  }

  void copy_next() {
    if (pending_.empty()) {
      if (++rounds_ < kMaxRounds) return read_catalog();
      return target_.volume().fail(
          {ErrorCode::overloaded, "partitions are being made faster than they can be copied"});
    }
    fetch_image(pending_.front(), [this](storage::Image image) {
      image_ = std::move(image);
      file_ = image_.files.begin();
      copy_files();
    });
  }

  void fetch_image(Place place, ImageHandler fetched) {
    place_ = std::move(place);
    encoded_.clear();
    ask_image(copy().recent, std::move(fetched));
  }

  void ask_image(LogIndex index, ImageHandler fetched) {
    ask<partition::ImagePart>(
        {{}, partition::AskImage{index, encoded_.size()}},
        [this, fetched = std::move(fetched)](const partition::ImagePart& part) {
          if (copy().recent == LogIndex()) copy().recent = part.index;
          encoded_.append(part.bytes.view());
          reach(encoded_.size());
          if (encoded_.size() < part.total) return ask_image(part.index, fetched);
          reached_ = encoded_.size();
          auto image = decode<storage::Image>(Bytes(std::exchange(encoded_, {})));
          image ? fetched(std::move(*image)) : give_up_on_answer();
        });
  }

  void copy_files() {
    for (; file_ != image_.files.end(); ++file_) {
      const auto& [id, whole] = *file_;
      storage::FilePrefix& held = copy().held[id];
      if (held.size < whole.size) return copy_piece(held);
      if (held != whole) {
        target_.volume().remove(file_name(place_.route.partition, id));
        const bool overtaken = std::exchange(held, {}).size > whole.size;
        if (overtaken) return copy_piece(held);
        ++copy().turn;
        return stumble(storage::damaged(storage::file_name(place_.route.group, id),
                                        "its copy fails its checksum"));
      }
      reached_ += whole.size;
    }
    store_image();
  }

  void copy_piece(storage::FilePrefix& held) {
    ask<partition::FilePart>(
        {{}, partition::AskFile{file_->first, held.size, file_->second.size}},
        [this, &held](const partition::FilePart& part) {
          if (part.bytes.size() > file_->second.size - held.size) return give_up_on_answer();
          const std::uint64_t offset = std::exchange(held, held.extended(part.bytes.view())).size;
          reach(reached_ + held.size);
          target_.volume().write(file_name(place_.route.partition, file_->first), offset,
                                 part.bytes, [this] { copy_files(); });
        });
  }

  void store_image() {
    storage::Volume& volume = target_.volume();
    const PartitionId partition = place_.route.partition;
    const Bytes sealed = storage::seal(kImageFormat, image_);
    copy().image = Digest(hash(sealed.view()));
    copy().held = image_.files;
    copy().furthest = reached_;
    // A slow disk is no reason to give up.
    deadline_.cancel();
    const Callback synced = after_calls(image_.files.size() + 1, [this] {
      pending_.pop_front();
      note_progress();
      copy_next();
    });
    for (const auto& [id, whole] : image_.files) {
      if (whole.size == 0) volume.write(file_name(partition, id), 0, Bytes());
      volume.sync(file_name(partition, id), synced);
    }
    volume.write(image_name(partition), 0, sealed);
    volume.sync(image_name(partition), synced);
  }

  void finish() {
    deadline_.cancel();
    Summary summary{contents_.catalog.cluster};
    std::set<std::string> needed;
    for (const auto& [partition, owner] : catalog::owners(contents_.catalog)) {
      const Copy& whole = copies_.at(partition);
      contents_.images[partition] = whole.image.value();
      needed.insert(image_name(partition));
      for (const auto& [id, file] : whole.held) needed.insert(file_name(partition, id));
      ++summary.partitions;
      summary.bytes += whole.furthest;
    }
    target_.keep_only(std::move(needed), [this, summary] {
      target_.volume().replace(kContentsFile, storage::seal(kContentsFormat, contents_),
                               lifetime_.watch(), [this, summary] { done_(summary); });
    });
  }

  /// One try at the member whose turn it is. The part is not empty.
  template <class Part>
  void ask(const partition::Question& question, std::function<void(const Part&)> answered) {
    const NodeId node = place_.members[copy().turn % place_.members.size()];
    const auto handle = [=, this](const wire::ResponseBody& response) {
      if (const auto* answer = std::get_if<wire::Answer>(&response)) {
        const std::optional<partition::Gift> gift = decode<partition::Gift>(answer->body);
        if (!gift) return give_up_on_answer();
        const auto* part = std::get_if<Part>(&*gift);
        if (part != nullptr && !part->bytes.empty()) return answered(*part);
        ++copy().turn;
        return stumble({ErrorCode::unavailable,
                        fmt::format("node {} does not have what is being copied", node)});
      }
      if (!routing::worth_retrying(response)) {
        return target_.volume().fail(routing::failure_of(response));
      }
      const auto* redirect = std::get_if<wire::NotLeader>(&response);
      const auto leader = std::ranges::find(place_.members, redirect ? redirect->leader : NodeId());
      if (leader == place_.members.end()) {
        ++copy().turn;
        return stumble(routing::failure_of(response));
      }
      copy().turn = static_cast<std::size_t>(leader - place_.members.begin());
      retry(routing::failure_of(response), [=, this] { ask(question, answered); });
    };
    cluster_.call(cluster_.address_of(node), wire::GetCopy{place_.route, encode(question)},
                  lifetime_.guard(handle), routing::Link::Patience::brief);
  }

  [[nodiscard]] Copy& copy() { return copies_[place_.route.partition]; }

  void reach(std::uint64_t bytes) {
    if (bytes <= copy().furthest) return;
    copy().furthest = bytes;
    note_progress();
  }

  void note_progress() {
    backoff_.reset();
    deadline_.set(timeout_, [this] { target_.volume().fail(routing::timed_out(last_failure_)); });
  }

  void retry(Error why, Callback again) {
    if (!place_.label.empty())
      why.message = fmt::format("copying {}: {}", place_.label, why.message);
    last_failure_ = std::move(why);
    pause_.set(backoff_.next(environment_.random), std::move(again));
  }

  void stumble(Error why) {
    retry(std::move(why), [this] { read_catalog(); });
  }

  void give_up_on_answer() {
    target_.volume().fail({ErrorCode::protocol, "a node's answer cannot be decoded"});
  }

  void on_failure(const Error& why) {
    lifetime_.renew();
    pause_.cancel();
    deadline_.cancel();
    done_(fail(why));
  }

  Environment environment_;
  Duration timeout_;
  Completion<Summary> done_;
  routing::Cluster cluster_;
  Target target_;
  Contents contents_;
  std::map<PartitionId, Copy> copies_;
  std::deque<Place> pending_;
  int rounds_ = 0;

  // The copy in progress.
  Place place_;
  std::string encoded_;
  storage::Image image_;
  storage::Manifest::const_iterator file_;
  /// The bytes of its image and of the files before `file_`.
  std::uint64_t reached_ = 0;

  std::optional<Error> last_failure_;
  routing::Backoff backoff_;
  Timer pause_;
  Timer deadline_;
  Lifetime lifetime_;
};

}  // namespace

std::shared_ptr<void> take_backup(Environment environment, Disk& target, BackupOptions options,
                                  Completion<Summary> done) {
  return std::make_shared<Backup>(environment, target, std::move(options), std::move(done));
}

}  // namespace weir::backup
