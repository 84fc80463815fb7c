// What a program sees of a healthy cluster, and of a few exact mishaps, in a simulated world.

#include "weir/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "core/client/operations.h"
#include "core/node/node.h"
#include "core/routing/producer.h"
#include "core/routing/retry.h"
#include "sim/world/world.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class ClientTest : public testing::Test {
 protected:
  void boot(std::uint64_t nodes) {
    for (std::uint64_t id = 1; id <= nodes; ++id) {
      const std::string name = "n" + std::to_string(id);
      hosts[id] = &world.add_host(name);
      config.peers.push_back({NodeId(id), name + ":1"});
    }
    for (std::uint64_t id = 1; id <= nodes; ++id) start(id);
  }
  void start(std::uint64_t id) { start(id, id); }
  /// On this host's network, with the disk of the node's own.
  void start(std::uint64_t id, std::uint64_t host) {
    sim::Process& process = hosts[host]->spawn();
    Disk& disk = (host == id ? process : hosts[id]->spawn()).disk();
    config.id = NodeId(id);
    config.listen = config.peers[id - 1].address;
    process.make<node::Node>(
        process.environment(), disk, config, trace::Tracer(),
        node::Node::Events{nullptr, [](const Error& why) { ADD_FAILURE() << why.message; }});
  }
  Client connect(ClientOptions options = {}) {
    options.servers = {"n1:1"};
    return {application.environment(), options};
  }
  /// Runs `body` as the application's task.
  void run(const Callback& body) {
    application.start(body);
    ASSERT_TRUE(world.run_until([this] { return application.tasks() == 0; }, 10min));
  }
  static Stored stored(Client& client, Message message) {
    return std::get<Stored>(client.publish(std::move(message)).get().value().copies.at(0).outcome);
  }
  [[nodiscard]] std::size_t files_of_streams(std::uint64_t id) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(hosts.at(id)->drive().list(), [](const FileInfo& file) {
          return file.name.starts_with("group-") && !file.name.starts_with("group-1.");
        }));
  }

  sim::World world;
  sim::Process& application = world.add_host("app").spawn();
  std::map<std::uint64_t, sim::Host*> hosts;
  node::NodeConfig config;
};

TEST_F(ClientTest, MessageComesBackAsItWasSent) {
  boot(1);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    const std::vector<Message> sent{
        {"a", std::nullopt, std::nullopt, std::nullopt, {}, 0},
        {"a/", "", "", "id", {{"h", "1"}, {"h", std::nullopt}, {"", ""}}, 0}};
    for (const Message& message : sent) stored(client, message);
    const auto read = client.fetch({"s"}).get().value();
    ASSERT_EQ(read.size(), 2U);
    EXPECT_EQ(read[0].message, sent[0]);
    EXPECT_EQ(read[1].message, sent[1]);
  });
}

TEST_F(ClientTest, EveryOffsetAndTimeIsFoundAcrossSegments) {
  boot(1);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({.name = "s", .bindings = {"#"}, .segment_bytes = 2000}));
    for (int i = 0; i < 150; ++i) stored(client, {"a", std::to_string(i)});
    for (std::uint64_t i = 150; i-- > 0;) {
      const auto read = client.fetch({"s", 0, Offset(i), 1}).get().value();
      ASSERT_EQ(read.at(0).message.payload, std::to_string(i));
      ASSERT_EQ(client.offset_at("s", 0, read[0].timestamp).value(), Offset(i));
    }
    EXPECT_EQ(client.offset_at("s", 0, WallTime::max()).value(), Offset(150));
    EXPECT_THAT(client.fetch({"s", 0, Offset(151)}).get().error().message,
                HasSubstr("next is 150"));
  });
}

TEST_F(ClientTest, WaitingFetchReturnsWhenAMessageComes) {
  boot(3);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    auto waiting = client.fetch({.stream = "s", .wait = 5min});
    application.sleep(70s);
    EXPECT_FALSE(waiting.ready());
    stored(client, {"a", "late"});
    EXPECT_EQ(waiting.get().value().at(0).message.payload, "late");
  });
}

TEST_F(ClientTest, PublishFollowsBindingsThatAnotherClientChanged) {
  boot(3);
  run([&] {
    Client admin = connect();
    Client producer = connect();
    const auto copies = [&] { return producer.publish({"a"}).get().value().copies.size(); };
    EXPECT_EQ(copies(), 0U);
    ASSERT_TRUE(admin.create_stream({"first", {"a"}}));
    EXPECT_EQ(copies(), 1U);
    ASSERT_TRUE(admin.create_stream({"second", {"+", "#"}}));
    EXPECT_EQ(copies(), 2U);
    ASSERT_TRUE(admin.delete_stream("first"));
    EXPECT_EQ(copies(), 1U);
    ASSERT_TRUE(admin.delete_stream("second"));
    ASSERT_TRUE(admin.create_stream({"second", {"a"}}));
    EXPECT_EQ(stored(producer, {"a"}).offset, Offset(0));
  });
}

