#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <string>
#include <thread>

#include "server/log.h"
#include "weir/program.h"

namespace weir::server {

/// Names a program whose call overruns the time limit, while the call still runs. A call holds up
/// the whole node, and one that never returns would otherwise leave no word.
class ProgramWatch {
 public:
  static constexpr Duration kLimit = std::chrono::milliseconds(250);

  struct Watched {
    Fingerprint program;
    std::atomic<std::uint64_t> overruns = 0;
  };

  /// Replaces each program by one that is watched, and that must not be called after the watch has
  /// gone. Only one thread may call them.
  ProgramWatch(Programs& programs, const Log& log);

  [[nodiscard]] const std::deque<Watched>& watched() const { return watched_; }

 private:
  class WatchedProgram;

  void watch(const std::stop_token& stop) const;

  const Log& log_;
  std::deque<Watched> watched_;
  /// The program that is being called, and how many calls have begun.
  std::atomic<Watched*> running_ = nullptr;
  std::atomic<std::uint64_t> calls_ = 0;
  std::jthread thread_;
};

}  // namespace weir::server
