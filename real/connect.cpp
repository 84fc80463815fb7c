#include "weir/connect.h"

#include <memory>
#include <thread>
#include <utility>

#include "real/loop.h"
#include "real/tls.h"

namespace weir {
namespace {

/// Stands in for TLS whose files are unusable, so that each operation fails with the cause.
class RefusingNetwork final : public Network {
 public:
  RefusingNetwork(Tasks& tasks, std::string why)
      : tasks_(tasks), why_{ErrorCode::denied, std::move(why)} {}

  Result<std::unique_ptr<Listener>> listen(const std::string& /*address*/,
                                           Acceptor /*accept*/) override {
    return fail(why_);
  }
  void connect(const std::string& /*address*/, Completion<std::unique_ptr<Socket>> done) override {
    tasks_.post([done = std::move(done), why = why_] { done(fail(why)); });
  }

 private:
  Tasks& tasks_;
  Error why_;
};

std::unique_ptr<Network> secure(Environment plain, const TlsOptions& files) {
  Result<real::Credentials> credentials = real::Credentials::load(files);
  if (credentials) return real::make_tls_network(plain, std::move(*credentials));
  return std::make_unique<RefusingNetwork>(plain.tasks, std::move(credentials.error().message));
}

class LoopThread {
 public:
  explicit LoopThread(const std::optional<TlsOptions>& tls)
      : tls_(tls ? secure(loop_.environment(), *tls) : nullptr) {}
  /// The client has posted its own closing by now, and `stop` lets posted work finish.
  ~LoopThread() { loop_.stop(); }

  Environment environment() {
    const Environment plain = loop_.environment();
    return {plain.clock, tls_ ? *tls_ : plain.network, plain.random, plain.tasks};
  }

 private:
  real::Loop loop_;
  std::unique_ptr<Network> tls_;
  std::jthread thread_{[this] { loop_.run(); }};
};

}  // namespace

Client connect(ClientOptions options) {
  auto thread = std::make_shared<LoopThread>(options.tls);
  const Environment environment = thread->environment();
  return {environment, std::move(options), std::move(thread)};
}

}  // namespace weir
