// `weir backup` and `weir restore`, and the ways back after the loss of a majority.

#include <csignal>
#include <list>
#include <set>

#include "tests/process/messaging.h"
#include "tests/process/publisher.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Gives a cluster of one node the data of these sources instead of its own.
std::string restore_into(Cluster& cluster, const Words& arguments, const Words& flags = {}) {
  cluster.stop({1}, SIGKILL);
  fs::remove_all(cluster.data(1));
  const std::string said = cluster.ok(Words{"restore", "--data", cluster.data(1)} + arguments);
  cluster.ok({"verify", cluster.data(1)});
  cluster.start(1, flags);
  return said;
}

/// The first `count` of a `Publisher`'s messages are there, and behind them only later ones, in
/// order.
void expect_numbers(Client& reader, std::size_t count) {
  for (std::uint32_t partition = 0; partition < Publisher::kPartitions; ++partition) {
    std::size_t next = partition;
    for (const StoredMessage& stored : read_partition(reader, "numbers", partition)) {
      ASSERT_EQ(stored.message.payload, std::to_string(next));
      next += Publisher::kPartitions;
    }
    EXPECT_GE(next, count);
  }
}

std::size_t numbers_stored(Client& client) {
  return Publisher::kPartitions * std::min(must(client.offsets("numbers", 0)).next.value,
                                           must(client.offsets("numbers", 1)).next.value);
}

/// Steps that are repeated, each on a thread of its own, for as long as this lives.
class Load {
 public:
  ~Load() {
    stop_ = true;
    for (std::future<void>& task : tasks_) EXPECT_NO_THROW(task.get());
  }

  void repeat(Callback step) {
    tasks_.push_back(std::async(std::launch::async, [this, step = std::move(step)] {
      while (!stop_) step();
    }));
  }

 private:
  std::atomic<bool> stop_ = false;
  std::list<std::future<void>> tasks_;
};

std::set<std::string> payloads_of(const auto& messages) {
  std::set<std::string> payloads;
  for (const StoredMessage& each : messages) payloads.insert(each.message.payload.value());
  return payloads;
}

class Backup : public Messaging {
 protected:
  explicit Backup(std::size_t nodes = 3) : Messaging(nodes) {}

  void create_numbers() const {
    cluster.ok({"stream", "create", "numbers", "--bind", "n", "--partitions", "2",
                "--segment-bytes", "8KiB"});
  }

  /// Several, since each is exposed to a race only for a moment.
  [[nodiscard]] Words take_backups() const {
    Words all;
    for (const char* name : {"first", "second", "third"}) {
      cluster.ok({"backup", all.emplace_back(scratch / name)});
    }
    return all;
  }

  Scratch scratch;
  const std::string backup = scratch / "backup";
  Cluster heir{1};
};

