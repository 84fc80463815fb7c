#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "sim/world/disk.h"
#include "sim/world/fabric.h"
#include "sim/world/scheduler.h"
#include "sim/world/tasks.h"

namespace weir::sim {

class Host;

/// One run of a program on a host. The object lasts as long as its world: once the process is
/// killed, its interfaces can still be called, and do nothing.
class Process final : private Clock, private Random {
 public:
  Process(Scheduler& scheduler, Fabric& fabric, Host& host, Rng rng);

  Environment environment() { return {*this, network_, *this, tasks_}; }
  /// The host's directory.
  SimDisk& disk() { return disk_; }
  Processor& processor() { return lane_.processor(); }
  [[nodiscard]] Host& host() const { return host_; }

  /// Makes an object that is destroyed when the process is killed, after its tasks have unwound.
  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    owned_.push_back(object);
    return *object;
  }
  /// From now on it must keep the rules of weir/io.h.
  void run_users_code() { lane_.runs_users_code = true; }
  /// Runs `body` as a task.
  void start(Callback body) { tasks_.start(std::move(body)); }
  /// Blocks the calling task for this long on the process's own clock.
  void sleep(Duration span) { block_for(span, Scheduler::Purpose::appointment); }
  /// The same between the rounds of a poll, which does not keep the world from being idle.
  void doze(Duration span) { block_for(span, Scheduler::Purpose::watch); }
  /// Whether the event that is running is this process's.
  [[nodiscard]] bool runs_now() const { return scheduler_.running() == &lane_; }
  /// How many tasks have not ended.
  [[nodiscard]] std::size_t tasks() const { return tasks_.count(); }
  [[nodiscard]] const void* running_task() const { return tasks_.running(); }

  /// Like SIGKILL. Unwinds the tasks and destroys the callbacks. Not to be called by the process.
  void kill();
  [[nodiscard]] bool alive() const { return alive_; }
  /// Like SIGSTOP and SIGCONT: its clocks run on.
  void pause() { scheduler_.pause(lane_); }
  void resume() { scheduler_.resume(lane_); }
  [[nodiscard]] bool paused() const { return lane_.paused(); }
  /// How many of its events have had to wait for the end of a pause.
  [[nodiscard]] std::uint64_t postponed() const { return lane_.postponed(); }

 private:
  MonotonicTime now() override;
  WallTime wall() override;
  TimerId after(Duration delay, Callback fire) override;
  TimerId deferrable(Duration delay, Callback fire) override;
  void block_for(Duration span, Scheduler::Purpose purpose);
  void cancel(TimerId timer) override { scheduler_.cancel(timer); }
  std::uint64_t next() override { return rng_.next(); }

  Scheduler& scheduler_;
  Host& host_;
  Rng rng_;
  MonotonicTime origin_;
  Scheduler::Lane lane_;
  SimNetwork network_;
  SimDisk disk_;
  FiberTasks tasks_;
  std::vector<std::shared_ptr<void>> owned_;
  bool alive_ = true;
};

}  // namespace weir::sim
