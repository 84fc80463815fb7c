#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "core/base/archive.h"
#include "core/base/callbacks.h"
#include "weir/io.h"

namespace weir::wire {

/// Carries frames over a socket. All that is sent in one turn of the loop goes out in one write.
class Connection final : private Socket::Handler {
 public:
  /// Each callback may destroy the connection.
  struct Events {
    std::function<void(const Bytes& body)> frame;
    /// A frame was oversized or damaged. Nothing more is read, but sending still works.
    std::function<void(const Error& why)> bad_frame;
    std::function<void(const Error& why)> closed;
    /// Optional: everything sent has been taken by the transport.
    Callback drained{};
    /// Optional: `undelivered()` has changed.
    Callback held{};
  };

  Connection(Environment environment, std::unique_ptr<Socket> socket, Events events);

  template <class Message>
  void send(const Message& message) {
    encode_frame(output_, message);
    flush_.request();
    last_sent_ = clock_.now();
  }

  /// The largest body that is accepted from now on.
  void set_frame_limit(std::size_t bytes) { frame_limit_ = bytes; }
  /// While paused, no frame is delivered and the other side's writes back up.
  void pause(bool paused);
  /// Reads on, and drops what it reads, so that a last frame is not lost to a reset.
  void ignore_input();

  [[nodiscard]] std::optional<std::string> peer_identity() const {
    return socket_->peer_identity();
  }
  [[nodiscard]] bool paused() const { return paused_; }
  [[nodiscard]] std::size_t unsent() const { return output_.size() + socket_->unsent(); }
  /// Bytes that have been read: part of a frame, or frames that came before a pause.
  [[nodiscard]] std::size_t undelivered() const { return input_.size(); }
  /// When bytes last arrived, whole frame or not.
  [[nodiscard]] MonotonicTime last_heard() const { return last_heard_; }
  [[nodiscard]] MonotonicTime last_sent() const { return last_sent_; }

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override;
  void on_closed(Error why) override;
  void flush();
  /// Moves to an unfinished frame as much as it lacks. True if that has made it whole, so that it
  /// can be handed over without a copy.
  bool gather(std::string& begun, std::string_view& arrived) const;
  /// Delivers the whole frames in `input_` followed by `arrived`, and keeps the rest in `input_`.
  void deliver_frames(std::string_view arrived);

  Clock& clock_;
  std::unique_ptr<Socket> socket_;
  Events events_;
  std::size_t frame_limit_;
  std::string input_;
  std::string output_;
  bool paused_ = false;
  bool ignoring_ = false;
  MonotonicTime last_heard_;
  MonotonicTime last_sent_;
  Deferred flush_;
  Deferred resume_;
  Lifetime lifetime_;
};

}  // namespace weir::wire
