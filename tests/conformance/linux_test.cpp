// What the Linux implementation promises beyond the common contracts.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <filesystem>

#include "real/address.h"
#include "tests/conformance/peer.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

/// While it lasts, the process can open nothing.
class NoDescriptors {
 public:
  NoDescriptors() {
    checked(::getrlimit(RLIMIT_NOFILE, &usual_), "getrlimit");
    const rlimit none{0, usual_.rlim_max};
    checked(::setrlimit(RLIMIT_NOFILE, &none), "setrlimit");
  }
  ~NoDescriptors() { ::setrlimit(RLIMIT_NOFILE, &usual_); }

 private:
  rlimit usual_{};
};

TEST(LinuxDisk, ADirectoryHasOneHolderAtATime) {
  Linux on;
  const std::string path = on.scratch() / "a/b/c";
  auto first = real::open_disk(on.loop(), path).value();
  const auto second = real::open_disk(on.loop(), path);
  ASSERT_FALSE(second);
  EXPECT_THAT(second.error().message, HasSubstr(path + " is locked"));
  first.reset();
  EXPECT_TRUE(real::open_disk(on.loop(), path));
}

TEST(LinuxDisk, ANameCannotLeaveTheDirectory) {
  Linux on;
  EXPECT_FALSE(on.await<void>([&](auto done) { on.disk().write("../out", 0, Bytes("x"), done); }));
  EXPECT_FALSE(std::filesystem::exists(on.scratch() / "out"));
}

TEST(LinuxDisk, SectorsWrittenPastTheCacheAgreeWithIt) {
  Linux on;
  const auto ignore = [](const Result<void>& written) { EXPECT_TRUE(written); };
  std::string expected(8000, 'a');
  on.disk().write("file", 0, Bytes(expected), ignore);
  on.disk().write("file", 512, Bytes(std::string(1024, 'b')), ignore);
  ASSERT_TRUE(on.await<void>([&](auto done) { on.disk().sync("file", done); }));
  on.disk().write("file", 1000, Bytes("c"), ignore);
  expected.replace(512, 1024, 1024, 'b')[1000] = 'c';
  EXPECT_EQ(on.await<Bytes>([&](auto done) { on.disk().read("file", 0, 9000, done); })->view(),
            expected);
}

TEST(LinuxDisk, FewFilesStayOpen) {
  Linux on;
  const std::ptrdiff_t before = open_descriptors();
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(on.await<void>(
        [&](auto done) { on.disk().write(std::to_string(i), 0, Bytes("x"), done); }));
  }
  EXPECT_EQ(open_descriptors() - before, Linux::kMaxOpenFiles);
}

TEST(LinuxDisk, AWriteAndItsSyncCompleteInOneTurn) {
  Linux on;
  bool turned = false;
  on.disk().write("f", 0, Bytes("x"), [&](auto) { on.tasks().post([&] { turned = true; }); });
  std::optional<bool> turned_before_sync;
  on.disk().sync("f", [&](auto) { turned_before_sync = turned; });
  on.run_until([&] { return turned; });
  EXPECT_EQ(turned_before_sync, false);
}

TEST(LinuxLoop, PostedWorkWaitsForTheEventsThatAreReady) {
  Linux on;
  Connected pair(on);
  std::optional<std::size_t> seen;
  pair.client.after_bytes = pair.server.after_bytes = [&] {
    on.tasks().post([&] {
      if (!seen) seen = pair.client.received.size() + pair.server.received.size();
    });
  };
  pair.client.socket->write(Bytes("a"));
  pair.server.socket->write(Bytes("b"));
  on.run_until([&] { return seen.has_value(); });
  EXPECT_EQ(seen, 2U);
}

TEST(LinuxLoop, EndlessPostingDoesNotStarveTimers) {
  Linux on;
  bool fired = false;
  int turns = 0;
  const Callback again = [&] {
    ++turns;
    if (!fired) on.tasks().post(again);
  };
  on.tasks().post([&] {
    on.clock().after(2ms, [&] { fired = true; });
    again();
  });
  on.run_until([&] { return fired; });
  EXPECT_GT(turns, 1);
}

TEST(LinuxNetwork, AListenerOutlastsAShortageOfDescriptors) {
  Linux on;
  const ReservedPort port;
  Peer server;
  const auto accept = [&](std::unique_ptr<Socket> socket) { server.adopt(std::move(socket)); };
  const auto listener = on.network().listen(port.address(), accept).value();
  // UBSan needs descriptors the first time it checks each dynamic type, so let it meet them now.
  const real::Descriptor first_caller = port.dial();
  on.run_until([&] { return server.socket != nullptr; });
  on.run_for(1ms);
  server.socket.reset();

  const real::Descriptor caller = port.dial();
  {
    const NoDescriptors shortage;
    on.run_for(120ms);
    EXPECT_FALSE(server.socket);
  }
  on.run_until([&] { return server.socket != nullptr; });
}

TEST(LinuxNetwork, OnlyLoopbackCountsAsLoopback) {
  const auto loopback = [](const std::string& address) {
    return real::parse_address(address).and_then(real::is_loopback).value();
  };
  EXPECT_TRUE(loopback("127.0.0.1:1"));
  EXPECT_TRUE(loopback("127.8.9.10:1"));
  EXPECT_TRUE(loopback("[::1]:1"));
  EXPECT_FALSE(loopback("0.0.0.0:1"));
  EXPECT_FALSE(loopback("[::]:1"));
}

}  // namespace
}  // namespace weir::test
