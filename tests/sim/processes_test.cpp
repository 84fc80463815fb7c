// A user's own programs in the simulator.

#include <set>

#include "sim/plan/plan_file.h"
#include "sim/run/run.h"
#include "tests/sim/own_scenario.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

/// Ten times a second it replaces one file, overwrites another, and talks to the next instance.
class Scribe final : Socket::Handler {
 public:
  explicit Scribe(const ProcessContext& context) : context_(context) {
    listener_ = *context.environment.network.listen(
        context.address(), [this](std::unique_ptr<Socket> socket) {
          sockets_.emplace_back(std::move(socket))->start(*this);
        });
    write();
  }

 private:
  void write() {
    Disk& disk = context_.disk;
    const auto then = [this](const Callback& next) {
      return [this, next](const Result<void>& result) {
        result ? next() : context_.exit(result.error());
      };
    };
    const auto pause =
        then([this] { context_.environment.clock.after(100ms, [this] { write(); }); });
    const auto keep = then([&disk, pause] { disk.sync_directory(pause); });
    const auto rename = then([&disk, keep] { disk.rename("next", "data", keep); });
    const Bytes page(std::string(9000, static_cast<char>(context_.environment.random.next())));
    const auto put = [&disk, then, page](const std::string& file, const auto& next) {
      disk.write(file, 0, page, then([&disk, file, next] { disk.sync(file, next); }));
    };
    put("next", then([put, rename] { put("journal", rename); }));
    const std::vector<std::string>& peers = context_.peers();
    context_.environment.network.connect(peers[(context_.index + 1) % peers.size()],
                                         [this](auto socket) {
                                           if (!socket) return;
                                           sockets_.emplace_back(std::move(*socket))->start(*this);
                                           sockets_.back()->write(Bytes(std::string(1000, 'x')));
                                         });
  }
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_drained() override {}
  void on_closed(Error /*why*/) override {}

  const ProcessContext& context_;
  std::unique_ptr<Listener> listener_;
  std::vector<std::unique_ptr<Socket>> sockets_;
};

void deploy_scribes(Deployment& all) {
  all.process(
      "scribe", [](const ProcessContext& context) { return std::make_shared<Scribe>(context); }, 3);
}

FaultCounts faults_in(const Scenario& scenario, std::uint64_t seeds) {
  FaultCounts total{};
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const RunResult result = run(generate(scenario, seed));
    EXPECT_FALSE(result.failure) << result.failure->message;
    std::ranges::transform(total, result.counts.faults, total.begin(), std::plus());
  }
  return total;
}

using Processes = OwnScenario;

TEST_F(Processes, MeetEveryFaultOfProcessesNetworksClocksAndDisksButLoseDataOnlyIfAsked) {
  Scenario scenario{"scribes", deploy_scribes};
  EXPECT_FALSE(generate(scenario, 1).has_broker());
  const FaultCounts usual = faults_in(scenario, 150);
  for (std::size_t index = 0; index < usual.size(); ++index) {
    const auto kind = static_cast<FaultKind>(index);
    const bool possible =
        can_hit_process(kind) && kind != FaultKind::client_crash && kind != FaultKind::client_pause;
    EXPECT_EQ(usual[index] > 0, possible && !loses_data(kind)) << name(kind);
    if (!loses_data(kind)) continue;
    scenario.faults = {{kind}};
    EXPECT_GT(faults_in(scenario, 40)[index], 0U) << name(kind);
  }
}

TEST_F(Processes, ThatExitAreStartedAgainAndTheFailureShowsWhy) {
  const auto deploy = [](Deployment& all) {
    const auto starts = std::make_shared<int>(0);
    all.process("quitter", [starts](const ProcessContext& context) {
      if (++*starts < 3) context.exit({ErrorCode::io, "out of luck"});
      return nullptr;
    });
    all.check("twice",
              [starts](Caller&) { expect(*starts == 2, std::to_string(*starts) + " starts"); });
  };
  EXPECT_THAT(failure_of(calm(deploy)),
              AllOf(HasSubstr("(twice)"), HasSubstr("3 starts"), HasSubstr("logged before it"),
                    HasSubstr("quitter-0 exits: out of luck")));
}

TEST_F(Processes, ThatExitAtEachStartFailTheRun) {
  const auto deploy = [](Deployment& all) {
    all.process("dud", [](const ProcessContext& context) {
      context.exit({ErrorCode::invalid_argument, "bad settings"});
      return nullptr;
    });
  };
  EXPECT_THAT(failure_of(calm(deploy)),
              AllOf(HasSubstr("without an exit"), HasSubstr("bad settings")));
}

TEST_F(Processes, ThatBlockTheirLoopAreToldSo) {
  const auto deploy = [](Deployment& all) {
    all.process("blocker", [](const ProcessContext& context) {
      static_cast<void>(await<void>(context.environment, [](const Completion<void>&) {}));
      return nullptr;
    });
  };
  EXPECT_THAT(failure_of(calm(deploy)), HasSubstr("blocked its event loop"));
}