TEST_F(ClientTest, BadRequestsAreRefusedByName) {
  config.limits.max_message_bytes = 100;
  boot(1);
  run([&] {
    Client client = connect();
    const auto refusal = [](const auto& result) { return result ? "" : result.error().message; };
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    EXPECT_THAT(refusal(client.create_stream({"s", {"#"}})), HasSubstr("already exists"));
    EXPECT_THAT(refusal(client.create_stream({"t", {}})), HasSubstr("bindings"));
    EXPECT_THAT(refusal(client.create_stream({"t", {"#"}, 1, 2})), HasSubstr("the cluster has 1"));
    EXPECT_THAT(refusal(client.publish({"a", std::string(101, 'x')}).get()),
                HasSubstr("limit of 100"));
    EXPECT_THAT(refusal(client.offsets("s", 1)), HasSubstr("no partition 1"));
    EXPECT_THAT(refusal(client.begin_handoff("s", 0, {NodeId(9)})), HasSubstr("no node 9"));
    EXPECT_THAT(refusal(connect({.namespace_name = "other"}).stream("s")), HasSubstr("no stream"));
    EXPECT_THAT(refusal(connect({.max_batches_in_flight = 0}).streams()),
                HasSubstr("from 1 to 64"));
    EXPECT_EQ(stored(client, {"a", std::string(100, 'x')}).offset, Offset(0));
  });
}

TEST_F(ClientTest, HandoffCarriesReceiptsAndFreesTheSource) {
  boot(3);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    const Message deposit{.topic = "a", .id = "deposit-1042"};
    stored(client, deposit);
    const auto ticket = client.begin_handoff("s", 0, {NodeId(3)});
    EXPECT_EQ(client.await_handoff(ticket.value()).get().value().epoch, Epoch(2));
    const Stored again = stored(client, deposit);
    EXPECT_TRUE(again.replayed);
    EXPECT_EQ(again.epoch, Epoch(1));
    EXPECT_EQ(stored(client, {"a"}).epoch, Epoch(2));
  });
  world.run_for(2s);
  EXPECT_EQ(files_of_streams(1) + files_of_streams(2), 0U);
  EXPECT_GT(files_of_streams(3), 0U);
}

TEST_F(ClientTest, HandoffOfADeletedStreamIsNotCalledAbortedOnceItsNameIsTakenAgain) {
  boot(3);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    const HandoffTicket ticket = client.begin_handoff("s", 0, {NodeId(3)}).value();
    ASSERT_TRUE(client.await_handoff(ticket).get());
    ASSERT_TRUE(client.delete_stream("s"));
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    EXPECT_EQ(client.await_handoff(ticket).get().error().code, ErrorCode::not_found);
  });
}

TEST_F(ClientTest, WithoutAQuorumAPublishIsUnknownAndThenRefused) {
  boot(3);
  Client client = connect({.timeout = 5s});
  run([&] {
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    stored(client, {"a"});
  });
  hosts[2]->crash();
  hosts[3]->crash();
  run([&] {
    const auto outcome = [&] { return client.publish({"a"}).get().value().copies.at(0).outcome; };
    EXPECT_TRUE(std::holds_alternative<Unknown>(outcome()));
    EXPECT_TRUE(std::holds_alternative<Refused>(outcome()));
    EXPECT_FALSE(client.status().value().nodes.at(1).reachable);
  });
}

TEST_F(ClientTest, ReadsWriteNothingToAnyDisk) {
  boot(3);
  const auto disks = [this] {
    std::map<std::pair<std::uint64_t, std::string>, std::uint64_t> hashes;
    for (const auto& [id, host] : hosts) {
      for (const FileInfo& file : host->drive().list()) {
        hashes[{id, file.name}] = hash(host->drive().cached(file.name));
      }
    }
    return hashes;
  };
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    stored(client, {.topic = "a", .id = "x"});
    application.sleep(30s);
    const auto before = disks();
    for (int round = 0; round < 20; ++round) {
      EXPECT_TRUE(client.fetch({"s", 0, Offset(1)}).get().value().empty());
      EXPECT_EQ(client.offsets("s", 0).value().next, Offset(1));
      EXPECT_TRUE(client.receipt("s", 0, "x").value());
      application.sleep(70ms);
    }
    EXPECT_EQ(disks(), before);
    stored(client, {"a"});
    EXPECT_NE(disks(), before);
  });
}

