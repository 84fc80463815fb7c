// Backups and restores of a simulated cluster, over seeds.

#include "core/node/backup/restore.h"

#include <gtest/gtest.h>

#include "core/node/disk/data_directory.h"
#include "core/node/node.h"
#include "server/programs/stock.h"
#include "sim/world/world.h"
#include "weir/client.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// The nodes n1 to n3, and whatever is made of their data. Its methods are for the test's task.
class Site {
 public:
  explicit Site(std::uint64_t seed) : world_(seed), rng_(world_.rng("test")) {
    for (std::uint64_t id = 1; id <= 3; ++id) start_founder(id);
  }

  void run(const Callback& body) {
    application_.start(body);
    ASSERT_TRUE(world_.run_until([this] { return application_.tasks() == 0; }, 30min));
    EXPECT_EQ(failures_, "");
  }

  sim::Host& host(const std::string& name) {
    const auto found = std::ranges::find(world_.hosts(), name, &sim::Host::name);
    return found != world_.hosts().end() ? *found : world_.add_host(name);
  }
  static std::string founder(std::uint64_t id) { return "n" + std::to_string(id); }

  void start(const std::string& name, node::NodeConfig config = {}) {
    config.listen = name + ":1";
    config.programs = stock_programs();
    config.tuning.transfer_chunk_bytes = 300;
    config.tuning.log_file_bytes = 16 << 10;
    sim::Process& process = host(name).spawn();
    process.make<node::Node>(process.environment(), process.disk(), config, trace::Tracer(),
                             node::Node::Events{nullptr, [this, name](const Error& why) {
                                                  failures_ += name + ": " + why.message + '\n';
                                                }});
  }
  void start_founder(std::uint64_t id) {
    start(founder(id), {.id = NodeId(id),
                        .peers = {{NodeId(1), "n1:1"}, {NodeId(2), "n2:1"}, {NodeId(3), "n3:1"}}});
  }
  void cut_power(const std::string& name, std::uint32_t keep_percent = 50) {
    world_.after({}, [=, this] { host(name).cut_power(keep_percent); });
    sleep(1ms);
  }

  Client connect(std::vector<std::string> servers = {"n1:1", "n2:1", "n3:1"},
                 Duration timeout = 60s) {
    return {application_.environment(), {.servers = std::move(servers), .timeout = timeout}};
  }
  void sleep(Duration span) { application_.sleep(span); }
  void spawn(Callback task) { application_.start(std::move(task)); }
  [[nodiscard]] Duration now() const { return world_.now(); }
  sim::Rng& rng() { return rng_; }

  /// Both lose all that is unsynced the moment that they have ended.
  Result<backup::Summary> back_up(const std::string& target) {
    return await<backup::Summary>(target, [](sim::Process& process, auto done) {
      return backup::take_backup(process.environment(), process.disk(), {{"n1:1", "n2:1", "n3:1"}},
                                 done);
    });
  }
  Result<backup::Restoration> restore(const std::vector<std::string>& sources,
                                      const std::string& target, bool allow_stale = false) {
    backup::RestoreOptions options;
    options.allow_stale = allow_stale;
    for (const std::string& name : sources)
      options.sources.push_back({name, &host(name).spawn().disk()});
    return await<backup::Restoration>(target, [&](sim::Process& process, auto done) {
      options.target = &process.disk();
      return backup::restore(process.environment(), options, done);
    });
  }

 private:
  template <class T>
  Result<T> await(const std::string& name, const auto& begin) {
    std::optional<Result<T>> outcome;
    sim::Process& process = host(name).spawn();
    process.make<std::shared_ptr<void>>(begin(process, [&](Result<T> result) {
      world_.after({}, [&, result] {
        host(name).cut_power(0);
        outcome = result;
      });
    }));
    while (!outcome) sleep(1ms);
    return *outcome;
  }

  std::string failures_;
  sim::World world_;
  sim::Rng rng_;
  sim::Process& application_ = world_.add_host("app").spawn();
};

