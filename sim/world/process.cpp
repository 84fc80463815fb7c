#include "sim/world/process.h"

#include "sim/world/world.h"

namespace weir::sim {

Process::Process(Scheduler& scheduler, Fabric& fabric, Host& host, Rng rng)
    : scheduler_(scheduler),
      host_(host),
      rng_(rng),
      origin_(rng.stream("origin").between({}, std::chrono::hours(1000))),
      lane_(host.clock()),
      network_(fabric, {host.id(), &lane_}),
      disk_(scheduler, lane_, host.drive(), rng.stream("disk")),
      tasks_(scheduler, lane_) {}

void Process::block_for(Duration span, Scheduler::Purpose purpose) {
  const MonotonicTime end = now() + span;
  scheduler_.after_local(span, [waker = tasks_.waker()] { waker->wake(); }, lane_, purpose);
  do {
    tasks_.block();
  } while (now() < end);
}

void Process::kill() {
  if (!std::exchange(alive_, false)) return;
  // Cuts the process off first, so that nothing that a destructor sends gets out.
  network_.kill();
  disk_.kill();
  tasks_.kill();
  while (!owned_.empty()) owned_.pop_back();
  scheduler_.close(lane_);
}

MonotonicTime Process::now() { return origin_ + host_.clock().monotonic(scheduler_.now()); }

WallTime Process::wall() { return host_.clock().wall(scheduler_.now()); }

TimerId Process::after(Duration delay, Callback fire) {
  lane_.expect_on_loop("Clock::after");
  return scheduler_.after_local(delay, std::move(fire), lane_, Scheduler::Purpose::appointment);
}

TimerId Process::deferrable(Duration delay, Callback fire) {
  lane_.expect_on_loop("Clock::deferrable");
  return scheduler_.after_local(delay, std::move(fire), lane_, Scheduler::Purpose::watch);
}

}  // namespace weir::sim
