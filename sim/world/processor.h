#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "weir/types.h"

namespace weir::sim {

/// By default a process computes in no time.
struct ProcessorSpeed {
  /// Of what the process reads from and writes to the network and the disk. Zero makes that free.
  std::uint64_t bytes_per_second = 0;
  /// What a turn takes beside its bytes.
  Duration per_turn{};

  friend bool operator==(const ProcessorSpeed&, const ProcessorSpeed&) = default;
};

/// One event of a process: a timer, a completion, an arrival, or a task until it blocks.
struct Turn {
  std::uint64_t bytes = 0;
  Duration time{};
};

/// Charges a process for its turns. A turn's code runs in an instant. The process is then busy for
/// as long as the work would have taken, and each output leaves when the work before it is done.
class Processor {
 public:
  ProcessorSpeed speed;
  /// If it is set, called after each turn.
  std::function<void(const Turn&)> on_turn;

  void begin_turn(Duration now) {
    began_ = now;
    turn_ = {0, speed.per_turn};
    in_turn_ = true;
  }
  /// Free outside a turn, where the simulator acts for the process.
  void handle(std::uint64_t bytes) {
    if (!in_turn_) return;
    turn_.bytes += bytes;
    if (speed.bytes_per_second == 0) return;
    constexpr Duration kSecond = std::chrono::seconds(1);
    turn_.time = speed.per_turn + kSecond * static_cast<std::int64_t>(turn_.bytes) /
                                      static_cast<std::int64_t>(speed.bytes_per_second);
  }
  void end_turn() {
    in_turn_ = false;
    if (on_turn) on_turn(turn_);
  }

  /// The true time at which the work so far is done.
  [[nodiscard]] Duration busy_until() const { return began_ + turn_.time; }

 private:
  Duration began_{};
  Turn turn_;
  bool in_turn_ = false;
};

}  // namespace weir::sim
