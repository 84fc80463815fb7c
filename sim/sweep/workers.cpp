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
#include <type_traits>
#include <vector>

#include "sim/run/halt.h"
#include "sim/world/fiber.h"

namespace weir::sim {
namespace {

[[noreturn]] void system_failed(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

/// One end of the socket between this program and a fork of it. Both are the same binary, so values
/// travel as raw memory.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  [[nodiscard]] int socket() const { return socket_; }

  /// In one write, since each may wake the reader, which costs a short run a third of its time.
  void post(const auto& value) {
    message_.assign(sizeof(std::uint32_t), '\0');
    send(value);
    const auto size = static_cast<std::uint32_t>(message_.size() - sizeof(std::uint32_t));
    std::memcpy(message_.data(), &size, sizeof size);
    write(message_.data(), message_.size());
  }

  /// False once the other end has gone.
  bool take(auto& value) {
    std::uint32_t size = 0;
    read(&size, sizeof size);
    message_.resize(good_ ? size : 0);
    read(message_.data(), message_.size());
    taken_ = 0;
    receive(value);
    return good_;
  }

 private:
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void send(const T& value) {
    send_bytes(&value, sizeof value);
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void receive(T& value) {
    receive_bytes(&value, sizeof value);
  }

  void send(const std::string& text) {
    send(text.size());
    send_bytes(text.data(), text.size());
  }

  void receive(std::string& text) {
    text.resize(receive_size());
    receive_bytes(text.data(), text.size());
  }

  /// Of a vector, a set or a map.
  template <class Items>
  void send_all(const Items& items) {
    send(items.size());
    for (const auto& item : items) {
      if constexpr (requires { item.second; }) {
        send(item.first);
        send(item.second);
      } else {
        send(item);
      }
    }
  }

  template <class Items>
  void receive_all(Items& items) {
    for (std::size_t left = receive_size(); left > 0; --left) {
      if constexpr (requires { typename Items::mapped_type; }) {
        typename Items::key_type key;
        receive(key);
        receive(items[key]);
      } else {
        typename Items::value_type item{};
        receive(item);
        items.insert(items.end(), std::move(item));
      }
    }
  }

  /// Of a vector of plain values, in one piece.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void send(const std::vector<T>& items) {
    send(items.size());
    send_bytes(items.data(), items.size() * sizeof(T));
  }

  template <class T>
    requires std::is_trivially_copyable_v<T>
  void receive(std::vector<T>& items) {
    items.resize(receive_size());
    receive_bytes(items.data(), items.size() * sizeof(T));
  }

  void send(const Assignment& job) {
    send(job.number);
    send(job.branches);
  }

  void receive(Assignment& job) {
    receive(job.number);
    receive(job.branches);
  }

  void send(const TimedResult& timed) {
    send(timed.processor_time);
    send(timed.result.counts);
    send(timed.result.trace_hash);
    send(timed.result.faults_without_effect);
    send(timed.result.origin);
    send(timed.result.encounters);
    send_all(timed.result.marks);
    send_all(timed.result.warnings);
    const Failure failure = timed.result.failure.value_or(Failure{});
    send(failure.check);
    if (failure.check.empty()) return;
    send(failure.message);
    send(failure.site);
    send(failure.event);
    send_all(failure.proof);
    send_all(failure.logged);
  }

  void receive(TimedResult& timed) {
    receive(timed.processor_time);
    receive(timed.result.counts);
    receive(timed.result.trace_hash);
    receive(timed.result.faults_without_effect);
    receive(timed.result.origin);
    receive(timed.result.encounters);
    receive_all(timed.result.marks);
    receive_all(timed.result.warnings);
    Failure failure;
    receive(failure.check);
    if (failure.check.empty()) return;
    receive(failure.message);
    receive(failure.site);
    receive(failure.event);
    receive_all(failure.proof);
    receive_all(failure.logged);
    timed.result.failure = std::move(failure);
  }

  std::size_t receive_size() {
    constexpr std::size_t kLargest = std::size_t{1} << 20U;
    std::size_t size = 0;
    receive(size);
    if (size > kLargest) good_ = false;
    return good_ ? size : 0;
  }

  void send_bytes(const void* data, std::size_t size) {
    message_.append(static_cast<const char*>(data), size);
  }

  void receive_bytes(void* data, std::size_t size) {
    good_ = good_ && size <= message_.size() - taken_;
    if (good_) taken_ += message_.copy(static_cast<char*>(data), size, taken_);
  }

  void write(const void* data, std::size_t size) {
    transfer(size, [&](std::size_t at) {
      return ::send(socket_, static_cast<const char*>(data) + at, size - at, MSG_NOSIGNAL);
    });
  }

  void read(void* data, std::size_t size) {
    transfer(size, [&](std::size_t at) {
      return ::recv(socket_, static_cast<char*>(data) + at, size - at, 0);
    });
  }

  void transfer(std::size_t size, auto&& some) {
    for (std::size_t at = 0; good_ && at < size;) {
      const ssize_t moved = some(at);
      if (moved > 0) {
        at += static_cast<std::size_t>(moved);
      } else if (moved == 0 || errno != EINTR) {
        good_ = false;
      }
    }
  }

  int socket_;
  bool good_ = true;
  /// The one that is being put together, or taken apart.
  std::string message_;
  std::size_t taken_ = 0;
};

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
  while (channel.take(job)) {
    arm_watchdog(options.watchdog);
    *pulse = 0;
    const TimedResult timed = work(job);
    std::fflush(nullptr);
    channel.post(timed);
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

struct Worker {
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

Worker hire(const WorkerOptions& options,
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

std::vector<Worker>::iterator await_any(std::vector<Worker>& busy) {
  std::vector<pollfd> sockets;
  for (const Worker& worker : busy) sockets.push_back({worker.channel.socket(), POLLIN, 0});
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
  std::vector<Worker> busy;
  const auto assign = [&](Worker worker, const Assignment& job) {
    worker.job = job;
    worker.channel.post(job);
    busy.push_back(worker);
  };
  const auto staff = [&] {
    for (std::optional<Assignment> job; busy.size() < options.workers && (job = next());) {
      assign(hire(options, work), *job);
    }
  };
  for (staff(); !busy.empty(); staff()) {
    const auto ready = await_any(busy);
    Worker worker = *ready;
    busy.erase(ready);
    TimedResult timed;
    if (!worker.channel.take(timed)) {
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
