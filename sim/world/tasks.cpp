#include "sim/world/tasks.h"

#include <utility>

#include "core/base/assert.h"
#include "fiber/fiber.h"

namespace weir::sim {

class FiberTasks::Task final : public Waker, public std::enable_shared_from_this<Task> {
 public:
  Task(FiberTasks& owner, Callback body) : fiber(std::move(body)), owner_(owner) {}

  void wake() override {
    if (fiber.finished()) return;
    if (std::exchange(blocked, false)) {
      owner_.schedule(*this);
    } else {
      woken = true;
    }
  }

  Fiber fiber;
  bool blocked = false;
  bool woken = false;

 private:
  FiberTasks& owner_;
};

void FiberTasks::start(Callback body) {
  if (killed_) return;
  tasks_.push_back(std::make_shared<Task>(*this, std::move(body)));
  schedule(*tasks_.back());
}

std::shared_ptr<Waker> FiberTasks::waker() {
  if (current_ == nullptr) blocked_on_loop();
  return current_->shared_from_this();
}

void FiberTasks::block() {
  if (current_ == nullptr) blocked_on_loop();
  if (!killed_ && !std::exchange(current_->woken, false)) {
    current_->blocked = true;
    current_->fiber.suspend();
  }
  if (killed_) throw Killed{};
}

void FiberTasks::kill() {
  WEIR_ASSERT(current_ == nullptr);
  killed_ = true;
  while (!tasks_.empty()) {
    if (tasks_.back()->fiber.begun()) {
      run(*tasks_.back());
    } else {
      tasks_.pop_back();
    }
  }
}

void FiberTasks::schedule(Task& task) {
  if (!killed_) post([this, &task] { run(task); });
}

void FiberTasks::run(Task& task) {
  const auto leave = [&] {
    current_ = nullptr;
    lane_.in_task = false;
    if (task.fiber.finished()) std::erase(tasks_, task.shared_from_this());
  };
  current_ = &task;
  lane_.in_task = true;
  try {
    task.fiber.resume();
  } catch (const Killed&) {
    // The task has unwound, as asked.
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

}  // namespace weir::sim