TEST_F(Backup, RestoresEveryKindOfDataIntoAClusterThatGrowsBack) {
  cluster.ok({"stream", "create", "orders", "--bind", "orders/#", "--retention", "7d"});
  cluster.ok({"bind", "orders", "returns/+"});
  publish_lines("orders/eu", numbered_lines(5));
  const Words once{"publish", "returns/eu", "a lamp", "--id", "return-1", "--json"};
  cluster.ok(once);
  EXPECT_EQ(cluster.ok({"read", "orders", "--consumer", "audit", "--count", "2"}), "0\n1\n");
  cluster.ok({"handoff", "orders", "0", "--to", "2,3"});
  create_queue("jobs");
  publish_lines("jobs", numbered_lines(3));
  EXPECT_EQ(cluster.ok({"take", "jobs"}), "0\n");
  cluster.ok({"state", "create", "bank", "--program", "balances", "--namespace", "money"});
  const Words deposit{"execute",
                      "bank",
                      "--namespace",
                      "money",
                      "--id",
                      "deposit-1",
                      R"({"account":"a","delta":10})",
                      "--json"};
  cluster.ok(deposit);
  write_file(scratch / "password", "sesame\n");
  const Words root{"--user", "root", "--password-file", scratch / "password"};
  cluster.ok({"user", "add", "root", "--admin"}, "sesame\n");
  cluster.ok({"user", "add", "clerk", "--allow", "admin", "--user", "root", "--own-password-file",
              scratch / "password"},
             "sesame\n");

  expect_refusal(cluster.run({"backup", backup}), 1, "this cluster has users");
  expect_refusal(
      cluster.run({"backup", backup, "--user", "clerk", "--password-file", scratch / "password"}),
      1, "lacks the right admin in the namespace '*'");
  const nlohmann::json taken = ask(Words{"backup", backup} + root);
  EXPECT_EQ(taken["partitions"], 3);
  EXPECT_EQ(taken["cluster"], ask(Words{"status"} + root)["cluster"]);
  const nlohmann::json restored = objects(restore_into(heir, {backup, "--json"})).at(0);
  EXPECT_EQ(restored["partitions"], 3);
  EXPECT_TRUE(restored["taken"].is_string());

  // What follows is served by the two nodes that have joined.
  for (const std::size_t node : {heir.join(), heir.join()}) {
    heir.ok(Words{"node", "add", std::to_string(node), heir.port(node).address()} + root);
  }
  ASSERT_TRUE(eventually([&] {
    const nlohmann::json status = objects(heir.ok(Words{"status", "--json"} + root)).at(0);
    EXPECT_NE(status["cluster"], taken["cluster"]);
    return status["settled"] == true && status["nodes"].size() == 3;
  }));
  heir.stop({1}, SIGKILL);
  expect_refusal(heir.run({"read", "orders"}), 1, "this cluster has users");
  EXPECT_EQ(objects(heir.ok(once + root)).at(0)["destinations"][0]["replayed"], true);
  heir.ok(Words{"publish", "returns/us", "a desk"} + root);
  EXPECT_EQ(heir.ok(Words{"read", "orders"} + root), numbered_lines(5) + "a lamp\na desk\n");
  EXPECT_EQ(heir.ok(Words{"read", "orders", "--consumer", "audit", "--count", "1"} + root), "2\n");
  EXPECT_THAT(heir.ok(Words{"stream", "info", "orders"} + root), HasSubstr("7d"));
  EXPECT_EQ(heir.ok(Words{"take", "jobs", "--count", "2"} + root), "1\n2\n");
  EXPECT_EQ(objects(heir.ok(deposit + root)).at(0)["replayed"], true);
  EXPECT_EQ(heir.ok(Words{"query", "bank", "--namespace", "money", R"({"account":"a"})"} + root),
            "10\n");
}

TEST_F(Backup, TakenUnderLoadWithANodeDownHoldsAllThatWasAcknowledgedBefore) {
  create_numbers();
  Publisher publisher(cluster.client_options());
  publisher.await_progress();
  const std::size_t before = numbers_stored(client);
  cluster.stop({leader_of("numbers")}, SIGKILL);
  cluster.ok({"backup", backup});
  expect_stored(client, publisher.finish());
  restore_into(heir, {backup});
  Client reader = connect(heir.client_options());
  expect_numbers(reader, before);
}

/// Jobs that every worker refuses, so that each moves on as a dead letter.
class DyingJobs : public Backup {
 protected:
  static constexpr std::size_t kJobs = 5000;

  void create_dying(const std::string& queue, const Words& bindings) {
    must(client.create_queue({.name = queue,
                              .bindings = bindings,
                              .ack_timeout = std::chrono::milliseconds(300),
                              .max_deliveries = 1}));
  }

  void expect_every_job_in_each_backup(const Words& queues, const Words& streams) {
    // Copying this takes long enough for many letters to pass from one queue to another.
    cluster.ok({"stream", "create", "ballast", "--bind", "ballast", "--partitions", "128"});
    publish_lines("jobs", numbered_lines(kJobs));
    for (const std::string& each : back_up_while_refusing(queues)) {
      restore_into(heir, {each});
      Client reader = connect(heir.client_options());
      // What was leased dies once more. A letter is parked in one queue until the next has it.
      const auto at_rest = [&](const std::string& queue) {
        const QueueCounts counts = must(reader.queue_counts(queue));
        return counts.leased + counts.parked == 0;
      };
      ASSERT_TRUE(eventually([&] { return std::ranges::all_of(queues, at_rest); }));
      std::set<std::string> found;
      for (const std::string& queue : queues)
        found.merge(payloads_of(must(reader.peek(queue, 2 * kJobs))));
      for (const std::string& stream : streams)
        found.merge(payloads_of(read_partition(reader, stream, 0)));
      EXPECT_EQ(found.size(), kJobs) << each;
    }
  }

