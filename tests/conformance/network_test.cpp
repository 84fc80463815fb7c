#include <gmock/gmock.h>

#include "tests/conformance/peer.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

template <class P>
using NetworkContract = OnPlatform<P>;
TYPED_TEST_SUITE(NetworkContract, Networks, );

void refuse(std::unique_ptr<Socket> /*socket*/) { ADD_FAILURE() << "an unexpected connection"; }

/// Writes numbered pieces until far more is queued than a transport holds, and gives all of them.
std::string flood(Socket& socket) {
  std::string written;
  for (int i = 0; socket.unsent() < (std::size_t{16} << 20U); ++i) {
    const std::string piece = std::to_string(i) + std::string(i % 7 == 0 ? 60'000 : 100, '.');
    written += piece;
    socket.write(Bytes(piece));
  }
  return written;
}

TYPED_TEST(NetworkContract, BytesArriveInOrderBothWays) {
  Platform& on = this->platform();
  Connected pair(on);
  for (const char* text : {"one ", "", "two"}) pair.client.socket->write(Bytes(text));
  pair.server.socket->write(Bytes("back"));
  EXPECT_EQ(pair.server.received, "");
  on.run_until([&] { return pair.server.received.size() + pair.client.received.size() >= 11; });
  EXPECT_EQ(pair.server.received, "one two");
  EXPECT_EQ(pair.client.received, "back");
  EXPECT_FALSE(pair.server.socket->peer_identity());
}

TYPED_TEST(NetworkContract, APausedReaderBacksUpTheWriterUntilItResumes) {
  Platform& on = this->platform();
  Connected pair(on);
  pair.server.socket->pause_reading(true);
  const std::string written = flood(*pair.client.socket);
  on.run_for(50ms);
  EXPECT_EQ(pair.server.received.size(), 0U);
  EXPECT_GT(pair.client.socket->unsent(), 0U);
  EXPECT_EQ(pair.client.drains, 0);

  pair.server.socket->pause_reading(false);
  EXPECT_EQ(pair.server.received.size(), 0U);
  on.run_until([&] { return pair.server.received.size() >= written.size(); });
  EXPECT_TRUE(pair.server.received == written);
  EXPECT_EQ(pair.client.drains, 1);
}

TYPED_TEST(NetworkContract, WhatWasSentArrivesBeforeTheClose) {
  Platform& on = this->platform();
  Connected pair(on);
  pair.server.socket->write(Bytes("last words"));
  on.run_until([&] { return pair.server.socket->unsent() == 0; });
  pair.server.socket.reset();
  on.run_until([&] { return pair.client.closed.has_value(); });
  EXPECT_EQ(pair.client.received, "last words");
  EXPECT_EQ(pair.client.closed->code, ErrorCode::closed);

  // Writing on is harmless, and brings no further call.
  pair.client.socket->write(Bytes("anyone?"));
  on.run_for(5ms);
  EXPECT_EQ(pair.client.drains, 0);
}

TYPED_TEST(NetworkContract, AWriterThatHasFinishedLearnsWhetherItWasRead) {
  Platform& on = this->platform();
  for (const bool reads : {true, false}) {
    Connected pair(on);
    if (!reads) pair.client.socket.reset();
    pair.server.socket->write(Bytes("last words"));
    ASSERT_EQ(pair.server.socket->unsent(), 0U);
    pair.server.socket->finish_writing();
    on.run_until([&] { return pair.server.closed.has_value(); });
    EXPECT_EQ(pair.server.socket->peer_has_read_all(), reads);
    EXPECT_EQ(pair.client.received, reads ? "last words" : "");
  }
}

TYPED_TEST(NetworkContract, ABlockedWriterLearnsOfTheClose) {
  Platform& on = this->platform();
  Connected pair(on);
  pair.server.socket->pause_reading(true);
  flood(*pair.client.socket);
  pair.server.socket.reset();
  on.run_until([&] { return pair.client.closed.has_value(); });
  EXPECT_EQ(pair.client.drains, 0);
}

TYPED_TEST(NetworkContract, ASocketMayBeDestroyedByItsHandler) {
  Platform& on = this->platform();
  Connected pair(on);
  pair.server.after_bytes = [&] { pair.server.socket.reset(); };
  const std::string written = flood(*pair.client.socket);
  on.run_until([&] { return pair.client.closed.has_value(); });
  EXPECT_TRUE(written.starts_with(pair.server.received));
  EXPECT_FALSE(pair.server.closed);
}

TYPED_TEST(NetworkContract, AnAddressInUseOrMalformedIsRefusedByName) {
  Platform& on = this->platform();
  const auto listener = on.network().listen("127.0.0.1:0", refuse).value();
  for (const std::string& address : std::vector<std::string>{listener->address(), "127.0.0.1",
                                                             "127.0.0.1:http", "127.0.0.1:65536"}) {
    const auto second = on.network().listen(address, refuse);
    ASSERT_FALSE(second) << address;
    EXPECT_THAT(second.error().message, HasSubstr(address));
  }
  EXPECT_FALSE(dial(on, "127.0.0.1"));
}

TYPED_TEST(NetworkContract, ADestroyedListenerFreesItsPortAndKeepsItsConnections) {
  Platform& on = this->platform();
  const ReservedPort port;
  Peer server;
  Peer client;
  std::unique_ptr<Listener> listener;
  const auto accept_one = [&](std::unique_ptr<Socket> socket) {
    server.adopt(std::move(socket));
    listener.reset();
  };
  listener = on.network().listen(port.address(), accept_one).value();
  client.adopt(dial(on, port.address()).value());
  client.socket->write(Bytes("still here"));
  on.run_until([&] { return server.received == "still here"; });

  const auto refused = dial(on, port.address());
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, HasSubstr(port.address()));
  EXPECT_TRUE(on.network().listen(port.address(), refuse));
}

}  // namespace
}  // namespace weir::test
