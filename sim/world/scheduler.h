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
  /// What an event means for the skipping of idle time.
  enum class Purpose : std::uint8_t {
    step,         ///< Follows from another event: a packet's arrival, say.
    appointment,  ///< Somebody waits for this time. No leap passes it.
    watch,        ///< A heartbeat, a timeout or a retry, which a leap makes late.
  };
  /// A watch of more than this counts as an appointment.
  static constexpr Duration kLongestWatch = std::chrono::minutes(2);
  /// After a leap the watches wait this long, in which the processes hear from each other. Then
  /// they fire in their order, this many times as fast.
  static constexpr Duration kGrace = std::chrono::milliseconds(100);
  static constexpr int kHaste = 64;
  static constexpr Duration kCatchUp = kGrace + kLongestWatch / kHaste;

  /// The events of one process, which are held back or dropped together.
  class Lane {
   public:
    explicit Lane(const HostClock& clock) : clock_(clock) {}
    [[nodiscard]] bool paused() const { return paused_; }
    /// How many events have come due during pauses.
    [[nodiscard]] std::uint64_t postponed() const { return postponed_; }
    Processor& processor() { return processor_; }
    /// Throws if a user's task calls what weir/io.h leaves to the loop, which on Linux is a race.
    void expect_on_loop(const char* call) const;

    /// The simulator's own tasks take that liberty.
    bool runs_users_code = false;
    bool in_task = false;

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
  TimerId after(Duration delay, Callback&& work, Lane* lane = nullptr,
                Purpose purpose = Purpose::step);
  /// Runs `work` once the lane's own clock has advanced by `delay`, however it drifts meanwhile.
  TimerId after_local(Duration delay, Callback&& work, Lane& lane, Purpose purpose);
  void cancel(TimerId timer);

  void pause(Lane& lane) { lane.paused_ = true; }
  void resume(Lane& lane);
  /// Destroys the lane's events, now and from now on, without running them.
  void close(Lane& lane);
  /// Destroys every event.
  void clear();

  /// Runs the next event if it is due by `limit`. Otherwise moves the time there and returns false.
  bool step(Duration limit);
  /// The lane of the event that is running, if it has one.
  [[nodiscard]] const Lane* running() const { return running_; }

  /// Each is `Duration::max()` if there is none. The first may be too early.
  [[nodiscard]] Duration next_event() const;
  [[nodiscard]] Duration next_appointment() const;
  [[nodiscard]] Duration last_appointment() const { return last_appointment_; }
  /// Of any disk.
  [[nodiscard]] Duration last_write() const { return last_write_; }
  void note_write() { last_write_ = now_; }
  /// When time is going to leap. Each connection holds its last heartbeat back until then.
  [[nodiscard]] std::optional<Duration> announced_leap() const { return announced_leap_; }
  void announce_leap(std::optional<Duration> time) { announced_leap_ = time; }
  /// Moves the time to `end`, and the events that were due before it to just after it.
  void leap(Duration end);

 private:
  struct Slot {
    Callback work;
    Lane* lane = nullptr;
    Duration local_deadline{};
    Purpose purpose = Purpose::step;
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
  const Lane* running_ = nullptr;
  Duration last_appointment_{};
  Duration last_write_{};
  std::optional<Duration> announced_leap_;
  // Callbacks stay in their slots, so that the heap moves only small entries.
  std::vector<Entry> heap_;
  /// Most events are due at once or soon, and would pass every long timeout on their way up the
  /// heap and down again. So a few such events wait here instead, the earliest last.
  std::vector<Entry> soon_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_slots_;
};

}  // namespace weir::sim
