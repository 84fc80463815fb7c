#pragma once

// One request and one reply on a connection, each a line of text.

#include <weir/io.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>

namespace kv {

using Reply = weir::Completion<std::string>;

/// A connection, which is closed when its time is up. Until then its timer owns it.
class Line final : public weir::Socket::Handler {
 public:
  static constexpr std::size_t kLongest = 64 * 1024;

  /// `heard` gets the first line that arrives, or else why none did.
  static std::weak_ptr<Line> open(weir::Clock& clock, weir::Duration timeout, Reply heard) {
    const auto line = std::make_shared<Line>(clock, std::move(heard));
    line->timer_ = clock.after(timeout, [line] { line->tell(lost("no answer in time")); });
    return line;
  }

  Line(weir::Clock& clock, Reply heard) : clock_(clock), heard_(std::move(heard)) {}

  void attach(std::unique_ptr<weir::Socket> socket) {
    socket_ = std::move(socket);
    socket_->start(*this);
  }
  void send(const std::string& text) { socket_->write(weir::Bytes(text + '\n')); }
  /// Destroys this object.
  void close() { clock_.cancel(timer_); }

 private:
  static weir::Result<std::string> lost(std::string why) {
    return weir::fail(weir::ErrorCode::unknown_outcome, std::move(why));
  }

  /// It may destroy this object.
  void tell(weir::Result<std::string> what) {
    if (const Reply heard = std::exchange(heard_, nullptr)) heard(std::move(what));
  }

  void on_bytes(std::string_view bytes) override {
    input_ += bytes;
    const std::size_t end = input_.find('\n');
    if (std::min(end, input_.size()) > kLongest) return on_closed({{}, "the line is too long"});
    if (end != std::string::npos) tell(input_.substr(0, end));
  }
  void on_drained() override {}
  void on_closed(weir::Error why) override {
    const Reply heard = std::move(heard_);
    close();
    if (heard) heard(lost(std::move(why.message)));
  }

  weir::Clock& clock_;
  Reply heard_;
  weir::TimerId timer_;
  std::unique_ptr<weir::Socket> socket_;
  std::string input_;
};

/// Sends a request and gives its reply. Any failure is `unknown_outcome`.
inline void call(weir::Environment environment, const std::string& address, std::string request,
                 weir::Duration timeout, const Reply& done) {
  const auto line = std::make_shared<std::weak_ptr<Line>>();
  const Reply finish = [line, done](weir::Result<std::string> reply) {
    if (const auto open = line->lock()) open->close();
    done(std::move(reply));
  };
  *line = Line::open(environment.clock, timeout, finish);
  environment.network.connect(address, [=](weir::Result<std::unique_ptr<weir::Socket>> socket) {
    const auto open = line->lock();
    if (!open) return;
    if (!socket)
      return finish(weir::fail(weir::ErrorCode::unknown_outcome, socket.error().message));
    open->attach(std::move(*socket));
    open->send(request);
  });
}

}  // namespace kv
