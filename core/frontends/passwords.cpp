#include "core/frontends/passwords.h"

#include <utility>

#include "core/base/archive.h"
#include "core/base/secrets.h"

namespace weir::frontends {
namespace {

constexpr std::size_t kRememberedSecrets = 32'768;
/// How often the requests of connections that have gone are swept out.
constexpr std::size_t kRequestsBetweenSweeps = 256;

}  // namespace

Passwords::Passwords(Tasks& tasks, Random& random)
    : tasks_(tasks), salt_(encode_string(random.next())) {}

std::string Passwords::key_of(const Request& request) const {
  return make_verifier(salt_, encode_string(std::pair(request.user, request.password))).hash;
}

bool Passwords::recall(const Request& request) {
  const std::string key = key_of(request);
  if (auto older = older_.extract(key)) recent_.insert(std::move(older));
  const auto found = recent_.find(key);
  if (found != recent_.end()) request.done(found->second);
  return found != recent_.end();
}

void Passwords::stretch(std::string user, std::string password, std::weak_ptr<void> wanted,
                        Done done) {
  Request request{std::move(user), std::move(password), std::move(wanted), std::move(done)};
  if (recall(request)) return;
  if (waiting_.size() % kRequestsBetweenSweeps == 0) {
    std::erase_if(waiting_, [](const Request& each) { return each.wanted.expired(); });
  }
  waiting_.push_back(std::move(request));
  work();
}

void Passwords::work() {
  while (!busy_ && !waiting_.empty()) {
    Request request = std::move(waiting_.front());
    waiting_.pop_front();
    if (request.wanted.expired() || recall(request)) continue;
    busy_ = true;
    const Done finish = lifetime_.guard([this, request](const std::string& secret) {
      if (recent_.size() >= kRememberedSecrets) older_ = std::exchange(recent_, {});
      recent_[key_of(request)] = secret;
      busy_ = false;
      if (!request.wanted.expired()) request.done(secret);
      work();
    });
    tasks_.start([&tasks = tasks_, user = request.user, password = request.password, finish] {
      tasks.post([finish, secret = stretch_password(user, password)] { finish(secret); });
    });
  }
}

}  // namespace weir::frontends
