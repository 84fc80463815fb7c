#include "weir/connect.h"

#include <memory>
#include <thread>
#include <utility>

#include "real/loop.h"

namespace weir {
namespace {

class LoopThread {
 public:
  /// The client has posted its own closing by now, and `stop` lets posted work finish.
  ~LoopThread() { loop_.stop(); }

  Environment environment() { return loop_.environment(); }

 private:
  real::Loop loop_;
  std::jthread thread_{[this] { loop_.run(); }};
};

}  // namespace

Client connect(ClientOptions options) {
  auto thread = std::make_shared<LoopThread>();
  const Environment environment = thread->environment();
  return {environment, std::move(options), std::move(thread)};
}

}  // namespace weir
