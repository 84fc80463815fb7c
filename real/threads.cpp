#include "real/threads.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>
#include <utility>

#include "fiber/fiber.h"

namespace weir::real {
namespace {

/// Not a std::exception, so that a task's own handlers let it pass.
struct Killed {};

class Parker final : public Waker {
 public:
  void wake() override { raise(woken_); }
  void kill() { raise(killed_); }

  void park() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return woken_ || killed_; });
    if (killed_) throw Killed{};
    woken_ = false;
  }

 private:
  void raise(bool& flag) {
    {
      const std::lock_guard lock(mutex_);
      flag = true;
    }
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool killed_ = false;
};

std::shared_ptr<Parker>& own_parker() {
  thread_local auto parker = std::make_shared<Parker>();
  return parker;
}

/// The fibers of one thread, each of which runs until it blocks.
class FiberGroup {
 public:
  /// Null unless the caller is a fiber.
  static FiberGroup*& current() {
    thread_local FiberGroup* group = nullptr;
    return group;
  }

  explicit FiberGroup(std::vector<Callback> bodies) {
    for (Callback& body : bodies) {
      woken_->places.push_back(fibers_.size());
      wakers_.push_back(std::make_shared<FiberWaker>(woken_, fibers_.size()));
      fibers_.emplace_back([body = std::move(body)] {
        try {
          body();
        } catch (const Killed&) {
          // Unwinding the fiber was the whole purpose.
        }
      });
    }
    unfinished_ = fibers_.size();
  }

  void run() {
    try {
      while (unfinished_ > 0) {
        const std::vector<std::size_t> places = woken_->take();
        if (places.empty()) woken_->thread->park();
        for (const std::size_t place : places) resume(place);
      }
    } catch (const Killed&) {
      killed_ = true;
    }
    for (std::size_t place = 0; place < fibers_.size(); ++place) {
      if (fibers_[place].begun()) resume(place);
    }
  }

  [[nodiscard]] std::shared_ptr<Waker> waker() const { return wakers_[running_]; }

  void block() {
    if (!killed_) fibers_[running_].suspend();
    if (killed_) throw Killed{};
  }

 private:
  struct Woken {
    std::shared_ptr<Parker> thread = own_parker();
    std::mutex mutex;
    std::vector<std::size_t> places;

    std::vector<std::size_t> take() {
      const std::lock_guard lock(mutex);
      return std::exchange(places, {});
    }
  };

  class FiberWaker final : public Waker {
   public:
    FiberWaker(std::shared_ptr<Woken> woken, std::size_t place)
        : woken_(std::move(woken)), place_(place) {}

    void wake() override {
      std::unique_lock lock(woken_->mutex);
      woken_->places.push_back(place_);
      if (woken_->places.size() > 1) return;
      lock.unlock();
      woken_->thread->wake();
    }

   private:
    std::shared_ptr<Woken> woken_;
    std::size_t place_;
  };

  void resume(std::size_t place) {
    if (fibers_[place].finished()) return;
    running_ = place;
    current() = this;
    fibers_[place].resume();
    current() = nullptr;
    if (fibers_[place].finished()) --unfinished_;
  }

  std::shared_ptr<Woken> woken_ = std::make_shared<Woken>();
  std::deque<Fiber> fibers_;
  std::vector<std::shared_ptr<Waker>> wakers_;
  std::size_t running_ = 0;
  std::size_t unfinished_ = 0;
  bool killed_ = false;
};

}  // namespace

struct Threads::Task {
  std::shared_ptr<Parker> parker = std::make_shared<Parker>();
  std::atomic<bool> ended = false;
  std::jthread thread;
};

Threads::Threads() = default;
Threads::~Threads() { kill(); }

void Threads::start(Callback body) {
  const std::lock_guard lock(mutex_);
  if (killed_) return;
  tasks_.remove_if([](const Task& task) { return task.ended.load(); });
  Task& task = tasks_.emplace_back();
  task.thread = std::jthread([&task, body = std::move(body)]() mutable {
    own_parker() = task.parker;
    try {
      // Destroys the body's captures before `ended` is set, since their destructors may start
      // tasks.
      std::exchange(body, nullptr)();
    } catch (const Killed&) {
      // Unwinding the task was the whole purpose.
    }
    task.ended = true;
  });
}

void Threads::kill() {
  std::list<Task> doomed;
  {
    const std::lock_guard lock(mutex_);
    killed_ = true;
    doomed.swap(tasks_);
  }
  for (Task& task : doomed) task.parker->kill();
}

void Threads::start_together(std::vector<Callback> bodies) {
  start([bodies = std::move(bodies)]() mutable { FiberGroup(std::move(bodies)).run(); });
}

std::shared_ptr<Waker> Threads::waker() {
  return FiberGroup::current() != nullptr ? FiberGroup::current()->waker() : own_parker();
}

void Threads::block() {
  FiberGroup::current() != nullptr ? FiberGroup::current()->block() : own_parker()->park();
}

}  // namespace weir::real
