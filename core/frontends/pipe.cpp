#include "core/frontends/pipe.h"

#include <deque>
#include <optional>

#include "core/base/callbacks.h"

namespace weir::frontends {
namespace {

class PipeEnd final : public Socket {
 public:
  PipeEnd(Tasks& tasks, std::optional<std::string> peer_name)
      : peer_name_(std::move(peer_name)), deliver_(tasks, [this] { deliver(); }) {}

  ~PipeEnd() override {
    if (peer_ == nullptr) return;
    peer_->peer_ = nullptr;
    peer_->deliver_.request();
  }

  void join(PipeEnd& peer) {
    peer_ = &peer;
    peer.peer_ = this;
  }

  void start(Handler& handler) override {
    handler_ = &handler;
    deliver_.request();
  }

  void write(Bytes bytes) override {
    if (peer_ == nullptr || bytes.empty()) return;
    unsent_ += bytes.size();
    peer_->arrived_.push_back(std::move(bytes));
    peer_->deliver_.request();
  }

  [[nodiscard]] std::size_t unsent() const override { return unsent_; }

  void pause_reading(bool paused) override {
    paused_ = paused;
    if (!paused) deliver_.request();
  }

  [[nodiscard]] std::optional<std::string> peer_identity() const override { return peer_name_; }

 private:
  /// Any call of a handler may destroy either end.
  void deliver() {
    const std::weak_ptr<void> alive = lifetime_.watch();
    const bool had_bytes = !arrived_.empty();
    while (handler_ != nullptr && !paused_ && !arrived_.empty()) {
      const Bytes bytes = std::move(arrived_.front());
      arrived_.pop_front();
      if (peer_ != nullptr) peer_->unsent_ -= bytes.size();
      handler_->on_bytes(bytes.view());
      if (alive.expired()) return;
    }
    if (handler_ == nullptr || !arrived_.empty()) return;
    if (peer_ == nullptr) {
      std::exchange(handler_, nullptr)
          ->on_closed({ErrorCode::closed, "the node's own pipe closed"});
    } else if (had_bytes && peer_->handler_ != nullptr) {
      peer_->handler_->on_drained();
    }
  }

  std::optional<std::string> peer_name_;
  PipeEnd* peer_ = nullptr;
  Handler* handler_ = nullptr;
  std::deque<Bytes> arrived_;
  std::size_t unsent_ = 0;
  bool paused_ = false;
  Deferred deliver_;
  Lifetime lifetime_;
};

}  // namespace

std::pair<std::unique_ptr<Socket>, std::unique_ptr<Socket>> make_pipe(Tasks& tasks,
                                                                      std::string name) {
  auto first = std::make_unique<PipeEnd>(tasks, std::nullopt);
  auto second = std::make_unique<PipeEnd>(tasks, std::move(name));
  first->join(*second);
  return {std::move(first), std::move(second)};
}

}  // namespace weir::frontends
