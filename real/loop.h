#pragma once

#include <functional>
#include <memory>

#include "weir/io.h"

namespace weir::real {

/// A process's event loop, with the clock, network, random bits and tasks that belong to it.
///
/// It must outlive its sockets, listeners and disks. Before and after `run`, the thread that owns
/// it counts as the loop.
class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  /// Unwinds the tasks that it started, and destroys the callbacks that have not run.
  ~Loop();

  Environment environment();

  /// Runs callbacks on the calling thread until stopped. An exception from one passes through.
  void run();
  /// Makes `run` return once no posted work is left. Timers and I/O are not waited for.
  /// May be called from anywhere.
  void stop();

  /// Unwinds the tasks that it started, and waits for them. For after `run`.
  void end_tasks();

  /// Runs `work` before the loop turns to its next event: sooner than posted work, and so without
  /// batching across events.
  void defer(Callback work);
  /// Calls `handle` with the signal's number at the first SIGTERM or SIGINT. A second one ends the
  /// process in the default way.
  void on_termination(std::function<void(int)> handle);
  /// Calls `handle` at each SIGHUP.
  void on_hangup(Callback handle);

  /// The most processor time that one event and its deferred work have taken. It may include a
  /// millisecond or so of the events before.
  [[nodiscard]] Duration longest_turn() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::real
