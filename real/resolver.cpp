#include "real/resolver.h"

#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include <map>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "real/address.h"

namespace weir::real {
namespace {

/// A service, so that the waiting callbacks are destroyed along with the loop's other handlers.
class Resolver final : public asio::io_context::service {
 public:
  using Hosts = std::vector<std::string>;

  static inline asio::io_context::id id;

  explicit Resolver(asio::io_context& context) : service(context) {}

  void ask(const std::string& host, Completion<Hosts> done) {
    std::vector<Completion<Hosts>>& askers = waiting_[host];
    askers.push_back(std::move(done));
    if (askers.size() > 1) return;
    try {
      std::thread([this, gate = gate_, host] {
        Result<Hosts> found = resolve(host);
        const std::lock_guard lock(gate->mutex);
        if (gate->open) answer(host, std::move(found));
      }).detach();
    } catch (const std::system_error& error) {
      answer(host, fail(ErrorCode::unavailable, "cannot resolve " + host + ": " + error.what()));
    }
  }

 private:
  /// Tells a thread whether the resolver is still there.
  struct Gate {
    std::mutex mutex;
    bool open = true;
  };

  /// May be called from any thread.
  void answer(const std::string& host, Result<Hosts> found) {
    asio::post(get_io_context(), [this, host, found = std::move(found)] {
      const auto askers = waiting_.extract(host);
      for (const Completion<Hosts>& done : askers.mapped()) done(found);
    });
  }

  void shutdown() override {
    {
      const std::lock_guard lock(gate_->mutex);
      gate_->open = false;
    }
    std::exchange(waiting_, {}).clear();
  }

  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
  std::map<std::string, std::vector<Completion<Hosts>>> waiting_;
};

}  // namespace

void resolve_in_background(asio::io_context& context, const std::string& host,
                           Completion<std::vector<std::string>> done) {
  asio::use_service<Resolver>(context).ask(host, std::move(done));
}

}  // namespace weir::real
