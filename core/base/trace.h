#pragma once

// What a node tells the outside about itself. Checkers, aimed faults and logs read this one stream.
// Each event has a name, and lists its fields to `visit` as (name, value) pairs.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "core/base/ids.h"
#include "core/base/probes.h"
#include "weir/io.h"

namespace weir::trace {

enum class Level : std::uint8_t { info, warning, error };

/// A sentence for the operator.
struct Notice {
  static constexpr std::string_view kName = "notice";
  Level level = Level::info;
  std::string text;
  void fields(auto&& visit) const { visit("level", level), visit("text", text); }
};

struct ProbeHit {
  static constexpr std::string_view kName = "probe";
  Probe probe{};
  void fields(auto&& visit) const { visit("probe", kProbeNames[static_cast<std::size_t>(probe)]); }
};

/// Steps of a node's storage, each reported just as its disk operations have been issued.
enum class StorageStep : std::uint8_t {
  recovery,
  log_sync,
  log_roll,
  file_replace,
  replica_removal
};

struct StorageBusy {
  static constexpr std::string_view kName = "storage";
  StorageStep step{};
  void fields(auto&& visit) const { visit("step", step); }
};

/// The replica's term or vote has changed, and is on its way to the disk.
struct Voted {
  static constexpr std::string_view kName = "voted";
  GroupId group;
  Term term;
  NodeId candidate;  ///< Zero if it has only learned of the term.
  void fields(auto&& visit) const {
    visit("group", group), visit("term", term), visit("for", candidate);
  }
};

/// The replica has told a peer that it votes for `candidate`, or that its log is durable up to
/// `stored`. Only one of those two fields is set.
struct Promised {
  static constexpr std::string_view kName = "promised";
  GroupId group;
  Term term;
  NodeId candidate;
  LogIndex stored;
  void fields(auto&& visit) const {
    visit("group", group), visit("term", term), visit("for", candidate), visit("stored", stored);
  }
};

/// The replica begins to vote, with what its disk holds.
struct Resumed {
  static constexpr std::string_view kName = "resumed";
  PartitionId partition;
  GroupId group;
  Term term;
  NodeId candidate;
  LogIndex stored;
  void fields(auto&& visit) const {
    visit("partition", partition), visit("group", group), visit("term", term);
    visit("for", candidate), visit("stored", stored);
  }
};

struct LeadershipChanged {
  static constexpr std::string_view kName = "leadership";
  PartitionId partition;
  GroupId group;
  Term term;
  bool leader = false;
  void fields(auto&& visit) const {
    visit("partition", partition), visit("group", group), visit("term", term),
        visit("leader", leader);
  }
};

// Every replica reports the next six as it applies its log, and again when it replays the log
// after a restart. `group` is the group of the reporting replica. A handoff's target continues the
// source's log, so up to the freeze it reports the source's entries, under the same indexes.

/// The replica has applied an entry, or has loaded a snapshot, and its state now has this digest.
struct Applied {
  static constexpr std::string_view kName = "applied";
  PartitionId partition;
  GroupId group;
  LogIndex index;
  Digest digest;
  void fields(auto&& visit) const {
    visit("partition", partition), visit("group", group), visit("index", index),
        visit("digest", digest);
  }
};

/// A request has changed the partition. `expected` is the route that the request named.
struct Written {
  static constexpr std::string_view kName = "written";
  GroupId group;
  LogIndex index;
  Route expected;
  Sequence sequence;
  void fields(auto&& visit) const {
    visit("partition", expected.partition), visit("group", group), visit("index", index);
    visit("expected_group", expected.group), visit("epoch", expected.epoch),
        visit("sequence", sequence);
  }
};

/// A write was refused because the partition is frozen or has another route than `expected`.
/// `index` is zero for a write refused on arrival, which only the leader reports.
struct Fenced {
  static constexpr std::string_view kName = "fenced";
  LogIndex index;
  Route expected;
  void fields(auto&& visit) const {
    visit("partition", expected.partition), visit("index", index);
    visit("expected_group", expected.group), visit("epoch", expected.epoch);
  }
};

/// The fields that the three steps of a handoff share. `digest` covers the partition's contents.
struct HandoffStep {
  GroupId group;
  LogIndex index;
  Route route;  ///< The partition's route after the step.
  HandoffId handoff;
  Digest digest;
  void fields(auto&& visit) const {
    visit("partition", route.partition), visit("group", group), visit("index", index);
    visit("owner", route.group), visit("epoch", route.epoch), visit("handoff", handoff);
    visit("digest", digest);
  }
};
struct Frozen : HandoffStep {
  static constexpr std::string_view kName = "frozen";
};
struct Thawed : HandoffStep {
  static constexpr std::string_view kName = "thawed";
};
struct Activated : HandoffStep {
  static constexpr std::string_view kName = "activated";
};

enum class Decision : std::uint8_t { begun, committed, aborted, ended };

/// A replica of the catalog has applied a decision. Reported again when it replays its log.
struct HandoffDecided {
  static constexpr std::string_view kName = "handoff";
  PartitionId partition;
  HandoffId handoff;
  Decision decision{};
  void fields(auto&& visit) const {
    visit("partition", partition), visit("handoff", handoff), visit("decision", decision);
  }
};

enum class ReplicaStep : std::uint8_t {
  created,
  fetching_image,
  installing_image,
  checkpointing,
  promoted,  ///< A handoff's target has everything up to the freeze, and now votes.
  removed,
};

struct ReplicaChanged {
  static constexpr std::string_view kName = "replica";
  PartitionId partition;
  GroupId group;
  ReplicaStep step{};
  void fields(auto&& visit) const {
    visit("partition", partition), visit("group", group), visit("step", step);
  }
};

/// The replica's digest at `index` is not the one that a quorum had there.
struct Diverged {
  static constexpr std::string_view kName = "diverged";
  PartitionId partition;
  GroupId group;
  LogIndex index;
  void fields(auto&& visit) const {
    visit("partition", partition), visit("group", group), visit("index", index);
  }
};

/// The node has found damage. `file` names a segment or an index, and is empty for any other file.
struct DamageFound {
  static constexpr std::string_view kName = "damage";
  std::string file;
  void fields(auto&& visit) const { visit("file", file); }
};

/// The log needs bytes of this segment, until its replica has a checkpoint of a later generation.
struct Sideloaded {
  static constexpr std::string_view kName = "sideloaded";
  std::string file;
  std::uint64_t generation = 0;
  void fields(auto&& visit) const { visit("file", file), visit("generation", generation); }
};

using Event = std::variant<Notice, ProbeHit, StorageBusy, Voted, LeadershipChanged, Applied,
                           Written, Fenced, Frozen, Thawed, Activated, HandoffDecided,
                           ReplicaChanged, Diverged, Promised, Resumed, DamageFound, Sideloaded>;

std::string_view to_string(Level level);
std::string_view to_string(StorageStep step);
std::string_view to_string(Decision decision);
std::string_view to_string(ReplicaStep step);
/// The event's name and its fields as `name=value`, on one line.
std::string describe(const Event& event);

class Sink : public Interface {
 public:
  /// Called on the loop, in the middle of the node's work: it must not call back into the node.
  virtual void record(const Event& event) = 0;
  /// Whether the sink wants the events that come with every write: probes, `StorageBusy`,
  /// `Applied`, `Promised`, `Resumed`, `Sideloaded`, `Written` and `Fenced`. Asked once.
  [[nodiscard]] virtual bool wants_detail() const = 0;
};

/// A cheap handle on a sink, or on none.
class Tracer {
 public:
  Tracer() = default;
  explicit Tracer(Sink& sink) : sink_(&sink), detailed_(sink.wants_detail()) {}

  [[nodiscard]] bool detailed() const { return detailed_; }

  void emit(const Event& event) const {
    if (sink_ != nullptr) sink_->record(event);
  }
  void notice(Level level, std::string text) const { emit(Notice{level, std::move(text)}); }
  /// `file` is a segment or an index, or else empty.
  void damage(std::string text, std::string file = {}) const {
    notice(Level::error, std::move(text));
    emit(DamageFound{std::move(file)});
  }
  void probe(Probe probe, bool reached = true) const {
    if (detailed_ && reached) sink_->record(ProbeHit{probe});
  }
  void fenced(LogIndex index, const Route& expected) const {
    if (detailed_) sink_->record(Fenced{index, expected});
  }
  void busy(StorageStep step) const {
    if (detailed_) sink_->record(StorageBusy{step});
  }

 private:
  Sink* sink_ = nullptr;
  bool detailed_ = false;
};

}  // namespace weir::trace
