#include "real/loop.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <sys/random.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/base/assert.h"
#include "real/network.h"
#include "real/posix.h"
#include "real/threads.h"

namespace weir::real {
namespace {

class Context : public asio::io_context {
 public:
  Context() : asio::io_context(/*concurrency_hint=*/1) {}
  /// Destroys the pending handlers, while sockets and timers can still be closed.
  using asio::io_context::shutdown;
};

/// All timers share one Asio timer. Most are cancelled long before they are due, and cancelling
/// then costs no system call.
class SystemClock final : public Clock {
 public:
  explicit SystemClock(asio::io_context& context) : alarm_(context) {}

  MonotonicTime now() override {
    return std::chrono::floor<Duration>(std::chrono::steady_clock::now());
  }
  WallTime wall() override {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now());
  }

  TimerId after(Duration delay, Callback fire) override {
    // Asio counts nanoseconds, which a longer delay would overflow.
    constexpr Duration kLongest = std::chrono::years(100);
    const MonotonicTime due = now() + std::clamp(delay, Duration::zero(), kLongest);
    const TimerId id = ++last_;
    timers_.emplace(Key{due, id}, std::move(fire));
    due_.emplace(id.value, due);
    arm(due);
    return id;
  }

  void cancel(TimerId timer) override {
    const auto found = due_.find(timer.value);
    if (found != due_.end()) take({found->second, timer});
  }

  /// Destroys the timers. False if there were none.
  bool discard() {
    due_.clear();
    return !std::exchange(timers_, {}).empty();
  }

 private:
  using Key = std::pair<MonotonicTime, TimerId>;

  /// Removes the callback and returns it, so that the tables are consistent when it runs or is
  /// destroyed.
  Callback take(Key key) {
    due_.erase(key.second.value);
    return std::move(timers_.extract(key).mapped());
  }

  void arm(MonotonicTime due) {
    if (armed_ && *armed_ <= due) return;
    armed_ = due;
    alarm_.expires_at(due);
    alarm_.async_wait([this](const std::error_code& cancelled) {
      if (!cancelled) ring();
    });
  }

  void ring() {
    armed_.reset();
    // Timers set from here wait for the next turn, or a chain of them could starve the sockets.
    const Key limit{now(), last_};
    while (!timers_.empty() && timers_.begin()->first <= limit) take(timers_.begin()->first)();
    if (!timers_.empty()) arm(timers_.begin()->first.first);
  }

  asio::steady_timer alarm_;
  std::optional<MonotonicTime> armed_;
  std::map<Key, Callback> timers_;
  std::unordered_map<std::uint64_t, MonotonicTime> due_;
  TimerId last_;
};

/// Random bits from the kernel, since keys and nonces are drawn from them.
class KernelRandom final : public Random {
 public:
  std::uint64_t next() override {
    std::uint64_t bits = 0;
    if (uninterrupted([&] { return ::getrandom(&bits, sizeof bits, 0); }) < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot get random bits");
    }
    return bits;
  }
};

/// Finds the longest turn of a loop in processor time. Reading that time is a system call, so the
/// turns that end within a millisecond of the last reading are counted with the next.
class TurnMeter {
 public:
  void start() { used_ = thread_time(); }

  void end_turn() {
    const auto now = std::chrono::steady_clock::now();
    if (now - read_at_ < std::chrono::milliseconds(1)) return;
    read_at_ = now;
    const Duration before = std::exchange(used_, thread_time());
    longest_ = std::max(longest_, used_ - before);
  }

  [[nodiscard]] Duration longest() const { return longest_; }

 private:
  static Duration thread_time() {
    timespec used{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return std::chrono::floor<Duration>(std::chrono::seconds(used.tv_sec) +
                                        std::chrono::nanoseconds(used.tv_nsec));
  }

  std::chrono::steady_clock::time_point read_at_;
  Duration used_{};
  Duration longest_{};
};

}  // namespace

class Loop::Impl final : public Tasks {
 public:
  ~Impl() override {
    threads_.kill();
    // A callback's destructor may close a socket, cancel a timer or post more work.
    do {
      context_.shutdown();
    } while (discard());
  }

  Environment environment() { return {clock_, *network_, random_, *this}; }

