#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "reports/recording.h"
#include "sim/checks/evidence.h"
#include "sim/run/result.h"
#include "sim/world/world.h"

namespace weir::sim {

class ProgramHost;

/// Takes each line of a run's trace as it happens.
using Printer = std::function<void(const reports::TraceLine& line)>;

/// What a fault can be aimed at. It is told in the middle of the work of a node or of a client.
struct Step {
  Aim aim = Aim::none;
  /// Each is zero unless the step is known to concern a single one.
  NodeId node{};
  PartitionId partition{};
  std::uint32_t client = 0;
  ProgramHost* program = nullptr;
  /// A payload's type and key, a fake and its call, or a mark. Valid while the step is told.
  std::string_view subject{};
  std::string_view key{};
};

struct LogLine {
  Duration time{};
  std::string who;
  std::string text;
};
std::string describe(const LogLine& line);

/// From such as "n2", "c1.2/produce1" and "shop@c3#2".
std::string_view host_in(std::string_view who);

/// Everything that happens in a run passes through here, to be hashed, printed and kept as
/// evidence.
class Journal {
 public:
  /// `printer` may be empty.
  Journal(World& world, Printer printer) : world_(world), printer_(std::move(printer)) {
    constexpr std::size_t kUsualReports = 8192;
    evidence.reports.reserve(kUsualReports);
  }

  /// Unless it `counts`, it is shown and is no evidence.
  void record(NodeId node, const trace::Event& event, bool counts = true);
  /// A fault has made the node forget them, in a way that only its peers can tell.
  void forget_promises(NodeId node);
  /// A step of the simulator itself, such as a fault or a restart.
  void note(std::string_view who, std::string_view what);
  /// The same for a line that the run does not depend on, and that is not hashed.
  void remark(std::string_view who, std::string_view what) const;
  /// A warning or an error that a node, an application or a process has logged.
  void keep_complaint(std::string_view who, std::string_view what);
  [[nodiscard]] const std::deque<LogLine>& complaints() const { return complaints_; }
  /// That of the device which the job is named after, or else of the host.
  [[nodiscard]] std::optional<LogLine> last_note_of(std::string_view host,
                                                    std::string_view job) const;
  /// A step of an application.
  void track(const TrackingEvent& event);
  /// A node has lost its process, or has got a new one.
  void note_down(const std::string& host);
  void note_boot(const std::string& host, std::string_view what);
  /// What is no fault of the plan's, and yet explains a picture.
  void incident(std::string_view who, const std::string& what);
  /// The operation stays where it is for the rest of the run.
  Operation& invoke(std::string task, Call call);
  /// Its answer, if there is one, has been filled in.
  void complete(Operation& operation, std::optional<Error> error);

  /// Subscribers may have lost messages since `from`, and may until the cluster has got over it.
  void note_fault_window(Duration from, Duration aftermath = {}, std::string only_client = {}) {
    evidence.fault_windows.push_back(
        {from, world_.now() + aftermath + recovery_time, std::move(only_client)});
    world_.idleness().keep_awake_until(world_.now() + recovery_time);
  }

  /// A step that tells one situation from another.
  void note_step(std::string_view host, std::string_view step) {
    if (encounters != nullptr) encounters->note_step(host, step, world_.now());
  }

  Moment now() { return {world_.now(), ++moments_}; }
  reports::Instant instant() { return {world_.now(), ++moments_}; }
  [[nodiscard]] std::uint64_t hash() const { return mix(hash_, world_.scheduler().hash()); }

  Evidence evidence;
  ProbeCounts probes{};
  /// Null unless the run is part of a search, and its faults go on.
  Encounters* encounters = nullptr;
  /// By task, what it was last known to wait for.
  std::map<std::string, std::string> obstacles;
  /// In which nodes and clients notice every dead connection, and make a new one.
  Duration recovery_time{};
  std::function<void(const Step& step)> on_step;
  /// Null unless pictures are to be made of the run, which then has a printer too.
  reports::Recording* recording = nullptr;

 private:
  void print(std::string_view who, std::string_view what, PartitionId partition = {},
             std::uint64_t operation = 0) const;
  void show(NodeId node, const trace::Event& event);
  /// Of the host's open spells, those of this partition, or all.
  void end_spells(const std::string& host, std::optional<PartitionId> partition);
  void keep(NodeId node, const trace::Promised& promise);
  void keep(NodeId node, const trace::Resumed& resumed);

  World& world_;
  Printer printer_;
  /// By node and group, the latest vote and the latest word on the log.
  std::map<std::pair<NodeId, GroupId>, std::array<std::optional<Report>, 2>> promises_;
  std::deque<LogLine> complaints_;
  /// By host or device.
  std::map<std::string, LogLine, std::less<>> last_notes_;
  /// Only while the run is printed.
  std::map<GroupId, PartitionId> partitions_;
  std::map<std::pair<NodeId, PartitionId>, GroupId> led_;
  std::uint64_t hash_ = 0;
  std::uint64_t moments_ = 0;
};

}  // namespace weir::sim
