#include <gmock/gmock.h>
#include <isa-l/crc.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <map>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

using ::testing::HasSubstr;

std::string little_endian(std::uint32_t number) {
  std::string bytes;
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string frame(std::string body) {
  const std::uint32_t checksum = ~crc32_iscsi(reinterpret_cast<unsigned char*>(body.data()),
                                              static_cast<int>(body.size()), ~0U);
  return little_endian(static_cast<std::uint32_t>(body.size())) + little_endian(checksum) + body;
}

std::map<std::string, std::string> contents_of(const std::string& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    files[entry.path().filename()] = read_file(entry.path());
  }
  return files;
}

/// Each test ends by showing that the node still serves, and has lost and gained nothing.
class BadInput : public ::testing::Test {
 protected:
  BadInput() {
    cluster.ok({"stream", "create", "log", "--bind", "#"});
    cluster.ok({"publish", "t", "before"});
  }

  void TearDown() override {
    cluster.ok({"publish", "t", "after"});
    EXPECT_EQ(cluster.ok({"read", "log"}), "before\nafter\n");
  }

  /// All that the node says to these bytes before it closes the connection.
  [[nodiscard]] std::string answer_to(const std::string& bytes) const {
    const real::Descriptor connection = cluster.port(1).dial();
    checked(::send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
    std::string answer;
    std::array<char, 4096> chunk{};
    while (const ssize_t size =
               checked(::recv(connection.get(), chunk.data(), chunk.size(), 0), "recv")) {
      answer.append(chunk.data(), static_cast<std::size_t>(size));
    }
    return answer;
  }

  Cluster cluster{1, {"--max-message-bytes", "64KiB"}};
  Scratch scratch;
  ReservedPort spare_port;
};

TEST_F(BadInput, AFrameWithAWrongChecksum) {
  std::string damaged = frame("some body");
  damaged.back() ^= 1;
  EXPECT_THAT(answer_to(damaged), HasSubstr("checksum"));
}

TEST_F(BadInput, AFrameThatClaimsFourGigabytes) {
  EXPECT_THAT(answer_to(little_endian(0xffff'fff0) + little_endian(0)), HasSubstr("limit"));
}

TEST_F(BadInput, ASoundFrameThatIsNotTheProtocol) {
  EXPECT_THAT(answer_to(frame(std::string(40, '\xee'))), HasSubstr("protocol"));
  EXPECT_THAT(answer_to(frame("")), HasSubstr("protocol"));
}

TEST_F(BadInput, AWebBrowser) {
  EXPECT_THAT(answer_to("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
              ::testing::AnyOf(HasSubstr("limit"), HasSubstr("protocol")));
}

TEST_F(BadInput, HalfAFrameHoldsUpNoOneElse) {
  const real::Descriptor connection = cluster.port(1).dial();
  checked(::send(connection.get(), frame("some body").data(), 11, MSG_NOSIGNAL), "send");
  EXPECT_EQ(cluster.ok({"read", "log"}), "before\n");
}

TEST_F(BadInput, Topics) {
  expect_refusal(cluster.run({"publish", "a/+/b", "x"}), 1, "topic");
  expect_refusal(cluster.run({"publish", "a/#", "x"}), 1, "topic");
  expect_refusal(cluster.run({"publish", "", "x"}), 1, "empty");
  expect_refusal(cluster.run({"publish", "a/\xff", "x"}), 1, "UTF-8");
  expect_refusal(cluster.run({"publish", std::string(65'536, 'a'), "x"}), 1, "limit");
}

TEST_F(BadInput, Filters) {
  for (const char* filter : {"a/#/b", "a+", "a/b#", ""}) {
    expect_refusal(cluster.run({"stream", "create", "s", "--bind", filter}), 1, "filter");
    expect_refusal(cluster.run({"queue", "create", "q", "--bind", filter}), 1, "filter");
    expect_refusal(cluster.run({"stream", "update", "log", "--bind", filter}), 1, "filter");
    expect_refusal(cluster.run({"bind", "log", filter}), 1, "filter");
    expect_refusal(cluster.run({"subscribe", "t", filter}), 1, "filter");
  }
  EXPECT_EQ(lines_of(cluster.ok({"stream", "list"})).size(), 2U);
}

TEST_F(BadInput, NamesOfThingsThatAreNotThere) {
  expect_refusal(cluster.run({"read", "missing"}), 1, "missing");
  expect_refusal(cluster.run({"handoff", "log", "0", "--to", "9"}), 1, "9");
  expect_refusal(cluster.run({"handoff", "log", "7", "--to", "1"}), 1, "7");
  expect_refusal(cluster.run({"publish", "t", "--file", scratch / "no"}), 1, scratch / "no");
}

TEST_F(BadInput, DestinationsOfTheWrongKindOrWithBadSettings) {
  cluster.ok({"queue", "create", "jobs", "--bind", "j"});
  cluster.ok({"state", "create", "table", "--program", "kv"});
  for (const auto& [arguments, cause] : std::vector<std::pair<Words, std::string>>{
           {{"take", "missing"}, "missing"},
           {{"take", "log"}, "log"},
           {{"read", "jobs"}, "jobs"},
           {{"read", "jobs", "--partition", "0"}, "jobs"},
           {{"queue", "peek", "log"}, "log"},
           {{"queue", "purge", "log"}, "log"},
           {{"queue", "delete", "log"}, "log"},
           {{"queue", "update", "log", "--bind", "x"}, "log"},
           {{"stream", "delete", "jobs"}, "jobs"},
           {{"stream", "update", "jobs", "--retention", "1d"}, "jobs"},
           {{"state", "update", "log", "--replicas", "1"}, "log"},
           {{"bind", "table", "x"}, "table"},
           {{"bind", "missing", "x"}, "missing"},
           {{"unbind", "log", "never/bound"}, "never/bound"},
           {{"queue", "create", "log", "--bind", "x"}, "log"},
           {{"queue", "create", "a+b", "--bind", "x"}, "+"},
           {{"queue", "create", "q", "--bind", "x", "--ack-timeout", "1ms"}, "timeout"},
           {{"queue", "update", "jobs", "--ack-timeout", "1ms"}, "timeout"},
           {{"publish", "$dead/jobs", "x"}, "$"}}) {
    SCOPED_TRACE(::testing::PrintToString(arguments));
    expect_refusal(cluster.run(arguments), 1, cause);
  }
}

TEST_F(BadInput, Flags) {
  const std::string spare = spare_port.address();
  for (const auto& [arguments, cause] : std::vector<std::pair<Words, std::string>>{
           {{}, "command"},
           {{"stream"}, "command"},
           {{"pubilsh", "t"}, "pubilsh"},
           {{"read"}, "NAME"},
           {{"read", "log", "--colour"}, "--colour"},
           {{"read", "log", "--count", "-1"}, "--count"},
           {{"read", "log", "--from", "2023-02-29"}, "--from"},
           {{"status", "--timeout", "5"}, "unit"},
           {{"status", "--server", "127.0.0.1"}, "no port"},
           {{"stream", "create", "s"}, "--bind"},
           {{"stream", "create", "s", "--bind", "a", "--partitions", "0"}, "--partitions"},
           {{"stream", "create", "s", "--bind", "a", "--retention", "7"}, "unit"},
           {{"stream", "update", "log", "--json"}, "a setting to change"},
           {{"stream", "update", "log", "--max-bytes", "lots"}, "size"},
           {{"queue", "create", "q"}, "--bind"},
           {{"queue", "create", "q", "--bind", "a", "--when-full", "drop"}, "drop-oldest"},
           {{"queue", "peek", "q", "--count", "10001"}, "10000"},
           {{"bind", "log"}, "FILTER"},
           {{"subscribe"}, "FILTER"},
           {{"take", "q", "--count", "2", "--follow"}, "--follow"},
           {{"take", "q", "--no-ack", "--exec", "true"}, "--no-ack"},
           {{"take", "q", "--exec", " "}, "empty"},
           {{"take", "q", "--retry-delay", "1s"}, "--exec"},
           {{"take", "q", "--prefetch", "0"}, "--prefetch"},
           {{"take", "q", "--no-ack", "--count", "3", "--prefetch", "2"}, "prefetch of 2"},
           {{"publish", "t", "x", "--lines"}, "--lines"},
           {{"publish", "t", "x", "--header", "h"}, "NAME=VALUE"},
           {{"handoff", "log", "0"}, "--to or --abort"},
           {{"serve", "--listen", "127.0.0.1:70000"}, "port"},
           {{"serve", "--check", "--max-subscription-bytes", "0"}, "1 byte"},
           {{"serve", "--listen", spare, "--max-message-bytes", "big"}, "size"},
           {{"serve", "--listen", spare, "--node", "1", "--peers", spare}, "ID=HOST:PORT"},
           {{"serve", "--listen", spare, "--node", "2", "--peers", "1=" + spare}, "2"}}) {
    SCOPED_TRACE(::testing::PrintToString(arguments));
    expect_refusal(cluster.run(arguments), 2, cause);
  }
}

TEST_F(BadInput, AnAddressBeyondLoopbackWithoutInsecure) {
  // The directory is locked, so that even without the guard nothing would listen there.
  expect_refusal(cluster.run({"serve", "--listen", "0.0.0.0:0", "--data", cluster.data(1)}), 2,
                 "--insecure");
}

TEST_F(BadInput, AMessagePastTheLimit) {
  for (const std::size_t size : {65 << 10, 9 << 20, 65 << 20}) {
    expect_refusal(cluster.run({"publish", "t", "--file", "-"}, std::string(size, 'x')), 1,
                   "limit");
  }
}

TEST_F(BadInput, APortInUse) {
  const Finished second = cluster.run(cluster.serve_arguments(1, scratch / "data"));
  expect_refusal(second, 1, cluster.port(1).address() + ": Address already in use");
}

TEST_F(BadInput, ALockedDirectory) {
  expect_refusal(
      cluster.run({"serve", "--listen", spare_port.address(), "--data", cluster.data(1)}), 1,
      cluster.data(1) + " is locked");
}

TEST_F(BadInput, AFileForADirectory) {
  write_file(scratch / "file", "mine");
  expect_refusal(
      cluster.run({"serve", "--listen", spare_port.address(), "--data", scratch / "file"}), 1,
      "Not a directory");
}

TEST_F(BadInput, ADirectoryWithOtherFiles) {
  write_file(scratch / "thesis.txt", "mine");
  const auto before = contents_of(scratch.path());
  expect_refusal(cluster.run({"serve", "--listen", spare_port.address(), "--data", scratch.path()}),
                 1, "thesis.txt");
  EXPECT_EQ(contents_of(scratch.path()), before);
}

TEST_F(BadInput, TheDirectoryOfAnotherNode) {
  cluster.stop({1}, SIGTERM);
  const auto before = contents_of(cluster.data(1));
  expect_refusal(cluster.run({"serve", "--listen", spare_port.address(), "--data", cluster.data(1),
                              "--node", "2"}),
                 1, "node 1");
  EXPECT_TRUE(contents_of(cluster.data(1)) == before);
  cluster.start(1);
}

TEST_F(BadInput, TheDirectoryOfAnotherCluster) {
  Cluster other(3);
  other.ok({"stream", "create", "theirs", "--bind", "#"});
  other.ok({"publish", "t", "before"});
  other.stop({1}, SIGTERM);
  cluster.stop({1}, SIGTERM);

  expect_refusal(other.run(other.serve_arguments(1, cluster.data(1))), 1, "cluster");
  other.ok({"publish", "t", "after"});
  EXPECT_EQ(other.ok({"read", "theirs"}), "before\nafter\n");
  cluster.start(1);
}

}  // namespace
}  // namespace weir::test
