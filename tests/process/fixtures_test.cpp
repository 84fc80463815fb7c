// What earlier builds have written, in tests/fixtures. tools/make-fixture and
// tools/make-cluster-fixture say what is in each.

#include <fmt/core.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "core/storage/formats.h"
#include "tests/process/crashes.h"
#include "tests/process/messaging.h"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

/// A format's tag, and a version.
using Versions = std::set<std::pair<std::string, std::uint32_t>>;

/// Those that have this folder.
Words fixtures(const char* folder = "node") {
  Words all;
  for (const auto& entry : fs::directory_iterator(source_file("tests/fixtures"))) {
    if (fs::is_directory(entry.path() / folder)) all.push_back(entry.path());
  }
  if (all.empty()) throw std::runtime_error("there is no fixture");
  return all;
}

void add_versions(const std::string& fixture, Versions& versions) {
  for (const char* folder : {"/node", "/backup"}) {
    for (const auto& file : fs::directory_iterator(fixture + folder)) {
      // In a log it follows the first batch's header.
      const std::string bytes = read_file(file);
      const std::string preamble = bytes.substr(bytes.find("weir"), storage::kPreambleBytes);
      ASSERT_EQ(preamble.size(), storage::kPreambleBytes) << file;
      versions.emplace(preamble.substr(4, 4), load<std::uint32_t>(&preamble[8]));
    }
  }
  versions.emplace("plan", nlohmann::json::parse(read_file(fixture + "/plan.json")).at("version"));
}

/// The default window and capacity of version 1 have been lifted, and a chosen window has stayed.
void expect_receipt_limits(const auto& options, Duration window = {}) {
  EXPECT_EQ(options.receipt_window, window) << options.name;
  EXPECT_EQ(options.receipt_capacity, 0U) << options.name;
}

constexpr Duration kChosenWindow = std::chrono::days(365);

std::map<fs::path, fs::file_time_type> times_of_files(const std::string& directory) {
  std::map<fs::path, fs::file_time_type> times;
  std::error_code deleted;
  for (const auto& file : fs::directory_iterator(directory)) {
    times[file.path()] = file.last_write_time(deleted);
  }
  return times;
}

bool has_table_file(const fs::path& directory) {
  return std::any_of(fs::directory_iterator(directory), fs::directory_iterator(),
                     [](const auto& file) { return file.path().extension() == ".table"; });
}

