#include "core/base/stretcher.h"

#include <utility>

#include "core/base/archive.h"
#include "core/base/assert.h"

namespace weir {
namespace {

constexpr std::size_t kRememberedSecrets = 32'768;
/// How often the requests of connections that have gone are swept out.
constexpr std::size_t kRequestsBetweenSweeps = 256;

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
  Request request{std::move(password), std::move(stretching), std::move(wanted), std::move(done)};
  if (recall(request)) return;
  if (waiting_.size() % kRequestsBetweenSweeps == 0) {
    std::erase_if(waiting_, [](const Request& each) { return each.wanted.expired(); });
  }
  waiting_.push_back(std::move(request));
  work();
}

void Stretcher::work() {
  while (!busy_ && !waiting_.empty()) {
    Request request = std::move(waiting_.front());
    waiting_.pop_front();
    if (request.wanted.expired() || recall(request)) continue;
    busy_ = true;
    const Done finish = lifetime_.guard([this, request](const std::string& secret) {
      WEIR_ASSERT(busy_);
      if (recent_.size() >= kRememberedSecrets) older_ = std::exchange(recent_, {});
      recent_[key_of(request)] = secret;
      busy_ = false;
      if (!request.wanted.expired()) request.done(secret);
      work();
    });
    tasks_.start(
        [&tasks = tasks_, password = request.password, stretching = request.stretching, finish] {
          tasks.post([finish, secret = stretch_password(password, stretching)] { finish(secret); });
        });
  }
}

}  // namespace weir
