#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tests/conformance/platforms.h"

namespace weir::test {

/// One end of a connection, which records what happens to it.
struct Peer final : Socket::Handler {
  void adopt(std::unique_ptr<Socket> connected) {
    socket = std::move(connected);
    socket->start(*this);
  }

  void on_bytes(std::string_view bytes) override {
    EXPECT_TRUE(socket && !closed && !bytes.empty());
    received += bytes;
    if (after_bytes) after_bytes();
  }
  void on_drained() override {
    EXPECT_EQ(socket->unsent(), 0U);
    ++drains;
  }
  void on_closed(Error why) override {
    EXPECT_TRUE(socket && !closed);
    closed = std::move(why);
  }

  std::unique_ptr<Socket> socket;
  Callback after_bytes;
  std::string received;
  int drains = 0;
  std::optional<Error> closed;
};

inline Result<std::unique_ptr<Socket>> dial(Platform& on, const std::string& address) {
  return on.await<std::unique_ptr<Socket>>([&](auto done) { on.dialler().connect(address, done); });
}

struct Connected {
  explicit Connected(Platform& on) {
    const auto accept = [this](std::unique_ptr<Socket> socket) { server.adopt(std::move(socket)); };
    listener = on.network().listen("127.0.0.1:0", accept).value();
    client.adopt(dial(on, listener->address()).value());
    on.run_until([this] { return server.socket != nullptr; });
  }

  Peer client;
  Peer server;
  std::unique_ptr<Listener> listener;
};

}  // namespace weir::test
