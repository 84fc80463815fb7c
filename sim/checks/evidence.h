#pragma once

// Everything that the checks know of a run.

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/base/trace.h"
#include "sim/checks/cluster/access_record.h"
#include "sim/checks/cluster/backup_record.h"
#include "sim/checks/history.h"
#include "sim/checks/protocols/http_record.h"
#include "sim/checks/protocols/kafka_record.h"
#include "sim/checks/protocols/mqtt_record.h"
#include "sim/checks/streams/timeline.h"
#include "sim/checks/timers_record.h"
#include "sim/checks/tracking/record.h"

namespace weir::sim {

/// An event of one node's trace.
struct Report {
  Duration time;
  NodeId node;
  trace::Event event;
};

/// Work that had to end within a bound, because no fault stood in its way.
struct Deadline {
  std::string work;
  Duration began;
  Duration bound;
  bool met = false;
  /// If it was not met, what was still open.
  std::vector<std::string> open{};
};

/// A time in which a partition had no leader, and nothing kept its members from electing one.
struct Outage {
  PartitionId partition;
  Duration from{};
  Duration to{};
};

/// The least that a node held of something, in the time that it had to let go of it.
struct Gauge {
  NodeId node;
  std::string_view what;
  std::uint64_t held = 0;
  std::uint64_t bound = 0;
};

using Log = std::vector<StoredMessage>;

/// What a stream's partition held when it was read at the end.
struct Remains {
  Offset earliest;
  Log messages{};
  /// A call of `offsets` after the healthy cluster had been idle for as long as retention needs.
  const Operation* at_rest = nullptr;

  [[nodiscard]] Offset next() const { return earliest + messages.size(); }
};

/// From a fault's start until the cluster has surely got over it.
struct FaultWindow {
  Duration from;
  Duration to;
  /// The host of the only client that it touches. Empty if it may touch anyone.
  std::string client{};

  [[nodiscard]] bool touches(std::string_view host, Duration since, Duration until) const {
    return from <= until && to >= since && (client.empty() || client == host);
  }
};

/// A live message reaches its subscriber within this time, unless there is a fault.
inline constexpr Duration kLiveDelay = std::chrono::seconds(2);

/// Longer than any run, and short enough to be added to.
inline constexpr Duration kForEver = Duration::max() / 4;

struct Evidence {
  std::map<StreamName, Timeline> destinations;
  /// By name.
  std::map<std::string, StateOptions> states;
  History history;
  TrackingRecord tracking;
  TimersRecord timers;
  MqttRecord mqtt;
  KafkaRecord kafka;
  HttpRecord http;
  BackupRecord backup;
  AccessRecord access;
  /// What the replicas applied, who led them, and what the catalog decided. Of their promises, the
  /// last ones before each restart.
  std::vector<Report> reports;
  /// Of every partition that the run has been seen to have, as NAMESPACE/NAME/INDEX.
  std::map<PartitionId, std::string> partition_names;
  std::vector<Deadline> deadlines;
  Outage longest_outage;
  /// By the plan's timeouts.
  Duration failover_bound = kForEver;
  std::vector<Gauge> gauges;
  /// The cluster was not promised to survive its faults.
  bool safety_only = false;
  /// How much faster than true time any node's clock ever ran.
  std::int64_t fastest_drift_ppm = 0;
  /// Of the faults that can cost a subscriber messages.
  std::vector<FaultWindow> fault_windows;
  /// By host, when either end of any of its connections was closed.
  std::map<std::string, std::vector<Duration>, std::less<>> closings;
  /// What each connection has carried from its dialler, and the hosts of the nodes.
  std::vector<Passage> passages;
  std::vector<std::string> nodes;
  Duration link_timeout{};
  /// By client, when it was killed.
  std::map<std::string, Moment, std::less<>> deaths;
  std::size_t max_subscription_bytes = 0;

  /// Each stream's partitions. None, if the run did not get that far.
  std::map<PartitionName, Remains> logs;
  /// Likewise, the last call of `queue_counts` for each queue, once all of them had been drained.
  std::map<StreamName, const Operation*> drained;
  /// Likewise, the tokens that each register has held, from its first write on.
  std::map<RegisterName, std::vector<Token>> trails;

  /// The call that made a worker or a subscription.
  template <class T>
  [[nodiscard]] const T& opening(Handle handle) const {
    return std::get<T>(history.at(handle.value - 1).call);
  }
  /// Whether no fault touched this host between the two times.
  [[nodiscard]] bool calm(std::string_view host, Duration since, Duration until) const {
    return std::ranges::none_of(fault_windows, [&](const FaultWindow& window) {
      return window.touches(host, since, until);
    });
  }
  /// The shortest true time in which a partition's time can advance this far.
  [[nodiscard]] Duration shortest(Duration span) const {
    return span * 1'000'000 / (1'000'000 + fastest_drift_ppm);
  }
  /// The shortest true time for which an id is remembered. With no window, longer than any run.
  [[nodiscard]] Duration shortest_memory(Duration receipt_window) const {
    return receipt_window > Duration() ? shortest(receipt_window) : kForEver;
  }
};

}  // namespace weir::sim