/// Counts up in a stream and in an account, while partitions move and nodes lose power.
class Traffic {
 public:
  Traffic(Site& site, std::uint64_t max_bytes) : site_(site), client_(site.connect()) {
    must(client_.create_stream(
        {.name = "log", .bindings = {"t"}, .segment_bytes = 512, .max_bytes = max_bytes}));
    must(client_.create_state({.name = "bank", .program = "balances"}));
    repeat([this] {
      if (!must(client_.publish(message(acknowledged_)).get()).stored()) return;
      if (std::holds_alternative<Receipt>(client_.execute(deposit(acknowledged_)).get()))
        ++acknowledged_;
      site_.sleep(10ms);
    });
    repeat([this] {
      const std::uint64_t spare = site_.rng().below(4);
      std::vector<NodeId> to{NodeId(1), NodeId(2), NodeId(3)};
      std::erase(to, NodeId(spare));
      const auto ticket = client_.begin_handoff(site_.rng().percent(50) ? "log" : "bank", 0, to);
      if (ticket && site_.rng().percent(20)) (void)client_.abort_handoff(ticket->stream, 0);
      site_.sleep(site_.rng().between(0ms, 800ms));
    });
    repeat([this] {
      site_.sleep(site_.rng().between(500ms, 3s));
      if (over_) return;
      const std::uint64_t victim = 1 + site_.rng().below(3);
      site_.cut_power(Site::founder(victim));
      if (!over_) site_.start_founder(victim);
    });
  }

  static Message message(std::uint64_t number) {
    return {.topic = "t", .payload = std::to_string(number), .id = std::to_string(number)};
  }
  static StateRequest deposit(std::uint64_t number) {
    return {.state = "bank", .body = R"({"account":"a","delta":1})", .id = std::to_string(number)};
  }

  [[nodiscard]] std::uint64_t acknowledged() const { return acknowledged_; }
  /// Nothing new begins.
  void stop() { over_ = true; }
  void await_end() {
    while (tasks_ > 0) site_.sleep(1s);
  }

 private:
  void repeat(Callback step) {
    ++tasks_;
    site_.spawn([this, step = std::move(step)] {
      while (!over_) step();
      --tasks_;
    });
  }

  Site& site_;
  Client client_;
  std::uint64_t acknowledged_ = 0;
  bool over_ = false;
  int tasks_ = 0;
};

/// The cluster holds at least this much of `Traffic`, once and in order, with its receipts.
void expect_traffic(Client& client, std::uint64_t acknowledged) {
  ASSERT_GT(acknowledged, 0U);
  const OffsetRange range = must(client.offsets("log", 0));
  EXPECT_GE(range.next.value, acknowledged);
  for (Offset next = range.earliest; next < range.next;) {
    for (const StoredMessage& stored : must(client.fetch({.stream = "log", .from = next}).get())) {
      ASSERT_EQ(stored.message.payload, std::to_string(next.value));
      ++next;
    }
  }
  const auto balance = [&] {
    return std::stoull(must(client.query({"bank", R"({"account":"a"})"}).get()));
  };
  const std::uint64_t restored = balance();
  EXPECT_GE(restored, acknowledged);
  EXPECT_TRUE(std::get<Receipt>(client.execute(Traffic::deposit(restored - 1)).get()).replayed);
  EXPECT_FALSE(std::get<Receipt>(client.execute(Traffic::deposit(restored)).get()).replayed);
  EXPECT_EQ(balance(), restored + 1);
  EXPECT_TRUE(must(client.receipt("log", 0, std::to_string(acknowledged - 1))).has_value());
}

/// Starts the restored node "r1", lets two more join it, and then does without it.
Client grow(Site& site) {
  site.start("r1");
  site.start("r2", {.id = NodeId(2), .join = "r1:1"});
  site.start("r3", {.id = NodeId(3), .join = "r1:1"});
  Client client = site.connect({"r1:1", "r2:1", "r3:1"});
  for (ClusterStatus status; !status.settled || status.nodes.size() < 3; site.sleep(200ms)) {
    status = must(client.status());
  }
  site.cut_power("r1");
  return client;
}

void for_seeds(const std::function<void(Site&)>& body) {
  for (std::uint64_t seed = 1; seed <= 25 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Site site(seed);
    site.run([&] { body(site); });
  }
}

TEST(Restore, ABackupThroughHandoffsCrashesAndRetentionHoldsAllThatCameBefore) {
  for_seeds([](Site& site) {
    Traffic traffic(site, site.rng().percent(50) ? 2048 : 0);
    while (traffic.acknowledged() < 60) site.sleep(site.rng().between(0s, 1s));
    const std::uint64_t before = traffic.acknowledged();
    must(site.back_up("vault"));
    traffic.stop();
    traffic.await_end();
    must(site.restore({"vault"}, "r1"));
    Client client = grow(site);
    expect_traffic(client, before);
  });
}

