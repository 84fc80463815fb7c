#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/wire/connection.h"
#include "core/wire/handshake.h"

namespace weir::wire {

/// The dialling end of a connection to a node, from the dial through the handshake to its end.
class Dialer {
 public:
  /// None may destroy the dialer, but each may close it and dial again.
  struct Events {
    std::function<void(const Welcome&)> open;
    std::function<void(Response&)> response;
    std::function<void(const Error& why)> closed;
  };

  Dialer(Environment environment, std::string address, Events events);

  /// Does nothing unless the dialer is closed.
  void dial(std::unique_ptr<Handshake> handshake);
  /// Reports `why` as `closed`, unless the dialer is closed already.
  void close(const Error& why);
  /// Closes the connection if the handshake no longer trusts the node.
  void review();
  /// Closes the connection if the node has been silent for longer than `limit`, and then does as
  /// `review`.
  void check_silence(Duration limit);

  [[nodiscard]] bool is_closed() const { return state_ == State::closed; }
  /// Null until the node's welcome.
  [[nodiscard]] Connection* connection() const {
    return state_ == State::open ? connection_.get() : nullptr;
  }
  [[nodiscard]] const std::string& address() const { return address_; }
  /// The protocol version that both sides have agreed on. Zero until the node's welcome.
  [[nodiscard]] std::uint32_t version() const { return state_ == State::open ? version_ : 0; }

 private:
  enum class State : std::uint8_t { closed, dialling, open };

  void on_frame(const Bytes& body);
  void on_challenge(const Challenge& challenge);
  void on_welcome(const Welcome& welcome);
  /// Closes the connection, and adds the address to the reason.
  void give_up(const Error& why);

  Environment environment_;
  std::string address_;
  Events events_;
  State state_ = State::closed;
  /// The newest protocol version offered, and after the welcome the agreed one.
  std::uint32_t version_ = 0;
  MonotonicTime dialled_;
  std::unique_ptr<Handshake> handshake_;
  std::unique_ptr<Connection> connection_;
  Lifetime attempt_;
};

}  // namespace weir::wire