TEST_F(Processes, ThatCallTheLoopsMethodsFromATaskAreToldSo) {
  const auto failure_in_task = [](void (*misuse)(const ProcessContext&)) {
    return failure_of(calm([misuse](Deployment& all) {
      all.process("racer", [misuse](const ProcessContext& context) {
        context.environment.tasks.start([misuse, &context] { misuse(context); });
        return nullptr;
      });
    }));
  };
  EXPECT_THAT(
      failure_in_task([](const ProcessContext& own) { own.environment.clock.after(1s, [] {}); }),
      HasSubstr("In racer-0: Clock::after was called from a task"));
  EXPECT_THAT(failure_in_task([](const ProcessContext& own) { own.disk.list([](const auto&) {}); }),
              HasSubstr("Disk was called from a task"));
  EXPECT_THAT(failure_in_task([](const ProcessContext& own) {
                own.environment.network.connect(own.address(), [](const auto&) {});
              }),
              HasSubstr("Network::connect was called from a task"));
}

TEST_F(Processes, MayNotUseAPathAsAFilesName) {
  const auto deploy = [](Deployment& all) {
    all.process("writer", [](const ProcessContext& context) {
      context.disk.write("a/b", 0, Bytes(std::string("x")), [](const Result<void>& written) {
        expect(written.has_value(), written ? "" : written.error().message);
      });
      return nullptr;
    });
  };
  EXPECT_THAT(failure_of(calm(deploy)), HasSubstr("'a/b' is not a file's name"));
}

TEST_F(Processes, CanUseTheBrokerAndFakes) {
  const auto deploy = [](Deployment& all) {
    const Fake<int> tally = all.fake<int>("tally");
    all.stream({.name = "notes", .bindings = {"note"}})
        .process(
            "writer",
            [tally](const ProcessContext& context) {
              const auto client = std::make_shared<Client>(
                  context.environment, ClientOptions{.servers = context.addresses.at("weir")});
              context.environment.tasks.start([&own = *client, tally] {
                if (own.publish({"note", "hello"}).get())
                  static_cast<void>(tally.call("count", [](int& count) { ++count; }));
              });
              return client;
            },
            2);
    all.check("both", [tally](Caller& caller) {
      EXPECT_EQ(caller.client().offsets("notes", 0).value().next, Offset(2));
      EXPECT_EQ(*tally, 2);
    });
  };
  EXPECT_TRUE(passes(calm(deploy), 2));
}

TEST_F(Processes, AreUpgradedOneAtATimeOnTheirOwnDisks) {
  const auto deploy = [](Deployment& all) {
    const auto inherited = std::make_shared<std::set<std::uint32_t>>();
    deploy_scribes(all);
    all.upgrade_process("scribe", [inherited](const ProcessContext& context) {
      context.disk.list([inherited, &context](const auto& files) {
        if (!files->empty()) inherited->insert(context.index);
      });
      return nullptr;
    });
    all.check("all", [inherited](Caller&) { EXPECT_EQ(inherited->size(), 3U); });
  };
  EXPECT_TRUE(passes(calm(deploy), 3));
}

TEST_F(Processes, MistakesAreNamed) {
  const auto nothing = [](const ProcessContext&) { return nullptr; };
  const auto with = [](const std::function<void(Deployment&)>& deploy) {
    return failure_of(calm(deploy));
  };
  EXPECT_THAT(with([&](Deployment& all) { all.process("a b", nothing); }),
              HasSubstr("found 'a b'"));
  EXPECT_THAT(with([&](Deployment& all) { all.process("p", nothing, 0); }),
              HasSubstr("1 to 16 instances"));
  EXPECT_THAT(with([&](Deployment& all) { all.process("p", {}); }), HasSubstr("no factory"));
  EXPECT_THAT(
      with([&](Deployment& all) { all.process("p", nothing).upgrade_process("q", nothing); }),
      HasSubstr("no process 'q' to upgrade"));
  EXPECT_THAT(with([&](Deployment& all) {
                all.process("p", nothing).check("c", [](Caller& caller) { caller.client(); });
              }),
              HasSubstr("no broker"));
  EXPECT_THAT(with([&](Deployment& all) {
                all.process("p", nothing)
                    .client("stuck", [](Caller& caller, std::uint64_t) { caller.sleep(24h); },
                            {1, 1});
              }),
              HasSubstr("has not finished: 'stuck' has been in round 0 since"));
  EXPECT_THAT(failure_of({.name = "s", .deploy = deploy_scribes, .faults = {{FaultKind::handoff}}}),
              HasSubstr("handoff needs a broker"));
  Plan plan = generate({"scribes", deploy_scribes}, 1);
  plan.faults = {{.process = "scribe", .instances = {3}}};
  EXPECT_THAT(parse_plan(to_json(plan)).error().message, HasSubstr("no instance 3"));
}

TEST_F(Processes, ASweepFailsUnlessItReachesEachMark) {
  const auto marking = [](std::uint64_t wanted, const char* declared) {
    return calm([=](Deployment& all) {
      all.process("p", [](const ProcessContext&) { return nullptr; }).must_reach(declared);
      all.client(
          "c", [wanted](Caller&, std::uint64_t round) { sometimes(round == wanted, "that round"); },
          {5, 5});
    });
  };
  EXPECT_TRUE(passes(marking(4, "that round"), 2));
  EXPECT_THAT(failure_of(marking(5, "that round"), 2),
              HasSubstr("no run reached the mark 'that round'"));
  EXPECT_THAT(failure_of(marking(4, "unseen"), 2), HasSubstr("no run reached the mark 'unseen'"));
}

}  // namespace
}  // namespace weir::sim