TEST(Restore, AnyTwoOfThreeDirectoriesHoldAllThatWasAcknowledgedWhateverWasGoingOn) {
  for_seeds([](Site& site) {
    Traffic traffic(site, 0);
    while (traffic.acknowledged() < 60) site.sleep(site.rng().between(0s, 1s));
    traffic.stop();
    std::vector<std::string> survivors{"n1", "n2", "n3"};
    for (const std::string& name : survivors) site.cut_power(name);
    traffic.await_end();
    survivors.erase(survivors.begin() + static_cast<int>(site.rng().below(3)));
    must(site.restore(survivors, "r1"));
    Client client = grow(site);
    expect_traffic(client, traffic.acknowledged());
  });
}

TEST(Restore, ABackupThatDiesAtAnyMomentHoldsWritesUpOnlyForItsPause) {
  Site site(1);
  site.run([&] {
    Client client = site.connect();
    must(client.create_stream({.name = "log", .bindings = {"t"}, .partitions = 3}));
    const auto publish = [&] {
      const Duration began = site.now();
      for (std::uint32_t partition = 0; partition < 3; ++partition)
        EXPECT_TRUE(must(client.publish({.topic = "t", .partition = partition}).get()).stored());
      return site.now() - began;
    };
    publish();
    const Duration pause = backup::BackupOptions().pause;
    Duration longest{};
    for (Duration life{}; life < 20ms; life += 250us) {
      sim::Process& process = site.host("vault").spawn();
      process.make<std::shared_ptr<void>>(
          backup::take_backup(process.environment(), process.disk(), {{"n1:1"}},
                              [](const Result<backup::Summary>&) {}));
      site.sleep(life);
      site.cut_power("vault");
      site.host("vault").drive().wipe();
      longest = std::max(longest, publish());
      site.sleep(2s);
    }
    EXPECT_GT(longest, pause / 2);
    EXPECT_LT(longest, 2 * pause);
  });
}

TEST(Restore, ASlowBackupKeepsTheJobsThatWorkersHaveFinishedSinceItsCut) {
  Site site(1);
  site.run([&] {
    constexpr std::uint32_t kJobs = 200;
    Client client = site.connect();
    must(client.create_queue({.name = "jobs", .bindings = {"t"}, .segment_bytes = 256}));
    for (std::uint64_t number = 0; number < kJobs; ++number)
      must(client.publish(Traffic::message(number)).get());
    site.host("vault").drive().slowdown = 2s;
    site.spawn([&] {
      while (site.host("vault").drive().list().empty()) site.sleep(10ms);
      EXPECT_EQ(must(client.purge("jobs")), kJobs);
    });
    must(site.back_up("vault"));
    site.host("vault").drive().slowdown = {};
    must(site.restore({"vault"}, "r1"));
    site.start("r1");
    EXPECT_EQ(must(site.connect({"r1:1"}).peek("jobs", kJobs)).size(), kJobs);
  });
}

TEST(Restore, TwoOfThreeDirectoriesHoldAChangeThatOnlyTheCatalogsLogHas) {
  Site site(1);
  site.run([&] {
    Client client = site.connect();
    must(client.create_stream({.name = "log", .bindings = {"t"}}));
    site.sleep(1s);
    const std::string before(site.host("n1").drive().cached(node::kCatalogFile));
    const std::string base(site.host("n1").drive().cached(node::kCatalogBaseFile));
    must(client.bind("log", "u"));
    for (const char* name : {"n1", "n2"}) {
      site.cut_power(name, 100);
      sim::Drive& drive = site.host(name).drive();
      must(drive.truncate(node::kCatalogFile, 0));
      must(drive.write(node::kCatalogFile, 0, before));
      must(drive.truncate(node::kCatalogBaseFile, 0));
      must(drive.write(node::kCatalogBaseFile, 0, base));
    }
    must(site.restore({"n1", "n2"}, "r1"));
    site.start("r1");
    EXPECT_EQ(must(site.connect({"r1:1"}).stream("log")).options.bindings.size(), 2U);
  });
}

