#include "core/frontends/api/errands.h"

#include <utility>

#include "core/frontends/api/fields.h"

namespace weir::api {
namespace {

/// Beyond these, a user still gets one task, so that no user holds up another.
constexpr std::size_t kMaxTasksOfAUser = 64;
constexpr std::size_t kMaxTasksOfAll = 256;

Result<void> attempt(const Errands::Work& work, Client& client) {
  try {
    work(client);
    return {};
  } catch (const Stop& stop) {
    return fail(stop.why);
  }
}

}  // namespace

void Errands::run(Work work, std::weak_ptr<void> wanted, Completion<void> done) {
  waiting_.push_back({std::move(work), std::move(wanted), std::move(done)});
  advance();
}

void Errands::advance() {
  while (!waiting_.empty() && running_.size() < kMaxTasksOfAUser &&
         (running_.empty() || all_running_ < kMaxTasksOfAll)) {
    Errand next = std::move(waiting_.front());
    waiting_.pop_front();
    if (next.wanted.expired()) continue;
    ++all_running_;
    const Completion<void> ended = lifetime_.guard(
        [this, place = running_.insert(running_.end(), std::move(next.done))](Result<void> result) {
          const Completion<void> done = std::move(*place);
          running_.erase(place);
          --all_running_;
          advance();
          done(std::move(result));
        });
    tasks_.start([&tasks = tasks_, client = client_, work = std::move(next.work), ended] {
      tasks.post([ended, result = attempt(work, *client)] { ended(result); });
    });
  }
}

}  // namespace weir::api
