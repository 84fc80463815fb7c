#pragma once

#include <memory>
#include <vector>

#include "sim/world/scheduler.h"
#include "weir/io.h"

namespace weir::sim {

/// Unwinds the tasks of a killed process. Not a `std::exception`, so that few handlers catch it.
struct Killed {};

/// One process's tasks, as fibers. Each runs as an event of the process, until it blocks.
class FiberTasks final : public Tasks {
 public:
  FiberTasks(Scheduler& scheduler, Scheduler::Lane& lane) : scheduler_(scheduler), lane_(lane) {}

  void start(Callback body) override;
  std::shared_ptr<Waker> waker() override;
  void block() override;
  void post(Callback work) override { scheduler_.after({}, std::move(work), &lane_); }

  /// How many tasks have not ended.
  [[nodiscard]] std::size_t count() const { return tasks_.size(); }
  /// Tells the running task from all others that have not ended. Null if none of these runs.
  [[nodiscard]] const void* running() const { return current_; }
  /// Unwinds every task, the newest first. None of them may be the caller.
  void kill();

 private:
  class Task;

  void schedule(Task& task);
  void run(Task& task);

  Scheduler& scheduler_;
  Scheduler::Lane& lane_;
  std::vector<std::shared_ptr<Task>> tasks_;
  Task* current_ = nullptr;
  bool killed_ = false;
};

}  // namespace weir::sim