TEST_F(ClientTest, ADeposedLeaderAnswersNoRead) {
  boot(3);
  sim::Host& remote = world.add_host("reader");
  sim::Process& process = remote.spawn();
  auto& reader = process.make<Client>(
      process.environment(), ClientOptions{.servers = {"n1:1", "n2:1", "n3:1"}, .timeout = 3s});
  const auto read_next = [&] {
    std::optional<Offset> next;
    process.start([&] {
      if (const auto offsets = reader.offsets("s", 0)) next = offsets->next;
    });
    EXPECT_TRUE(world.run_until([&] { return process.tasks() == 0; }));
    return next;
  };
  std::uint64_t leader = 0;
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    stored(client, {"a"});
    application.sleep(30s);
    leader = client.status().value().partitions.at(0).leader.value().value;
  });
  ASSERT_EQ(read_next(), Offset(1));

  // The leader and the reader are left with only each other.
  std::vector<std::string> others;
  for (const auto& [id, host] : hosts) {
    if (id == leader) continue;
    others.push_back(config.peers[id - 1].address);
    for (const sim::Host* alone : {hosts.at(leader), &remote}) {
      world.fabric().cut(alone->id(), host->id());
      world.fabric().cut(host->id(), alone->id());
    }
  }
  EXPECT_FALSE(read_next());
  run([&] {
    Client writer(application.environment(), {.servers = others});
    EXPECT_EQ(stored(writer, {"a"}).offset, Offset(1));
  });
  EXPECT_FALSE(read_next());
}

TEST_F(ClientTest, WipedNodeNeverVotesForItsOldSelf) {
  boot(3);
  Client client = connect({.timeout = 10s});
  run([&] { ASSERT_TRUE(client.create_stream({"s", {"#"}})); });
  hosts[2]->crash();
  hosts[3]->crash();
  for (const FileInfo& file : hosts[3]->drive().list()) hosts[3]->drive().remove(file.name);
  start(3);
  run([&] { EXPECT_FALSE(client.publish({"a"}).get().value().stored()); });
  EXPECT_EQ(files_of_streams(3), 0U);
  start(2);
  run([&] { EXPECT_TRUE(client.publish({"a"}).get().value().stored()); });
}

TEST_F(ClientTest, AnIdleClientFindsNodesThatHaveTakenEachOthersAddresses) {
  boot(3);
  Client client = connect();
  run([&] {
    ASSERT_TRUE(client.create_stream({"s", {"#"}}));
    stored(client, {"a"});
  });
  for (const auto& [id, host] : hosts) host->crash();
  for (node::Peer& peer : config.peers) {
    peer.address = "n" + std::to_string(peer.id.value % 3 + 1) + ":1";
  }
  for (std::uint64_t id = 1; id <= 3; ++id) start(id, /*host=*/id % 3 + 1);
  run([&] {
    application.sleep(20s);
    EXPECT_EQ(stored(client, {"a"}).offset, Offset(1));
  });
}

TEST_F(ClientTest, ClosingEndsWhatIsInFlight) {
  boot(1);
  run([&] {
    std::optional<Client> client = connect();
    ASSERT_TRUE(client->create_stream({"s", {"#"}}));
    auto waiting = client->fetch({.stream = "s", .from = Offset(0), .wait = 1h});
    auto published = client->publish({"a"});
    client.reset();
    EXPECT_EQ(waiting.get().error().code, ErrorCode::closed);
    EXPECT_FALSE(published.get().value().stored());
  });
}

TEST_F(ClientTest, ANodeThatIsCutOffCannotMakeAClientSayThatAStreamIsMissing) {
  boot(3);
  run([&] {
    Client others(application.environment(), {.servers = {"n2:1"}});
    ASSERT_TRUE(others.create_stream({.name = "old", .bindings = {"a"}}));
    for (const std::uint64_t id : {2U, 3U}) {
      world.fabric().cut(hosts[1]->id(), hosts[id]->id());
      world.fabric().cut(hosts[id]->id(), hosts[1]->id());
    }
    ASSERT_TRUE(others.create_stream({.name = "new", .bindings = {"b"}}));
    // Each of these begins at node 1, which still takes its map for fresh.
    EXPECT_EQ(connect().streams().value().size(), 1U);
    EXPECT_TRUE(connect().stream("new"));
    EXPECT_TRUE(connect().offsets("new", 0));
    EXPECT_EQ(connect().stream("none").error().code, ErrorCode::not_found);
  });
}