 private:
  Words back_up_while_refusing(const Words& queues) {
    Load load;
    for (const std::string& queue : queues) {
      load.repeat([worker = std::make_shared<Worker>(
                       must(client.worker({.queue = queue, .prefetch = 10})))] {
        std::vector<Future<Result<void>>> refusals;
        for (const Delivery& job : must(worker->take(10, std::chrono::milliseconds(50)).get()))
          refusals.push_back(worker->nack(job));
        // One that comes too late has the same effect.
        for (auto& refusal : refusals) static_cast<void>(refusal.get());
      });
    }
    EXPECT_TRUE(
        eventually([&] { return must(client.queue_counts(queues.back())).dead_lettered > 0; }));
    return take_backups();
  }
};

TEST_F(DyingJobs, EachIsInItsQueueOrFurtherDownAChainOfDeadLetters) {
  create_dying("jobs", {"jobs"});
  create_dying("again", {"$dead/jobs"});
  cluster.ok({"stream", "create", "abandoned", "--bind", "$dead/again"});
  expect_every_job_in_each_backup({"jobs", "again"}, {"abandoned"});
}

TEST_F(DyingJobs, EachIsSomewhereInACycleOfQueues) {
  create_dying("jobs", {"jobs", "$dead/again"});
  create_dying("again", {"$dead/jobs"});
  expect_every_job_in_each_backup({"jobs", "again"}, {});
}

TEST_F(Backup, HoldsAllThatAConsumerSentForTheMessagesThatItsPositionHasPassed) {
  // A cycle of three streams, and one that feeds itself. A number n is followed by n + kInFlight.
  const std::map<std::string, std::string> next{{"a", "b"}, {"b", "c"}, {"c", "a"}, {"d", "d"}};
  static constexpr std::size_t kInFlight = 20;
  const auto successor = [](const StoredMessage& stored) {
    return std::to_string(std::stoull(stored.message.payload.value()) + kInFlight);
  };
  Words backups;
  {
    Load load;
    for (const auto& [from, to] : next) cluster.ok({"stream", "create", from, "--bind", from});
    for (const auto& [from, to] : next) {
      const auto tracker = std::make_shared<Tracker>(
          must(client.tracker({.stream = from, .consumer = "relay", .max_fetch_size = 2})));
      load.repeat([this, tracker, successor, topic = to] {
        const TrackedBatch batch = must(tracker->fetch(std::chrono::milliseconds(50)).get());
        for (const StoredMessage& each : batch.messages)
          only_copy(client.publish({.topic = topic, .payload = successor(each)}).get());
        if (batch.messages.empty()) return;
        EXPECT_TRUE(tracker->store(batch.claim.epoch, batch.next).get().has_value());
      });
    }
    for (const char* first : {"a", "d"}) publish_lines(first, numbered_lines(kInFlight));
    ASSERT_TRUE(
        eventually([&] { return must(client.offsets("a", 0)).next.value > 2 * kInFlight; }));
    backups = take_backups();
  }
  for (const std::string& each : backups) {
    restore_into(heir, {each});
    Client reader = connect(heir.client_options());
    for (const auto& [from, to] : next) {
      const std::vector<StoredMessage> inputs = read_partition(reader, from, 0);
      const std::set<std::string> sent = payloads_of(read_partition(reader, to, 0));
      const Offset position = must(reader.consumers(from)).at(0).positions.at(0);
      EXPECT_GT(position, Offset(0));
      for (std::size_t index = 0; index < position.value; ++index) {
        ASSERT_TRUE(sent.contains(successor(inputs.at(index)))) << from << " at " << index;
      }
    }
  }
}

