#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/base/callbacks.h"
#include "sim/mqtt/packets.h"

namespace weir::sim::mqtt {

/// A client's connection to an MQTT server. Destroying the line closes the connection, and is
/// allowed from the line's own events.
class Line final : private Socket::Handler {
 public:
  struct Events {
    std::function<void(const Heard&)> heard;
    Callback closed;
  };

  Line(Network& network, const std::string& address, Speech speech, Events events);

  /// The bytes are queued until the connection is made.
  void send(std::string bytes);
  /// Leaves the connection open, but reports no more events.
  void forget() {
    events_ = {[](const Heard&) {}, [] {}};
  }
  void stop_reading(bool stopped) { socket_->pause_reading(stopped); }

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override {}
  void on_closed(Error why) override;

  Speech speech_;
  Events events_;
  std::unique_ptr<Socket> socket_;
  std::string early_;
  std::string input_;
  Lifetime lifetime_;
};

}  // namespace weir::sim::mqtt
