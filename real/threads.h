#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "weir/io.h"

namespace weir::real {

/// Tasks as threads. Any thread may block and be woken, whoever started it.
class Threads {
 public:
  Threads();
  ~Threads();

  void start(Callback body);
  /// Runs them as fibers of one thread.
  void start_together(std::vector<Callback> bodies);
  /// Unwinds each started task at its next `block()`, and waits for all of them.
  void kill();

  static std::shared_ptr<Waker> waker();
  static void block();

 private:
  struct Task;

  std::mutex mutex_;
  std::list<Task> tasks_;
  bool killed_ = false;
};

}  // namespace weir::real