TEST(Restore, AMajorityOfOldNodesDoesNotStopARestoredOneAtTheirPeersAddress) {
  Site site(1);
  site.run([&] {
    must(site.connect().create_stream({.name = "log", .bindings = {"t"}}));
    must(site.back_up("vault"));
    site.cut_power("n1");
    site.host("n1").drive().wipe();
    must(site.restore({"vault"}, "n1"));
    site.start("n1");
    site.start("r2", {.id = NodeId(2), .join = "n1:1"});
    site.start("r3", {.id = NodeId(3), .join = "n1:1"});
    site.sleep(20s);
    Client fresh = site.connect({"r2:1"});
    Client old = site.connect({"n2:1"});
    EXPECT_TRUE(must(fresh.publish({.topic = "t", .payload = "new"}).get()).stored());
    EXPECT_EQ(must(fresh.offsets("log", 0)).next, Offset(1));
    EXPECT_EQ(must(old.offsets("log", 0)).next, Offset(0));
  });
}

TEST(Restore, ADamagedSegmentOnTheLeaderIsTakenFromAnotherReplica) {
  Site site(1);
  site.run([&] {
    Client client = site.connect();
    must(client.create_stream({.name = "log", .bindings = {"t"}, .segment_bytes = 512}));
    for (std::uint64_t number = 0; number < 400; ++number)
      must(client.publish(Traffic::message(number)).get());
    const NodeId leader = must(client.status()).partitions.at(0).leader.value();
    ASSERT_TRUE(site.host(Site::founder(leader.value))
                    .drive()
                    .corrupt("group-2-0000000000000000.segment", 30, "damage"));
    must(site.back_up("vault"));
    must(site.restore({"vault"}, "r1"));
    site.start("r1");
    EXPECT_EQ(must(site.connect({"r1:1"}).fetch({.stream = "log"}).get()).at(0).message.payload,
              "0");
  });
}

TEST(Restore, ANewDeadLetterIsNotTakenForOneThatItsQueueHasForgotten) {
  Site site(1);
  site.run([&] {
    const auto bury = [&](Client& client, const std::string& payload) {
      must(client.publish({.topic = "t", .payload = payload}).get());
      Worker worker = must(client.worker({.queue = "jobs"}));
      must(worker.nack(must(worker.take(1, 5s).get()).at(0)).get());
      while (must(client.queue_counts("jobs")).dead_lettered == 0) site.sleep(100ms);
    };
    Client client = site.connect();
    must(client.create_queue({.name = "jobs", .bindings = {"t"}, .max_deliveries = 1}));
    must(client.create_stream({.name = "morgue", .bindings = {"$dead/jobs"}}));
    must(client.await_handoff(must(client.begin_handoff("jobs", 0, {NodeId(1)}))).get());
    must(client.await_handoff(must(client.begin_handoff("morgue", 0, {NodeId(2)}))).get());
    must(site.back_up("vault"));
    bury(client, "first");
    site.cut_power("n2");

    must(site.restore({"vault", "n2"}, "r1", /*allow_stale=*/true));
    site.start("r1");
    Client restored = site.connect({"r1:1"});
    bury(restored, "second");
    EXPECT_EQ(must(restored.offsets("morgue", 0)).next, Offset(2));
  });
}

TEST(Restore, AConsumerKeepsItsPositionInAGenerationThatTheOldClusterNeverUsed) {
  Site site(1);
  site.run([&] {
    Client client = site.connect();
    must(client.create_stream({.name = "log", .bindings = {"t"}}));
    Tracker tracker = must(client.tracker({.stream = "log", .consumer = "audit"}));
    must(client.publish(Traffic::message(0)).get());
    const TrackedBatch batch = must(tracker.fetch(5s).get());
    must(tracker.store(batch.claim.epoch, batch.next).get());
    must(site.back_up("vault"));
    must(client.reset_consumer("log", "audit", Edge::start));
    const std::uint64_t last = must(client.consumers("log")).at(0).generation;

    must(site.restore({"vault"}, "r1"));
    site.start("r1");
    Client restored = site.connect({"r1:1"});
    const ConsumerInfo consumer = must(restored.consumers("log")).at(0);
    EXPECT_EQ(consumer.positions, std::vector(kSegments, Offset(1)));
    EXPECT_GT(consumer.generation, last);
    // The old tracker's claim does not stand in a new one's way.
    Tracker heir = must(restored.tracker({.stream = "log", .consumer = "audit"}));
    must(restored.publish(Traffic::message(1)).get());
    while (must(heir.fetch(5s).get()).next != Offset(2)) site.sleep(100ms);
  });
}

}  // namespace
}  // namespace weir::test
