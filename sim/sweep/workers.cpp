#include "sim/sweep/workers.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "fiber/fiber.h"
#include "sim/run/halt.h"
#include "sim/sweep/channel.h"

namespace weir::sim {
namespace {

[[noreturn]] void system_failed(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

/// The watchdog counts processor time, so a busy machine never sets it off. SIGPROF ends the
/// process.
void arm_watchdog(std::chrono::milliseconds span) {
  const itimerval timer{{}, {span.count() / 1000, span.count() % 1000 * 1000}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

[[noreturn]] void serve(Channel channel, const WorkerOptions& options,
                        const std::function<TimedResult(const Assignment&)>& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Assignment job;
  while (channel.receive(job)) {
    arm_watchdog(options.watchdog);
    *pulse = 0;
    const TimedResult timed = work(job);
    std::fflush(nullptr);
    channel.send(timed);
    // A failed run may have left anything behind.
    if (timed.result.failure) std::_Exit(EXIT_SUCCESS);
  }
  // Not _Exit, so that LeakSanitizer runs.
  std::exit(EXIT_SUCCESS);
}

Failure cause_of_death(int status) {
  if (WIFEXITED(status)) {
    return {"abort", fmt::format("The process exited with status {}; see its error output.",
                                 WEXITSTATUS(status))};
  }
  // The reader of the output has had enough, which ends this process as it did the worker.
  if (pollfd output{STDOUT_FILENO, 0, 0}; WTERMSIG(status) == SIGPIPE && ::poll(&output, 1, 0) > 0)
    std::raise(SIGPIPE);
  if (WTERMSIG(status) == SIGPROF)
    return {"endless-loop", "The run was still computing when the watchdog ended it."};
  return {
      "abort",
      fmt::format(
          "The process died: {}.{}", strsignal(WTERMSIG(status)),
          WTERMSIG(status) == SIGSEGV
              ? fmt::format(" That is a bad pointer, or a task that needs over {} KiB of stack.",
                            Fiber::kStackBytes >> 10U)
              : "")};
}

struct WorkerProcess {
  pid_t process;
  Channel channel;
  std::shared_ptr<std::uint64_t> event;
  Assignment job{};

  /// Waits for the worker to end, and returns its status.
  [[nodiscard]] int retire() const {
    // Later workers have inherited the socket, so closing alone would tell this one nothing.
    shutdown(channel.socket(), SHUT_RDWR);
    close(channel.socket());
    int status = 0;
    while (waitpid(process, &status, 0) < 0) {
      if (errno != EINTR) system_failed("cannot wait for a worker");
    }
    return status;
  }
};

/// A number that this process shares with its forks.
std::shared_ptr<std::uint64_t> shared_number() {
  constexpr std::size_t kSize = sizeof(std::uint64_t);
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) system_failed("cannot share memory with a worker");
  return {static_cast<std::uint64_t*>(memory), [](std::uint64_t* page) { munmap(page, kSize); }};
}

WorkerProcess hire(const WorkerOptions& options,
                   const std::function<TimedResult(const Assignment&)>& work) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
    system_failed("cannot connect a worker");
  const std::shared_ptr<std::uint64_t> event = shared_number();
  std::fflush(nullptr);
  const pid_t process = fork();
  if (process < 0) system_failed("cannot start a worker");
  if (process == 0) {
    close(ends[0]);
    pulse = event.get();
    serve(Channel(ends[1]), options, work);
  }
  close(ends[1]);
  return {process, Channel(ends[0]), event};
}

std::vector<WorkerProcess>::iterator await_any(std::vector<WorkerProcess>& busy) {
  std::vector<pollfd> sockets;
  for (const WorkerProcess& worker : busy) sockets.push_back({worker.channel.socket(), POLLIN, 0});
  while (poll(sockets.data(), sockets.size(), -1) < 0) {
    if (errno != EINTR) system_failed("cannot wait for the workers");
  }
  auto ready = busy.begin();
  for (auto socket = sockets.begin(); socket->revents == 0; ++socket) ++ready;
  return ready;
}

}  // namespace

void run_in_workers(const WorkerOptions& options,
                    const std::function<std::optional<Assignment>()>& next,
                    const std::function<TimedResult(const Assignment&)>& work,
                    const std::function<void(const Assignment&, const TimedResult&)>& done) {
  std::vector<WorkerProcess> busy;
  const auto assign = [&](WorkerProcess worker, const Assignment& job) {
    worker.job = job;
    worker.channel.send(job);
    busy.push_back(worker);
  };
  const auto staff = [&] {
    for (std::optional<Assignment> job; busy.size() < options.workers && (job = next());) {
      assign(hire(options, work), *job);
    }
  };
  for (staff(); !busy.empty(); staff()) {
    const auto ready = await_any(busy);
    const WorkerProcess worker = std::move(*ready);
    busy.erase(ready);
    TimedResult timed;
    if (!worker.channel.receive(timed)) {
      timed = {{.failure = cause_of_death(worker.retire())}, {}, /*died=*/true};
      timed.result.failure->event = *worker.event;
    } else if (timed.result.failure) {
      static_cast<void>(worker.retire());
    } else if (const std::optional<Assignment> job = next()) {
      assign(worker, *job);
    } else if (worker.retire() != 0) {
      timed.result.failure = {"abort",
                              "The worker failed as it exited, so this run or an earlier one "
                              "leaked memory; see its error output."};
    }
    done(worker.job, timed);
  }
}

TimedResult run_isolated(const WorkerOptions& options, const std::function<RunResult()>& work,
                         const std::function<void(RunResult&)>& review) {
  std::optional<Assignment> job = Assignment();
  TimedResult result;
  run_in_workers(
      options, [&] { return std::exchange(job, std::nullopt); },
      [&](const Assignment&) {
        TimedResult counted = timed(work);
        if (review) review(counted.result);
        return counted;
      },
      [&](const Assignment&, const TimedResult& finished) { result = finished; });
  return result;
}

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores))
                                                         : 1;
}

TimedResult timed(const std::function<RunResult()>& work) {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
  };
  const Duration before = used();
  RunResult result = work();
  return {std::move(result), used() - before};
}

}  // namespace weir::sim