TEST_F(Backup, HoldsEveryCopyOfWhatMqttAndKafkaAcknowledgedWithTheirSessionsAndGroups) {
  const ReservedPort mqtt;
  const ReservedPort kafka;
  const Words front_ends{"--mqtt", mqtt.address(), "--kafka", kafka.address()};
  const auto printed = [](const Words& command, std::string_view input = "") {
    Child child(command);
    child.send(input);
    const Finished finished = finish(child);
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  };
  const Words broker{"-h", "127.0.0.1", "-p", std::to_string(mqtt.number()),
                     "-t", "log",       "-q", "1"};
  const Words session = Words{"/usr/bin/mosquitto_sub", "-i", "lamp", "-c"} + broker;
  const Words kcat{"/usr/bin/kcat", "-b", kafka.address()};
  const Words member = kcat + Words{"-G", "crew", "-X", "auto.offset.reset=earliest", "-e", "log"};
  cluster.stop({1}, SIGKILL);
  cluster.start(1, front_ends);
  for (const char* name : {"log", "copies"})
    cluster.ok({"stream", "create", name, "--bind", "log"});
  create_numbers();
  printed(session + Words{"-E"});
  Publisher publisher(cluster.client_options());
  printed(Words{"/usr/bin/mosquitto_pub", "-m", "mqtt"} + broker);
  EXPECT_EQ(printed(member), "mqtt\n");
  printed(kcat + Words{"-P", "-t", "log"}, "kafka\n");
  cluster.ok({"backup", backup});
  publisher.finish();

  cluster.stop({1}, SIGKILL);
  restore_into(heir, {backup}, front_ends);
  for (const char* name : {"log", "copies"}) EXPECT_EQ(heir.ok({"read", name}), "mqtt\nkafka\n");
  EXPECT_EQ(printed(session + Words{"-C", "2"}), "mqtt\nkafka\n");
  EXPECT_EQ(printed(member), "kafka\n");
}

TEST_F(Backup, DirectoriesWithoutAMajorityOfAPartitionAreRestoredOnlyWithAFlag) {
  for (const char* name : {"log", "own"}) cluster.ok({"stream", "create", name, "--bind", name});
  cluster.ok({"handoff", "own", "0", "--to", "3"});
  publish_lines("log", numbered_lines(1));
  cluster.ok({"backup", backup});
  cluster.stop({3}, SIGKILL);
  publish_lines("log", numbered_lines(100, 1));
  cluster.stop({1, 2}, SIGKILL);

  // Neither a second copy of the directory nor an old backup makes up for another node.
  const std::string twin = scratch / "twin";
  const std::string target = scratch / "target";
  fs::copy(cluster.data(3), twin);
  for (const Words& others : {Words(), Words{twin}, Words{backup}, Words{"--allow-empty"}}) {
    expect_refusal(cluster.run(Words{"restore", "--data", target, cluster.data(3)} + others), 1,
                   "no majority of the replicas of the catalog, default/log/0, so acknowledged "
                   "writes may be missing; add another node's directory, or give --allow-stale");
    EXPECT_TRUE(fs::is_empty(target));
  }
  EXPECT_EQ(ask({"restore", cluster.data(3), "--check", "--allow-stale"})["stale"],
            (Words{"the catalog", "default/log/0"}));
  EXPECT_THAT(restore_into(heir, {cluster.data(3), "--allow-stale"}),
              HasSubstr("default/log/0 may lack acknowledged writes"));

  restore_into(heir, {cluster.data(3), cluster.data(1)});
  EXPECT_EQ(heir.ok({"read", "log"}), numbered_lines(101));
}

TEST_F(Backup, AnOlderCopyOfADirectoryDoesNotCountTowardsAMajority) {
  cluster.ok({"stream", "create", "log", "--bind", "log"});
  cluster.stop({3}, SIGKILL);
  const std::string older = scratch / "older";
  fs::copy(cluster.data(3), older);
  cluster.start(3);
  cluster.stop({2}, SIGKILL);
  for (int left = 3; left > 0; --left) publish_lines("log", numbered_lines(10));
  cluster.stop({1, 3}, SIGKILL);
  expect_refusal(cluster.run({"restore", cluster.data(1), older, "--check"}), 1, "no majority");
  cluster.ok({"restore", cluster.data(1), cluster.data(3), "--check"});
}