  void start(Callback body) override { threads_.start(std::move(body)); }
  void start_together(std::vector<Callback> bodies) override {
    threads_.start_together(std::move(bodies));
  }
  std::shared_ptr<Waker> waker() override { return Threads::waker(); }
  void block() override {
    if (runner_.load(std::memory_order_relaxed) == std::this_thread::get_id()) blocked_on_loop();
    Threads::block();
  }

  void post(Callback work) override {
    if (runner_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
      local_.push_back(std::move(work));
    } else {
      const std::lock_guard lock(remote_mutex_);
      remote_.push_back(std::move(work));
    }
    // Asio queues this one handler behind the events that are ready, which is what lets posted
    // work gather what all of them brought.
    if (!drain_due_.load() && !drain_due_.exchange(true)) {
      asio::post(context_, [this] { drain(); });
    }
  }

  void run() {
    runner_ = std::this_thread::get_id();
    // Also if a callback throws.
    const std::shared_ptr<void> leave(nullptr,
                                      [this](void* /*nothing*/) { runner_ = std::thread::id(); });
    const auto keep_running = asio::make_work_guard(context_);
    context_.restart();
    turns_.start();
    do {
      while (!deferred_.empty()) run_all(deferred_);
      turns_.end_turn();
    } while (context_.run_one() > 0);
  }

  void stop() {
    post([this] { stopping_ = true; });
  }

  void end_tasks() { threads_.kill(); }

  [[nodiscard]] Duration longest_turn() const { return turns_.longest(); }

  void defer(Callback work) { deferred_.push_back(std::move(work)); }

  void on_termination(std::function<void(int)> handle) {
    signals_.emplace(context_, SIGTERM, SIGINT);
    signals_->async_wait([this, handle = std::move(handle)](std::error_code cancelled, int number) {
      if (cancelled) return;
      signals_->clear();
      handle(number);
    });
  }

  void on_hangup(Callback handle) {
    if (!hangups_) hangups_.emplace(context_, SIGHUP);
    hangups_->async_wait([this, handle = std::move(handle)](std::error_code cancelled, int) {
      if (cancelled) return;
      on_hangup(handle);
      handle();
    });
  }

 private:
  void drain() {
    drain_due_ = false;
    {
      const std::lock_guard lock(remote_mutex_);
      arrived_.swap(remote_);
    }
    run_all(arrived_);
    run_all(local_);
    if (stopping_ && local_.empty()) {
      stopping_ = false;
      context_.stop();
    }
  }

  /// Runs what is in the queue now. Swapping keeps the vectors' memory in use.
  void run_all(std::vector<Callback>& queue) {
    running_.swap(queue);
    for (Callback& work : running_) std::exchange(work, nullptr)();
    running_.clear();
  }

  /// Destroys the waiting callbacks. False if there were none.
  bool discard() {
    bool any = clock_.discard();
    for (auto* queue : {&running_, &arrived_, &local_, &remote_, &deferred_}) {
      any |= !std::exchange(*queue, {}).empty();
    }
    return any;
  }

  Context context_;
  SystemClock clock_{context_};
  std::unique_ptr<Network> network_ = make_network(context_);
  KernelRandom random_;
  Threads threads_;
  std::optional<asio::signal_set> signals_;
  std::optional<asio::signal_set> hangups_;

  std::atomic<std::thread::id> runner_;
  std::atomic<bool> drain_due_ = false;
  std::mutex remote_mutex_;
  std::vector<Callback> remote_;
  std::vector<Callback> arrived_;
  std::vector<Callback> local_;
  std::vector<Callback> deferred_;
  std::vector<Callback> running_;
  bool stopping_ = false;
  TurnMeter turns_;
};

Loop::Loop() : impl_(std::make_unique<Impl>()) {}
Loop::~Loop() = default;

Environment Loop::environment() { return impl_->environment(); }
void Loop::run() { impl_->run(); }
void Loop::stop() { impl_->stop(); }
void Loop::end_tasks() { impl_->end_tasks(); }
Duration Loop::longest_turn() const { return impl_->longest_turn(); }
void Loop::defer(Callback work) { impl_->defer(std::move(work)); }
void Loop::on_termination(std::function<void(int)> handle) {
  impl_->on_termination(std::move(handle));
}

void Loop::on_hangup(Callback handle) { impl_->on_hangup(std::move(handle)); }

}  // namespace weir::real
