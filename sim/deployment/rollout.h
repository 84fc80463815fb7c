#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "sim/checks/judge.h"
#include "sim/plan/deployed.h"

namespace weir::sim {

class ActiveFault;

/// An instance's tasks. It counts those that begin once its trackers have.
class WatchedTasks final : public Tasks {
 public:
  WatchedTasks(Tasks& tasks, std::uint64_t& unfinished) : tasks_(tasks), unfinished_(unfinished) {}

  void start(Callback body) override;
  std::shared_ptr<Waker> waker() override { return tasks_.waker(); }
  void block() override { tasks_.block(); }
  void post(Callback work) override { tasks_.post(std::move(work)); }

  bool counting = false;

 private:
  Tasks& tasks_;
  std::uint64_t& unfinished_;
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
  };

  explicit Rollout(Deployed deployed) : parts(std::move(deployed)) {}

  /// Those of its states, each once.
  [[nodiscard]] Programs programs() const;

  /// An instance on this host takes the place of any earlier one.
  void replace_instance(const std::string& host, const std::string& instance);
  void observe(const TrackingEvent& event);
  /// Changes with each step that is more than waiting.
  [[nodiscard]] std::uint64_t activity() const { return activity_; }
  /// Whether no more is to be expected of a consumer whose position is short of `goal`: a tracker
  /// has stopped, or the position is the application's affair and every segment is fetched.
  [[nodiscard]] bool is_excused(const ConsumerSettings& consumer, std::uint32_t partition,
                                Offset goal) const;

  Deployed parts;
  /// By application, from its first start on.
  std::map<std::string, std::vector<ConsumerSettings>> consumers;
  /// By task.
  std::map<const void*, Errand> errands;
  /// One for each instance that there has been, and how many tasks their handlers have left
  /// running.
  std::deque<WatchedTasks> tasks;
  std::uint64_t side_tasks = 0;
  /// A consumer of which a tracker has stopped for a failure, if there is one.
  std::string halted;
  /// The faults of fakes that are in force, oldest first.
  std::vector<ActiveFault*> outages;
  std::uint64_t calls = 0;
  std::uint64_t rounds = 0;
  /// Why the applications had not come to rest when that was last looked at.
  std::string unrest;

  /// The one that is being checked, if any.
  std::string invariant;
  std::uint64_t expectations = 0;
  /// The first that did not hold.
  std::optional<Failure> broken;
  /// Indexed by `Status`.
  std::array<std::uint64_t, 3> operations{};

 private:
  struct Progress {
    std::uint64_t segments = 0;
    Offset fetched;
    bool stopped = false;
    /// In its latest batch.
    bool failed = false;
  };
  /// By stream, consumer, partition and the tracker's number.
  using Trackers =
      std::map<std::tuple<std::string, std::string, std::uint32_t, std::uint32_t>, Progress>;

  std::map<std::string, std::string> instances_;
  /// By instance, for the present ones.
  std::map<std::string, Trackers> trackers_;
  std::uint64_t activity_ = 0;
};

}  // namespace weir::sim
