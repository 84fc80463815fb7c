#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/callbacks.h"

namespace weir::frontends {

class Port;

/// A client's connection to a front end, as bytes. All that is written in one turn of the loop goes
/// out together, and an idle channel holds no buffer.
class Channel final : private Socket::Handler {
 public:
  /// The protocol's side of a connection. Destroyed with its channel, after `release`.
  class Speaker : public Interface {
   public:
    /// Returns how many bytes of `input` were consumed. The rest is offered again when more
    /// arrives.
    virtual std::size_t on_input(std::string_view input) = 0;
    virtual void on_drained() = 0;
    /// The client has gone, and all that it sent has been offered. Not called after `close`.
    virtual void on_end() = 0;
    /// The port is over its memory budget, and this channel holds the most. The speaker must close
    /// the channel.
    virtual void on_shed() = 0;
    virtual void tick(MonotonicTime now) = 0;
  };

  Channel(Port& port, std::uint64_t number, Environment environment,
          std::unique_ptr<Socket> socket);

  /// The output buffer. Whatever is appended to it is sent.
  std::string& output() {
    flush_.request();
    return output_;
  }
  /// While paused, `on_input` is not called and the client's writes back up.
  void pause(bool paused);
  /// What the speaker keeps for this client, which counts towards the port's budget.
  void set_kept_bytes(std::size_t bytes);
  /// Sends what has been written, if the client takes it soon, and then closes the socket.
  void close();
  /// Called after `close`, when the speaker has finished. Channel and speaker are destroyed later.
  void release();
  /// Like `close` and `release`, but closes the socket at once, whatever is unsent or unread.
  void abort();
  /// As `Socket::finish_writing`.
  void finish_writing() {
    if (socket_) socket_->finish_writing();
  }

  [[nodiscard]] bool paused() const { return paused_; }
  [[nodiscard]] std::size_t unsent() const {
    return output_.size() + (socket_ ? socket_->unsent() : 0);
  }
  /// Whether the client has gone, after `finish_writing`, and had read all output.
  [[nodiscard]] bool was_read() const { return was_read_; }
  /// When bytes last arrived.
  [[nodiscard]] MonotonicTime last_heard() const { return last_heard_; }
  [[nodiscard]] const std::optional<std::string>& peer_identity() const { return identity_; }
  [[nodiscard]] std::string peer_address() const { return socket_ ? socket_->peer_address() : ""; }

 private:
  friend Port;

  void on_bytes(std::string_view bytes) override;
  void on_drained() override;
  void on_closed(Error why) override;
  void offer_input();
  void flush();
  void tick(MonotonicTime now);
  void drop_socket();
  void account();

  Port& port_;
  std::uint64_t number_;
  Clock& clock_;
  std::unique_ptr<Socket> socket_;
  std::optional<std::string> identity_;
  std::string input_;
  std::string output_;
  std::size_t kept_bytes_ = 0;
  /// The bytes that this channel counts towards the port's budget.
  std::size_t usage_ = 0;
  MonotonicTime last_heard_;
  std::optional<MonotonicTime> closed_;
  bool paused_ = false;
  bool reading_ = true;
  /// The client may still be sending, so closing now could cause a reset that overtakes the final
  /// output.
  bool interrupted_ = false;
  bool released_ = false;
  bool was_read_ = false;
  Deferred flush_;
  Deferred resume_;
  std::unique_ptr<Speaker> speaker_;
};

}  // namespace weir::frontends