TEST_F(ClientTest, AShortTimeoutIsNotSpentOnSilentNodes) {
  boot(5);
  run([&] {
    Client reader(application.environment(), {.servers = {"n3:1"}});
    application.sleep(2s);
    world.after({}, [&] { hosts[1]->cut_power(), hosts[2]->cut_power(); });
    application.sleep(10s);
    Subscription live = reader.subscribe({.filters = {"a"}}).value();
    Client hasty(application.environment(), {.servers = {"n1:1", "n2:1", "n4:1"}, .timeout = 1s});
    EXPECT_TRUE(hasty.publish({"a", "news"}).get());
    EXPECT_EQ(live.receive(1s).get().value().size(), 1U);
  });
}

TEST_F(ClientTest, AReaderDoesNotGoOnInAStreamThatWasMadeAgain) {
  boot(1);
  run([&] {
    Client admin = connect();
    const auto make = [&](int messages) {
      ASSERT_TRUE(admin.create_stream({"s", {"#"}}));
      for (int i = 0; i < messages; ++i) stored(admin, {"a", "x"});
    };
    make(5);
    Client reader = connect();
    const std::uint64_t old = reader.offsets("s", 0).value().stream_id;
    ASSERT_EQ(reader.fetch({"s"}).get().value().size(), 5U);
    ASSERT_TRUE(admin.delete_stream("s"));
    make(8);
    for (int i = 0; i < 2; ++i) {
      EXPECT_THAT(reader.fetch({"s", 0, Offset(5)}).get().error().message, HasSubstr("made again"));
    }
    EXPECT_EQ(reader.fetch({"s"}).get().value().size(), 8U);
    EXPECT_EQ(reader.fetch({"s", 0, Offset(5)}).get().value().size(), 3U);
    EXPECT_EQ(reader.fetch({.stream = "s", .stream_id = old}).get().error().code,
              ErrorCode::not_found);
  });
}

TEST_F(ClientTest, WhatNoTakeReturnedLosesNoTry) {
  boot(1);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_queue({.name = "q", .bindings = {"a"}, .max_deliveries = 1}));
    stored(client, {"a", "x"});
    for (const bool cancels : {false, true}) {
      Worker worker = client.worker({"q"}).value();
      auto taking = worker.take();
      if (cancels) worker.cancel_takes();
      if (cancels) application.sleep(1s);
      if (!cancels) {
        ASSERT_TRUE(worker.close());
      }
      EXPECT_EQ(taking.get().error().code, cancels ? ErrorCode::aborted : ErrorCode::closed);
      const Delivery waiting = client.peek("q", 1).value().at(0);
      EXPECT_EQ(waiting.deliveries, 0U);
      EXPECT_EQ(waiting.given_back, cancels ? 2U : 1U);
    }
  });
}

class CrowdedClientTest : public ClientTest {
 protected:
  CrowdedClientTest() {
    config.limits.max_total_buffered_bytes = 16 << 10;
    boot(1);
  }

  /// Fills the node's budget with polls, which end with the client.
  Client crowd() {
    Client client = connect();
    EXPECT_TRUE(client.create_stream({"idle", {"idle"}}));
    for (int i = 0; i < 40; ++i) client.fetch({.stream = "idle", .wait = 5min});
    application.sleep(1s);
    return client;
  }
};

TEST_F(CrowdedClientTest, ASubscriptionOutlastsPollsThatAreRefused) {
  run([&] {
    Client client = connect();
    Subscription live = client.subscribe({{"a"}}).value();
    {
      const Client others = crowd();
      ASSERT_TRUE(client.publish({"a", "1"}).get());
      application.sleep(1s);  // The crowd takes the room of the poll that was answered.
      EXPECT_EQ(live.receive(1s).get().value().size(), 1U);
      ASSERT_TRUE(client.publish({"a", "2"}).get());
      const auto meanwhile = live.receive(1s).get();
      ASSERT_TRUE(meanwhile) << meanwhile.error().message;
      ASSERT_TRUE(meanwhile->empty()) << "no poll was refused";
    }
    EXPECT_EQ(live.receive(2min).get().value().at(0).payload, "2");
  });
}

TEST_F(ClientTest, ADistantNodeServesALaterTry) {
  world.fabric().speed.latency = 300ms;
  boot(1);
  run([&] { EXPECT_TRUE(connect().create_stream({.name = "s", .bindings = {"a"}})); });
}

