#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "sim/world/host_clock.h"
#include "sim/world/processor.h"
#include "weir/io.h"

namespace weir::sim {

/// The queue of everything that will happen. Events due at one time run in the order of scheduling.
class Scheduler {
  struct Entry {
    Duration time;
    /// The order of scheduling in the high bits, and the slot in the low ones.
    TimerId id;
  };

 public:
  /// The events of one process, which are held back or dropped together.
  class Lane {
   public:
    explicit Lane(const HostClock& clock) : clock_(clock) {}
    [[nodiscard]] bool paused() const { return paused_; }
    /// How many events have come due during pauses.
    [[nodiscard]] std::uint64_t postponed() const { return postponed_; }
    Processor& processor() { return processor_; }

   private:
    friend Scheduler;
    const HostClock& clock_;
    bool paused_ = false;
    bool closed_ = false;
    std::uint64_t postponed_ = 0;
    std::vector<Entry> held_;
    Processor processor_;
    /// The events that have come due while the process was busy, the earliest first.
    std::deque<Entry> backlog_;
    /// Stands for the backlog among the scheduled events. Zero if nothing does.
    TimerId backlog_timer_;
  };

  /// True time since the world began.
  [[nodiscard]] Duration now() const { return now_; }
  /// How many events have run.
  [[nodiscard]] std::uint64_t events() const { return events_; }
  /// Covers the time and order of every event that has run.
  [[nodiscard]] std::uint64_t hash() const { return hash_; }

  /// Runs `work` after `delay` of true time. Without a lane it belongs to the world itself.
  TimerId after(Duration delay, Callback&& work, Lane* lane = nullptr);
  /// Runs `work` once the lane's own clock has advanced by `delay`, however it drifts meanwhile.
  TimerId after_local(Duration delay, Callback&& work, Lane& lane);
  void cancel(TimerId timer);

  void pause(Lane& lane) { lane.paused_ = true; }
  void resume(Lane& lane);
  /// Destroys the lane's events, now and from now on, without running them.
  void close(Lane& lane);
  /// Destroys every event.
  void clear();

  /// Runs the next event if it is due by `limit`. Otherwise moves the time there and returns false.
  bool step(Duration limit);

 private:
  struct Slot {
    Callback work;
    Lane* lane = nullptr;
    Duration local_deadline{};
    /// Zero while the slot is free.
    TimerId id;
  };

  void push(Entry entry);
  /// The earliest entry, if it is due by `limit`.
  std::optional<Entry> pop(Duration limit);
  /// Which of the lane's events runs, now that `due` has come due. None while the process is busy.
  std::optional<Entry> take_turn(Lane& lane, Entry due);
  void schedule_backlog(Lane& lane);
  Callback release(std::uint32_t index);

  Duration now_{};
  std::uint64_t scheduled_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t hash_ = 0;
  // Callbacks stay in their slots, so that the heap moves only small entries.
  std::vector<Entry> heap_;
  /// Most events are due at once or soon, and would pass every long timeout on their way up the
  /// heap and down again. So a few such events wait here instead, the earliest last.
  std::vector<Entry> soon_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
};

}  // namespace weir::sim
