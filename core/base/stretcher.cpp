#include "core/base/stretcher.h"

#include <iterator>
#include <utility>

#include "core/base/archive.h"
#include "core/base/assert.h"

namespace weir {
namespace {

constexpr std::size_t kRememberedSecrets = 32'768;
constexpr std::size_t kFewestRequestsBetweenSweeps = 256;

}  // namespace

Stretcher::Stretcher(Tasks& tasks, Random& random)
    : tasks_(tasks), salt_(random_bytes(random, kNonceBytes)) {}

std::string Stretcher::key_of(const Request& request) const {
  return sha256(salt_ + encode_string(std::pair(request.stretching, request.password)));
}

bool Stretcher::recall(const Request& request) {
  const std::string key = key_of(request);
  if (auto older = older_.extract(key)) recent_.insert(std::move(older));
  const auto found = recent_.find(key);
  if (found != recent_.end()) request.done(found->second);
  return found != recent_.end();
}

void Stretcher::stretch(std::string password, Stretching stretching, std::weak_ptr<void> wanted,
                        Done done) {
  if (wanted.expired()) return;
  if (stretching.rounds_for(password) == 1) return done(stretch_password(password, stretching));
  Request request{std::move(password), std::move(stretching), std::move(wanted), std::move(done)};
  if (recall(request)) return;
  if (waiting_ >= sweep_at_) drop_abandoned();
  const auto [queue, is_new] = queues_.try_emplace(request.stretching.salt);
  if (is_new) turns_.push_back(queue);
  queue->second.push_back(std::move(request));
  ++waiting_;
  work();
}

void Stretcher::drop_abandoned() {
  for (auto& [salt, requests] : queues_) {
    waiting_ -= requests.remove_if([](const Request& each) { return each.wanted.expired(); });
  }
  for (const Queues::iterator queue : std::exchange(turns_, {})) {
    if (queue->second.empty()) {
      queues_.erase(queue);
    } else {
      turns_.push_back(queue);
    }
  }
  // Doubling keeps the cost of the sweeps constant for each request.
  sweep_at_ = 2 * waiting_ + kFewestRequestsBetweenSweeps;
}

void Stretcher::work() {
  // An answer may ask for another hash, or destroy the stretcher.
  const std::weak_ptr<void> alive = lifetime_.watch();
  while (!alive.expired() && !turns_.empty() && running_.size() < kMaxTasks) {
    const Queues::iterator queue = turns_.front();
    if (queue->second.empty()) {
      turns_.pop_front();
      queues_.erase(queue);
      continue;
    }
    const Request request = std::move(queue->second.front());
    queue->second.pop_front();
    --waiting_;
    if (request.wanted.expired() || recall(request)) continue;
    turns_.pop_front();
    start(queue, request);
  }
}

void Stretcher::start(Queues::iterator queue, const Request& request) {
  // The request stays here, so that what its `done` owns is destroyed on the loop.
  running_.push_back(request);
  const Done finish = lifetime_.guard(
      [this, queue, running = std::prev(running_.end())](const std::string& secret) {
        const Request finished = std::move(*running);
        running_.erase(running);
        ++hashed_;
        if (recent_.size() >= kRememberedSecrets) older_ = std::exchange(recent_, {});
        recent_[key_of(finished)] = secret;
        turns_.push_back(queue);
        WEIR_ASSERT(queues_.size() == turns_.size() + running_.size());
        const std::weak_ptr<void> alive = lifetime_.watch();
        if (!finished.wanted.expired()) finished.done(secret);
        if (!alive.expired()) work();
      });
  tasks_.start(
      [&tasks = tasks_, password = request.password, stretching = request.stretching, finish] {
        tasks.post([finish, secret = stretch_password(password, stretching)] { finish(secret); });
      });
}

}  // namespace weir