TEST_F(Backup, ASurvivorsDirectoryBringsBackACatalogThatLostItsMajority) {
  create_numbers();
  // With node 2 down, all that is acknowledged is on node 3.
  cluster.stop({2}, SIGKILL);
  Publisher publisher(cluster.client_options());
  publisher.await_progress();
  const std::vector<Copy> acknowledged = publisher.finish();
  cluster.stop({1}, SIGKILL);
  expect_refusal(cluster.run({"backup", backup, "--timeout", "1s"}), 1, "timed out");
  EXPECT_TRUE(fs::is_empty(backup));
  expect_refusal(cluster.run({"restore", cluster.data(3), "--check"}), 1, "locked");

  cluster.stop({3}, SIGKILL);
  restore_into(heir, {cluster.data(3), "--allow-stale"});
  Client reader = connect(heir.client_options());
  expect_stored(reader, acknowledged);
}

TEST_F(Backup, APartitionThatLostItsMajorityIsMadeAnewOrComesBackFromItsSurvivor) {
  for (const char* name : {"precious", "spare"}) {
    cluster.ok({"stream", "create", name, "--bind", name});
    cluster.ok({"handoff", name, "0", "--to", "2,3"});
    cluster.ok({"publish", name, "old"});
  }
  cluster.stop({3}, SIGKILL);
  cluster.ok({"stream", "delete", "spare"});
  cluster.ok({"stream", "create", "spare", "--bind", "spare"});
  cluster.ok({"publish", "spare", "new"});
  expect_refusal(cluster.run({"backup", backup, "--timeout", "2s"}), 1, "timed out");

  cluster.stop({1, 2}, SIGKILL);
  restore_into(heir, {cluster.data(1), cluster.data(2)});
  EXPECT_EQ(heir.ok({"read", "precious"}), "old\n");
  EXPECT_EQ(heir.ok({"read", "spare"}), "new\n");
}

TEST_F(Backup, ABackupFillsInThePartitionsThatNoSurvivorHas) {
  for (const auto& [name, node] : {std::pair("kept", "1"), {"old", "3"}}) {
    cluster.ok({"stream", "create", name, "--bind", "t"});
    cluster.ok({"handoff", name, "0", "--to", node});
  }
  cluster.ok({"publish", "t", "early"});
  cluster.ok({"backup", backup});
  cluster.ok({"stream", "create", "young", "--bind", "t"});
  cluster.ok({"handoff", "young", "0", "--to", "3"});
  cluster.ok({"publish", "t", "late"});
  // Until node 1 has deleted its former replicas.
  ASSERT_TRUE(eventually([&] {
    return std::ranges::count_if(fs::directory_iterator(cluster.data(1)), [](const auto& file) {
             return file.path().extension() == ".checkpoint";
           }) == 2;
  }));
  cluster.stop({1, 2, 3}, SIGKILL);

  expect_refusal(cluster.run({"restore", backup, cluster.data(1), "--check"}), 1,
                 "no source has a copy of default/young/0");
  EXPECT_THAT(restore_into(heir, {backup, cluster.data(1), "--allow-empty", "--allow-stale"}),
              HasSubstr("default/young/0 starts empty"));
  heir.ok({"publish", "t", "new"});
  EXPECT_EQ(heir.ok({"read", "kept"}), "early\nlate\nnew\n");
  EXPECT_EQ(heir.ok({"read", "old"}), "early\nnew\n");
  EXPECT_EQ(heir.ok({"read", "young"}), "new\n");
}

TEST_F(Backup, TheOldNodesAndClientsAreRefusedByANodeRestoredAtAnOldAddress) {
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  cluster.ok({"handoff", "log", "0", "--to", "1"});
  only_copy(client.publish({.topic = "t", .payload = "before"}).get());
  ClientOptions hasty = cluster.client_options();
  hasty.timeout = std::chrono::seconds(2);
  Client old_client = connect(hasty);
  ASSERT_TRUE(eventually([&] { return old_client.offsets("log", 0).has_value(); }));
  cluster.ok({"backup", backup});
  cluster.stop({1}, SIGKILL);

  const std::string directory = scratch / "restored";
  cluster.ok({"restore", backup, "--data", directory});
  expect_refusal(cluster.run(cluster.serve_arguments(1, directory)), 1, "another cluster");
  Child restored(
      weir_command({"serve", "--data", directory, "--listen", cluster.port(1).address()}));
  for (const std::size_t node : {2, 3}) {
    ASSERT_TRUE(eventually(
        [&] { return cluster.log(node).find("has been restored as") != std::string::npos; }));
  }
  const auto stray = old_client.publish({.topic = "t", .payload = "stray"}).get();
  EXPECT_FALSE(stray && stray->stored());
  const Words there{"--server", cluster.port(1).address()};
  cluster.ok(Words{"publish", "t", "after"} + there);
  EXPECT_EQ(cluster.ok(Words{"read", "log"} + there), "before\nafter\n");
  EXPECT_EQ(ask(Words{"status"} + there)["nodes"].size(), 1U);
}

