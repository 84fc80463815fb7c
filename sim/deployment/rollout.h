#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "reports/recording.h"
#include "sim/checks/judge.h"
#include "sim/deployment/redeliveries.h"
#include "sim/plan/deployed.h"

namespace weir::sim {

class ActiveFault;

/// An instance's tasks. Counts the tasks that begin after the instance's trackers have started.
class WatchedTasks final : public Tasks {
 public:
  WatchedTasks(Tasks& tasks, std::uint64_t& unfinished) : tasks_(tasks), unfinished_(unfinished) {}

  void start(Callback body) override;
  std::shared_ptr<Waker> waker() override { return tasks_.waker(); }
  void block() override { tasks_.block(); }
  void post(Callback work) override { tasks_.post(std::move(work)); }

  /// One of the tasks that were counted is a tracker, which runs for as long as its instance.
  void excuse_one();

  bool counting = false;

 private:
  Tasks& tasks_;
  std::uint64_t& unfinished_;
  /// This instance's part of `unfinished_`.
  std::uint64_t counted_ = 0;
};

/// A deployment in the course of one run.
class Rollout {
 public:
  /// The call of a handler that a task is in.
  struct Errand {
    std::string instance;
    std::string consumer;
    std::string topic;
    Offset index;
    Duration began{};
    Redeliveries::Call call{};
    /// How many of its sends the call has numbered.
    std::function<std::uint64_t()> sends{};
  };

  explicit Rollout(Deployed deployed) : parts(std::move(deployed)) {
    for (const std::string& mark : parts.marks) marks[mark];
  }

  /// The programs of the deployment's states, each once.
  [[nodiscard]] Programs programs() const;

  /// An instance on this host takes the place of any earlier one.
  void replace_instance(const std::string& host, const std::string& instance);
  void observe(const TrackingEvent& event);
  void note_activity() { ++activity_; }
  void count_operation(Status status) { ++operations[static_cast<std::size_t>(status)]; }
  /// A counter that changes whenever a tracker, a worker or a device does more than wait.
  [[nodiscard]] std::uint64_t activity() const { return activity_; }
  /// Whether a consumer whose position is short of `goal` cannot be expected to get further: a
  /// tracker has stopped, or the application controls the position and every key segment is
  /// fetched.
  [[nodiscard]] bool is_excused(const ConsumerSettings& consumer, std::uint32_t partition,
                                Offset goal) const;

  Deployed parts;
  /// Each application's consumers, from the application's first start on.
  std::map<std::string, std::vector<ConsumerSettings>> consumers;
  /// The handler call that each task is in.
  std::map<const void*, Errand> errands;
  /// One entry for each instance that has run. Each counts the tasks that its handlers have left
  /// running.
  std::deque<WatchedTasks> tasks;
  std::uint64_t side_tasks = 0;
  /// A consumer of which a tracker has stopped for a failure, if there is one.
  std::string halted;
  /// The active faults of fake services, oldest first.
  std::vector<ActiveFault*> outages;
  std::uint64_t calls = 0;
  std::uint64_t rounds = 0;
  /// Why the applications had not come to rest at the last check.
  std::string unrest;
  /// When the last of the timers that the run has waited for is due.
  Duration timers_end{};

  /// By part, the client ids of the devices, and those of them that have been subscribed.
  std::map<std::string, std::vector<std::string>> devices;
  std::set<std::string> subscribed_devices;
  bool upgrading = false;
  /// The hosts that have been given an application's new version, each with its name.
  std::set<std::pair<std::string, std::string>> upgraded;
  Redeliveries redeliveries;
  /// As in `RunResult`.
  std::map<std::string, std::uint64_t> marks;
  /// The calls of the deployment's histories, and how many of them have been checked.
  std::vector<reports::Exchange> own_calls;
  std::uint64_t calls_judged = 0;

  /// The invariant that is being checked, if any.
  std::string invariant;
  std::uint64_t expectations = 0;
  /// The first invariant or expectation that did not hold.
  std::optional<Failure> broken;
  /// Indexed by `Status`.
  std::array<std::uint64_t, 3> operations{};

 private:
  struct Progress {
    std::uint64_t segments = 0;
    Offset fetched;
    bool stopped = false;
    /// A handler failed in the tracker's latest batch.
    bool failed = false;
  };
  /// By stream, consumer, partition and the tracker's number.
  using Trackers =
      std::map<std::tuple<std::string, std::string, std::uint32_t, std::uint32_t>, Progress>;

  std::map<std::string, std::string> instances_;
  /// The trackers of each running instance.
  std::map<std::string, Trackers> trackers_;
  std::uint64_t activity_ = 0;
};

}  // namespace weir::sim
