#include "real/threads.h"

#include <atomic>
#include <condition_variable>
#include <thread>
#include <utility>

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

std::shared_ptr<Waker> Threads::waker() { return own_parker(); }
void Threads::block() { own_parker()->park(); }

}  // namespace weir::real