TEST(SecuredBackup, TravelsOverTls) {
  const Authority authority;
  Cluster cluster(1, {}, &authority);
  cluster.ok({"stream", "create", "log", "--bind", "t"});
  const std::string large(3 << 20, 'x');
  cluster.ok({"publish", "t", "--file", "-"}, large);
  const Scratch backup;
  cluster.ok({"backup", backup.path()});
  restore_into(cluster, {backup.path()});
  EXPECT_TRUE(cluster.ok({"read", "log"}) == large + '\n');
}

/// A sound backup of one stream.
class BadBackup : public Backup {
 protected:
  BadBackup() : Backup(1) {
    cluster.ok({"stream", "create", "log", "--bind", "t"});
    publish_lines("t", numbered_lines(100));
    cluster.ok({"backup", backup});
  }

  void expect_no_restore(const Words& sources, const std::string& cause) const {
    const std::string target = scratch / "target";
    expect_refusal(cluster.run(Words{"restore", "--check"} + sources), 1, cause);
    expect_refusal(cluster.run(Words{"restore", "--data", target} + sources), 1, cause);
    EXPECT_TRUE(!fs::exists(target) || fs::is_empty(target));
  }
};

TEST_F(BadBackup, EveryFileThatIsChangedCutOrMissingIsNamed) {
  const std::vector<fs::path> files{fs::directory_iterator(backup), fs::directory_iterator()};
  ASSERT_EQ(files.size(), 4U);
  for (const fs::path& file : files) {
    const std::string name = "'" + file.filename().string() + "'";
    const std::string sound = read_file(file);
    std::string changed = sound;
    changed[sound.size() / 2] ^= 1;
    for (const std::string& bytes : {changed, sound.substr(0, sound.size() - 1)}) {
      write_file(file, bytes);
      expect_no_restore({backup}, name + " is damaged");
    }
    fs::remove(file);
    expect_no_restore({backup}, file.filename() == "backup" ? "the backup is incomplete" : name);
    write_file(file, sound);
  }
  EXPECT_THAT(cluster.ok({"restore", backup, "--check"}), HasSubstr("can restore 1 partitions"));
}

TEST_F(BadBackup, WhatDoesNotBelongTogetherIsRefused) {
  heir.ok({"backup", scratch / "foreign"});
  expect_no_restore({backup, scratch / "foreign"}, "it is of the cluster");
  expect_no_restore({Scratch().path()}, "neither a backup nor a node's directory");
  expect_no_restore({scratch / "nowhere"}, "nowhere");

  cluster.ok({"publish", "t", "more"});
  cluster.ok({"backup", scratch / "later"});
  fs::copy(scratch / "later/partition-2.image", backup, fs::copy_options::overwrite_existing);
  expect_no_restore({backup}, "it belongs to another backup");
  expect_refusal(cluster.run({"restore", backup}), 2, "--data or --check");
}

TEST_F(BadBackup, ADirectoryThatIsNotEmptyIsLeftAsItIs) {
  const Scratch occupied;
  write_file(occupied / "thesis", "my only copy");
  expect_refusal(cluster.run({"backup", occupied.path()}), 1, "not empty: it holds 'thesis'");
  expect_refusal(cluster.run({"restore", backup, "--data", occupied.path()}), 1, "not empty");
  EXPECT_THAT(std::vector<fs::path>(fs::directory_iterator(occupied.path()), {}),
              ElementsAre(occupied / "thesis"));
  expect_refusal(cluster.run({"backup", backup}), 1, "not empty");
  expect_refusal(cluster.run({"serve", "--data", backup, "--listen", "127.0.0.1:0"}), 1,
                 "give an empty or a new one");
  cluster.ok({"restore", backup, "--check"});
}

}  // namespace
}  // namespace weir::test