TEST_F(ClientTest, RetryBacksOffWithJitterUpToALimitUntilItIsCancelled) {
  Clock& clock = application.environment().clock;
  routing::Retry retry(application.environment());
  const auto pause = [&] {
    const MonotonicTime start = clock.now();
    std::optional<Duration> took;
    retry.back_off({ErrorCode::overloaded, "busy"}, [&] { took = clock.now() - start; });
    EXPECT_TRUE(world.run_until([&] { return took.has_value(); }, 1s));
    return took.value_or(Duration());
  };
  EXPECT_LT(pause(), 50ms);
  for (int i = 0; i < 30; ++i) pause();
  std::set<Duration> pauses;
  for (int i = 0; i < 20; ++i) pauses.insert(pause());
  EXPECT_GT(pauses.size(), 10U);
  EXPECT_GE(*pauses.begin(), 100ms);
  EXPECT_LT(*pauses.rbegin(), 250ms);
  EXPECT_EQ(retry.timed_out().message, "timed out: busy");
  retry.note_success();
  EXPECT_FALSE(retry.last_failure());
  EXPECT_LT(pause(), 50ms);

  bool called = false;
  const Callback answer = retry.guard([&] { called = true; });
  retry.back_off([&] { called = true; });
  retry.cancel();
  answer();
  EXPECT_FALSE(world.run_until([&] { return called; }, 1s));
}

TEST_F(ClientTest, WaitForTheMapEndsWhenItsPredicateHoldsOrSaysWhatItWaitedFor) {
  boot(1);
  auto& cluster = application.make<routing::Cluster>(
      application.environment(), std::vector<std::string>{"n1:1"}, "default", std::nullopt, [] {});
  auto& operations = application.make<client::Operations>(application.environment(), cluster);
  const routing::MapWanted wanted{
      .holds = [&] { return cluster.find(std::nullopt, "s") != nullptr; }, .pending = "no s yet"};
  std::optional<Result<void>> brief;
  std::optional<Result<void>> patient;
  operations.await_map(20s, wanted, [&](const Result<void>& got) { brief = got; });
  operations.await_map(5min, wanted, [&](const Result<void>& got) { patient = got; });
  ASSERT_TRUE(world.run_until([&] { return brief.has_value(); }));
  ASSERT_FALSE(brief->has_value());
  EXPECT_EQ(brief->error().message, "timed out: no s yet");
  EXPECT_FALSE(patient.has_value());
  run([&] { ASSERT_TRUE(connect().create_stream({"s", {"#"}})); });
  ASSERT_TRUE(world.run_until([&] { return patient.has_value(); }, 5s));
  EXPECT_TRUE(patient->has_value());
}

TEST_F(ClientTest, WatchOutlastsItsTimeoutWhileItWaitsAndEndsWithTheNews) {
  boot(1);
  run([&] { ASSERT_TRUE(connect().create_stream({"s", {"#"}})); });
  auto& cluster = application.make<routing::Cluster>(
      application.environment(), std::vector<std::string>{"n1:1"}, "default", std::nullopt, [] {});
  auto& operations = application.make<client::Operations>(application.environment(), cluster);
  std::optional<Result<wire::Bounds>> grown;
  operations.long_poll<wire::Bounds>(
      {wire::DestinationKind::stream, "s"}, client::stream_query(wire::AwaitGrowth{Offset()}),
      /*wait=*/25s, /*timeout=*/2s, [&](const Result<wire::Bounds>& bounds) { grown = bounds; });
  world.run_for(10s);
  EXPECT_FALSE(grown.has_value());
  run([&] {
    Client client = connect();
    stored(client, {"a", "news"});
  });
  ASSERT_TRUE(world.run_until([&] { return grown.has_value(); }, 2s));
  EXPECT_EQ(grown->value().next, Offset(1));
}

TEST_F(ClientTest, BatchTakesOnlyWhatCanShareItsReceiptAndItsDeadline) {
  routing::Cluster cluster(application.environment(), {"n1:1"}, "default", std::nullopt, [] {});
  routing::Producer producer(application.environment(), cluster, {kCatalogPartition, 1min});
  const MonotonicTime deadline = application.environment().clock.now() + 16s;
  EXPECT_EQ(producer.open_batch(deadline, 16s), nullptr);
  const auto* batch =
      &producer.push({"a", std::nullopt, deadline, [](const routing::WriteOutcome&) {}});
  EXPECT_EQ(producer.open_batch(deadline + 1s, 16s), batch);
  EXPECT_EQ(producer.open_batch(deadline + 2s, 16s), nullptr);
  EXPECT_EQ(producer.open_batch(deadline - 1ms, 16s), nullptr);
  producer.push({"b", "id", deadline, [](const routing::WriteOutcome&) {}});
  EXPECT_EQ(producer.open_batch(deadline, 16s), nullptr);
}

}  // namespace
}  // namespace weir