/// Empty if there is none.
fs::path large_segment(const fs::path& directory) {
  for (const auto& file : fs::directory_iterator(directory)) {
    if (file.path().extension() == ".segment" && file.file_size() > 200'000) return file.path();
  }
  return {};
}

Client connect_as_root(const Cluster& cluster, const std::string& password,
                       const std::string& namespace_name = "default") {
  ClientOptions options = cluster.client_options();
  options.namespace_name = namespace_name;
  options.user = "root";
  options.password = password;
  return connect(options);
}

/// Returns once the catalog and every partition of a release's fixture follow the current version.
void await_migration(Client& root) {
  const auto has_leader = [](const PartitionStatus& each) { return each.leader.has_value(); };
  ASSERT_TRUE(eventually([&] {
    const ClusterStatus status = must(root.status());
    return status.settled && std::ranges::all_of(status.partitions, has_leader) &&
           must(root.queue("jobs")).options.receipt_capacity == 0;
  }));
  // The partitions log their lifted limits at a tick.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

/// A node with no data of its own.
class Fixtures : public ::testing::Test {
 protected:
  void replace_data(const Callback& fill) {
    cluster.stop({1}, SIGKILL);
    fs::remove_all(cluster.data(1));
    fill();
    cluster.ok({"verify", cluster.data(1)});
    cluster.start(1);
  }

  [[nodiscard]] std::string as_root(const Words& arguments) const {
    const Finished finished =
        finish(*cluster.spawn(arguments, {"WEIR_USER=root", "WEIR_PASSWORD=fixture"}));
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }

  void expect_whole() const {
    // A login takes longer than all the rest, so there are only two, side by side.
    std::future<void> bank = std::async(std::launch::async, [this] { expect_bank(); });
    expect_refusal(cluster.run({"read", "orders"}), 1, "this cluster has users");
    Client client = connect_as_root(cluster, "fixture");
    const std::vector<UserInfo> users = must(client.users());
    ASSERT_EQ(users.size(), 2U);
    EXPECT_EQ(users.back().user.name, "sensor");
    const Grant& grant = users.back().user.grants.at(0);
    EXPECT_EQ(grant.right, Right::publish);
    EXPECT_EQ(grant.namespace_name + ':' + grant.filter, "default:orders/#");
    expect_stream(client);
    EXPECT_EQ(must(client.queue_counts("jobs")),
              (QueueCounts{.ready = 1, .acknowledged = 2, .dead_lettered = 2}));
    Worker worker = must(client.worker({.queue = "jobs"}));
    const Delivery job = must(worker.take().get()).at(0);
    EXPECT_EQ(job.message.payload, "waiting");
    EXPECT_TRUE(worker.ack(job).get());
    Words dead;
    for (const StoredMessage& stored : read_partition(client, "morgue", 0)) {
      dead.push_back(stored.message.payload.value());
    }
    EXPECT_EQ(dead, (Words{"checkpointed bad", "logged bad"}));

    expect_receipt_limits(must(client.stream("orders")).options, kChosenWindow);
    expect_receipt_limits(must(client.stream("morgue")).options);
    expect_receipt_limits(must(client.queue("jobs")).options);
    bank.get();
  }

  void expect_bank() const {
    Client teller = connect_as_root(cluster, "fixture", "money");
    EXPECT_EQ(must(teller.query({"bank", R"({"account":"a"})"}).get()), "20");
    EXPECT_EQ(must(teller.command_receipt("bank", "a", "checkpointed")).value().result, "10");
    EXPECT_EQ(must(teller.command_receipt("bank", "a", "logged")).value().result, "20");
    expect_receipt_limits(must(teller.state("bank")).options, kChosenWindow);
  }

  /// Starts a node, and kills it once its directory has been seen to change this often, or has
  /// stopped changing.
  void kill_after_changes(int changes) const {
    auto seen = times_of_files(cluster.data(1));
    Child node(weir_command(cluster.serve_arguments(1, cluster.data(1))));
    auto patience_ends = std::chrono::steady_clock::now() + kPatience;
    while (changes > 0 && std::chrono::steady_clock::now() < patience_ends) {
      ASSERT_TRUE(node.running()) << node.err();
      auto now = times_of_files(cluster.data(1));
      if (now == seen) continue;
      seen = std::move(now);
      --changes;
      patience_ends = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    }
    node.signal(SIGKILL);
    EXPECT_EQ(node.wait(), 128 + SIGKILL);
  }

  static void expect_stream(Client& client) {
    const Copy added =
        only_copy(client.publish({.topic = "returns/eu", .payload = "new", .key = "k"}).get());
    const std::vector<StoredMessage> stored = read_partition(client, "orders", added.partition);
    ASSERT_EQ(stored.size(), 83U);
    auto next = stored.begin();
    for (const std::string phase : {"checkpointed", "logged"}) {
      for (int number = 1; number <= 40; ++number) {
        EXPECT_EQ(next++->message.payload, fmt::format("{} {}", phase, number));
      }
      Message once{"orders/us", phase + " once", "k", phase, {{"colour", "red"}}, added.partition};
      EXPECT_EQ(next->message, once);
      once.partition.reset();
      const auto again = std::get<Stored>(only_copy(client.publish(once).get()).outcome);
      EXPECT_TRUE(again.replayed);
      EXPECT_EQ(again.offset, next++->offset);
    }
    Words consumers;
    for (const ConsumerInfo& consumer : must(client.consumers("orders"))) {
      if (consumer.partition != added.partition) continue;
      consumers.push_back(consumer.name);
      EXPECT_EQ(consumer.positions, std::vector(kSegments, Offset(3)));
    }
    EXPECT_EQ(consumers, (Words{"checkpointed", "logged"}));
  }

  /// Records the first start on what `fill` has made, and then starts on each crash of that start.
  void expect_whole_after_every_crash(const Callback& fill) {
    cluster.stop({1}, SIGKILL);
    fs::remove_all(cluster.data(1));
    fill();
    Crashes crashes;
    cluster.start_with(crashes.recording(cluster.data(1)), 1);
    {
      Client root = connect_as_root(cluster, "fixture");
      await_migration(root);
    }
    ASSERT_EQ(cluster.stop({1}, SIGTERM), 0);
    ASSERT_TRUE(has_table_file(cluster.data(1)));
    cluster.start(1);
    const std::vector<Crashes::Crash> all = crashes.all();
    EXPECT_GE(all.size(), 20U);
    for (const Crashes::Crash& crash : all) {
      SCOPED_TRACE(crash.name);
      replace_data([&] { fs::copy(crash.directories.front(), cluster.data(1)); });
      expect_whole();
    }
  }

  void expect_opened(const std::string& fixture) {
    SCOPED_TRACE(fixture);
    const auto expect_all = [&] {
      expect_whole();
      // Version 1 had no tables.
      if (!has_table_file(fixture + "/backup")) return;
      EXPECT_EQ(as_root({"query", "notes", R"({"key":"kept"})"}), "\"in a table file\"\n");
      if (fixture.ends_with("/2")) return;
      EXPECT_THAT(as_root({"schedule", "list"}), ::testing::HasSubstr("reminder"));
    };
    replace_data([&] { fs::copy(fixture + "/node", cluster.data(1)); });
    expect_all();
    if (!large_segment(fixture + "/node").empty()) {
      EXPECT_EQ(as_root({"read", "large"}), "small\n" + std::string(300'000, '0') + '\n');
    }
    for (const char* folder : {"/backup", "/node"}) {
      replace_data([&] { cluster.ok({"restore", fixture + folder, "--data", cluster.data(1)}); });
      expect_all();
    }
    Child replay({built_program("weir-sim"), "replay", "--plan", fixture + "/plan.json"});
    EXPECT_EQ(replay.wait(), 0) << replay.out() << replay.err();
  }

  Cluster cluster;
};

TEST_F(Fixtures, EveryDirectoryBackupAndPlanOpensWhole) {
  for (const std::string& fixture : fixtures()) expect_opened(fixture);
}

TEST_F(Fixtures, DamageToSideloadedBytesIsNamedAndASalvageKeepsWhatCameBefore) {
  replace_data([&] {
    fs::copy(source_file("tests/fixtures/3/node"), cluster.data(1));
    const fs::path segment = large_segment(cluster.data(1));
    write_file(segment, read_file(segment).replace(100'000, 1, "?"));
    const Finished verified = cluster.run({"verify", cluster.data(1)});
    EXPECT_EQ(verified.status, 1);
    EXPECT_THAT(verified.out + verified.err, ::testing::HasSubstr("which the log needs"));
    cluster.ok({"salvage", cluster.data(1)});
  });
  EXPECT_EQ(as_root({"read", "large"}), "small\n");
  expect_whole();
}

TEST_F(Fixtures, TheFirstReleasesDirectoryOpensWholeAfterACrashAtEachStepOfItsMigration) {
  expect_whole_after_every_crash(
      [&] { fs::copy(source_file("tests/fixtures/1/node"), cluster.data(1)); });
}

TEST_F(Fixtures, TheFirstReleasesBackupOpensWholeAfterACrashAtEachStepOfItsMigration) {
  expect_whole_after_every_crash([&] {
    cluster.ok({"restore", source_file("tests/fixtures/1/backup"), "--data", cluster.data(1)});
  });
}

TEST_F(Fixtures, TheFirstReleasesDirectoryOpensWholeThoughItsFirstStartsAreKilled) {
  for (const int changes : {1, 2, 4, 7, 12, 20}) {
    SCOPED_TRACE(changes);
    replace_data([&] {
      fs::copy(source_file("tests/fixtures/1/node"), cluster.data(1));
      kill_after_changes(changes);
      kill_after_changes(changes);
    });
    expect_whole();
  }
}

TEST_F(Fixtures, EveryVersionUpToThoseThatThisBuildWritesHasOne) {
  const Scratch scratch;
  Child maker({source_file("tools/make-fixture"), scratch / "fresh"},
              {"PATH=/usr/bin:/bin", "WEIR_BIN=" + built_program("")});
  ASSERT_EQ(maker.wait(), 0) << maker.err();
  EXPECT_TRUE(has_table_file(scratch / "fresh/node") && has_table_file(scratch / "fresh/backup"));
  expect_opened(scratch / "fresh");

  Versions written;
  add_versions(scratch / "fresh", written);
  Versions kept;
  for (const std::string& fixture : fixtures()) add_versions(fixture, kept);
  EXPECT_GE(written.size(), 9U);
  for (const auto& [tag, newest] : written) {
    for (std::uint32_t version = 1; version <= newest; ++version) {
      EXPECT_TRUE(kept.contains({tag, version}))
          << "no fixture has version " << version << " of '" << tag
          << "'; add one with tools/make-fixture tests/fixtures/NEXT_NUMBER";
    }
  }
}

/// Three nodes with no data of their own, on other ports than any fixture's.
class ClusterFixtures : public ::testing::Test {
 protected:
  static std::vector<fs::path> directories_of(const fs::path& fixture) {
    return {fixture / "1", fixture / "2", fixture / "3"};
  }

  void replace_data(const std::vector<fs::path>& directories) {
    cluster.stop({1, 2, 3}, SIGKILL);
    for (const std::size_t node : {1, 2, 3}) {
      fs::remove_all(cluster.data(node));
      fs::copy(directories.at(node - 1), cluster.data(node));
      cluster.ok({"verify", cluster.data(node)});
    }
  }

  void expect_opened(const std::vector<fs::path>& directories) {
    replace_data(directories);
    cluster.start(1);
    cluster.start(2);
    cluster.start(3, {"--mqtt", mqtt.address(), "--kafka", kafka.address()});
    rely_on_the_node_that_was_behind();
    expect_native_data();
    expect_session_and_group();
  }

  [[nodiscard]] Finished run_as(const std::string& user, const Words& arguments) const {
    return finish(
        *cluster.spawn(arguments, {"WEIR_USER=" + user, "WEIR_PASSWORD=" + user + "-secret"}));
  }

  static std::string output_of(const Finished& finished) {
    EXPECT_EQ(finished.status, 0) << finished;
    return finished.out;
  }

  static Finished run_program(const Words& command) {
    Child child(command);
    return finish(child);
  }

  /// Moves all the data to node 3, whose new replicas copy its own.
  void rely_on_the_node_that_was_behind() const {
    Client root = connect_as_root(cluster, "root-secret");
    const auto caught_up = [](const PartitionStatus& partition) {
      return partition.leader &&
             std::ranges::count(partition.replicas, std::uint64_t{0}, &ReplicaStatus::lag) == 3;
    };
    ClusterStatus status;
    ASSERT_TRUE(eventually([&] {
      status = must(root.status());
      return status.settled && std::ranges::all_of(status.partitions, caught_up);
    }));
    EXPECT_EQ(status.partitions.size(), 6U);
    expect_receipt_limits(must(root.stream("orders")).options, kChosenWindow);
    expect_receipt_limits(must(root.stream("readings")).options);
    expect_receipt_limits(must(root.queue("jobs")).options);
    expect_receipt_limits(must(root.state("bank")).options, kChosenWindow);
    for (const PartitionStatus& partition : status.partitions) {
      must(root.await_handoff(must(root.begin_handoff(partition.stream, 0, {NodeId(3)}))).get());
    }
  }

  void expect_native_data() const {
    const auto as_app = [this](const Words& arguments) {
      return output_of(run_as("app", arguments));
    };
    std::string orders;
    for (const char* phase : {"early", "late"}) {
      for (int number = 1; number <= 10; ++number) orders += fmt::format("{} {}\n", phase, number);
    }
    EXPECT_EQ(as_app({"read", "orders"}), orders + "unread\n");
    EXPECT_EQ(as_app({"read", "readings"}), "early\nlate\n");
    EXPECT_EQ(as_app({"take", "jobs", "--count", "2"}), "late 1\nlate 2\n");
    EXPECT_THAT(as_app({"execute", "bank", "--id", "early", R"({"account":"a","delta":10})"}),
                ::testing::HasSubstr("(replayed): 10"));
    EXPECT_EQ(as_app({"query", "bank", R"({"account":"a"})"}), "20\n");
    expect_refusal(cluster.run({"read", "orders"}), 1, "this cluster has users");
    expect_refusal(run_as("device", {"read", "orders"}), 1, "lacks the right");
  }

  void expect_session_and_group() const {
    const auto lamp = [this](const std::string& password) {
      return run_program({"/usr/bin/mosquitto_sub", "-h", "127.0.0.1", "-p",
                          std::to_string(mqtt.number()), "-u", "device", "-P", password, "-i",
                          "lamp", "-c", "-q", "1", "-t", "commands/#", "-C", "2"});
    };
    EXPECT_THAT(lamp("guess").err, ::testing::HasSubstr("Connection Refused"));
    EXPECT_EQ(output_of(lamp("device-secret")), "early\nlate\n");
    EXPECT_EQ(
        output_of(run_program({"/usr/bin/kcat", "-b", kafka.address(), "-X",
                               "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=PLAIN",
                               "-X", "sasl.username=app", "-X", "sasl.password=app-secret", "-G",
                               "billing", "-X", "auto.offset.reset=earliest", "-e", "orders"})),
        "unread\n");
  }

  ReservedPort mqtt;
  ReservedPort kafka;
  Cluster cluster{3};
};

TEST_F(ClusterFixtures, EachOpensWholeWithItsOldPasswordsAndTheNodeBehindCatchesUp) {
  for (const std::string& fixture : fixtures("3")) {
    SCOPED_TRACE(fixture);
    expect_opened(directories_of(fixture));
  }
}

// Each crash takes seconds of elections, so a run tries a few unless EVERY_CRASH is set.
TEST_F(ClusterFixtures, TheFirstReleasesOpensWholeAfterAllItsNodesCrashInTheMigration) {
  replace_data(directories_of(source_file("tests/fixtures/cluster-1")));
  Crashes crashes;
  for (const std::size_t node : {1, 2, 3}) {
    cluster.start_with(crashes.recording(cluster.data(node)), node);
  }
  {
    Client root = connect_as_root(cluster, "root-secret");
    await_migration(root);
  }
  cluster.stop({1, 2, 3}, SIGKILL);
  for (const std::size_t node : {1, 2, 3}) cluster.start(node);
  const std::vector<Crashes::Crash> all = crashes.all();
  ASSERT_GE(all.size(), 60U);
  const std::size_t stride = std::getenv("EVERY_CRASH") != nullptr ? 1 : all.size() / 3 + 1;
  for (std::size_t place = stride / 2; place < all.size(); place += stride) {
    SCOPED_TRACE(all[place].name);
    expect_opened(all[place].directories);
  }
}

}  // namespace
}  // namespace weir::test
