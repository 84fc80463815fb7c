#pragma once

// A simulated world: hosts, their processes and drives, and the network between them, on one thread
// and in virtual time. What happens in it depends on its seed alone.
//
//   World world(seed);
//   Host& host = world.add_host("n1");  // Others reach it at "n1:PORT".
//   Process& process = host.spawn();
//   process.disk().write("file", 0, Bytes("text"), [&](Result<void>) { written = true; });
//   world.run_until([&] { return written; });
//   host.cut_power();

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <string>

#include "sim/world/drive.h"
#include "sim/world/fabric.h"
#include "sim/world/idleness.h"
#include "sim/world/process.h"
#include "sim/world/rng.h"
#include "sim/world/scheduler.h"

namespace weir::sim {

class Host {
 public:
  Host(Scheduler& scheduler, Fabric& fabric, std::string name, Rng rng);

  [[nodiscard]] HostId id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  HostClock& clock() { return clock_; }
  Drive& drive() { return drive_; }

  /// A new process. Switches the host on if it was off.
  Process& spawn();
  /// Kills every process. The page cache survives, and peers see their connections close.
  void crash();
  /// Kills every process without telling its peers, and leaves the host off. Each unsynced sector
  /// and directory change survives with a chance of `keep_percent`.
  PowerLoss cut_power(std::uint32_t keep_percent = 50);

 private:
  Scheduler& scheduler_;
  Fabric& fabric_;
  std::string name_;
  HostId id_;
  Rng rng_;
  HostClock clock_;
  Drive drive_;
  std::deque<Process> processes_;
};

/// Must outlive every socket, listener and object that uses one of its processes.
class World {
 public:
  explicit World(std::uint64_t seed = 1)
      : rng_(seed, twist_), fabric_(scheduler_, rng_.stream("links")) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { shut_down(); }

  Host& add_host(const std::string& name);
  std::deque<Host>& hosts() { return hosts_; }
  Fabric& fabric() { return fabric_; }
  Scheduler& scheduler() { return scheduler_; }
  Idleness& idleness() { return idleness_; }
  /// From now on every random stream of the world gives other numbers.
  void twist(std::uint64_t salt) { twist_ = mix(twist_, salt); }
  /// A random stream of the caller's own.
  [[nodiscard]] Rng rng(std::string_view label, std::uint64_t number = 0) const {
    return rng_.stream(label, number);
  }

  /// True time since the world began.
  [[nodiscard]] Duration now() const { return scheduler_.now(); }
  /// Runs `work` later, outside any process.
  void after(Duration delay, Callback work) {
    using enum Scheduler::Purpose;
    scheduler_.after(delay, std::move(work), nullptr, delay > Duration() ? appointment : step);
  }
  /// The same for one round of a poll, which does not keep the world from being idle.
  void poll_after(Duration delay, Callback work) {
    scheduler_.after(delay, std::move(work), nullptr, Scheduler::Purpose::watch);
  }

  /// An exception from a callback or a task propagates out of `run_for` and `run_until`.
  void run_for(Duration span) {
    run_until([] { return false; }, span);
  }
  /// Asks `done` after every event. False if it had not held by the end of `patience`.
  bool run_until(auto&& done, Duration patience = std::chrono::minutes(1)) {
    const Duration limit = now() + patience;
    while (!done()) {
      while (!scheduler_.step(std::min(limit, idleness_.next_look()))) {
        if (now() >= limit) return false;
        idleness_.look(limit);
      }
    }
    return true;
  }

  /// Kills every process and destroys every event.
  void shut_down();

 private:
  std::uint64_t twist_ = 0;
  Rng rng_;
  Scheduler scheduler_;
  Idleness idleness_{scheduler_};
  Fabric fabric_;
  std::deque<Host> hosts_;
};

}  // namespace weir::sim
