// Programs on three simulated nodes, as their clients see them.

#include "core/client/session.h"
#include "examples/balances/balances.h"
#include "server/programs/stock.h"
#include "tests/programs/partition.h"
#include "tests/programs/reducers.h"
#include "tests/programs/simulated_cluster.h"
#include "weir/process.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

/// Breaks the rule: each replica draws other numbers.
struct Lottery : CounterV1 {
  static constexpr auto name = "lottery";  // NOLINT(readability-identifier-naming)
  static Result<Applied<std::int64_t, bool>> apply(std::int64_t /*total*/, const Add& /*add*/) {
    static std::int64_t draws = 0;
    return {{++draws, true}};
  }
};

template <class Outcome>
auto receipt_in(const Outcome& outcome) {
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    throw std::runtime_error("refused: " + refused->error.message);
  }
  if (const auto* unknown = std::get_if<Unknown>(&outcome)) {
    throw std::runtime_error("unknown: " + unknown->cause.message);
  }
  return std::get<0>(outcome);
}

class States : public testing::Test, public SimulatedCluster {
 protected:
  const Programs v1{program<CounterV1>()};
  const Programs both{program<CounterV1>(), program<CounterV2>()};
  const std::string v1_name = to_string(v1[0]->fingerprint());
  const std::string other_name = to_string(program<OtherSchema>()->fingerprint());
};

TEST_F(States, RejectionIsATerminalReceipt) {
  using Bank = StateClient<example::Balances>;
  start_all({program<example::Balances>()});
  run([&] {
    Client client = connect();
    Bank bank(client, "bank");
    ASSERT_TRUE(bank.create());
    EXPECT_EQ(reason(receipt_in(bank.execute("debit", {"a", -5})).result), "overdraft");
    EXPECT_EQ(receipt_in(bank.execute("credit", {"a", 10})).sequence, 2U);
    const Bank::Receipt again = receipt_in(bank.execute("debit", {"a", -5}));
    EXPECT_TRUE(again.replayed && !again.applied && again.sequence == 1);
    EXPECT_EQ(reason(bank.receipt("a", "debit").value().value().result), "overdraft");
    EXPECT_EQ(std::get<Refused>(bank.execute("debit", {"a", -1})).error.code, ErrorCode::conflict);
    EXPECT_THAT(std::get<Refused>(bank.execute({}, {std::string(200'000, 'a'), 1})).error.message,
                HasSubstr("131072"));
    // A refusal must not hold up the commands after it.
    EXPECT_TRUE(std::holds_alternative<Refused>(bank.execute({}, {std::string(2000, 'a'), 1})));
    EXPECT_EQ(receipt_in(bank.execute({}, {"a", 1})).result, 11);
  });
}

TEST_F(States, CommandsAndQueriesMeetInTheKeysPartition) {
  start_all(stock_programs());
  run([&] {
    Client client = connect();
    ASSERT_TRUE(client.create_state({.name = "bank", .program = "balances", .partitions = 4}));
    for (const std::string key : {"a", "b", "c", "d", "e", "f"}) {
      const std::string start = R"({"account":")" + key + '"';
      const Receipt receipt = receipt_in(client.execute({"bank", start + R"(,"delta":7})"}).get());
      EXPECT_EQ(receipt.partition, hash(key) % 4);
      EXPECT_EQ(client.query({"bank", start + "}"}).get(), "7");
    }
    EXPECT_THAT(std::get<Refused>(client.execute({"bank", "{"}).get()).error.message,
                HasSubstr("malformed JSON"));
  });
}

TEST_F(States, ClientWithAnotherFingerprintIsRefusedWithBothNamed) {
  start_all(v1);
  run([&] {
    Client client = connect();
    ASSERT_TRUE(StateClient<CounterV1>(client, "c").create());
    StateClient<OtherSchema> other(client, "c");
    const Error refusal = std::get<Refused>(other.execute("id", {"a", 1})).error;
    EXPECT_EQ(refusal.code, ErrorCode::incompatible);
    EXPECT_THAT(refusal.message, AllOf(HasSubstr(v1_name), HasSubstr(other_name)));
    EXPECT_THAT(reason(other.query("a")), AllOf(HasSubstr(v1_name), HasSubstr(other_name)));
  });
}

TEST_F(States, NodeWithAnotherFingerprintIsRefusedWithBothNamed) {
  start_all(v1);
  run([&] {
    Client client = connect();
    StateClient<CounterV1> counters(client, "c");
    ASSERT_TRUE(counters.create());
    receipt_in(counters.execute({}, {"a", 1}));
    application().sleep(1s);
    restart(NodeId(3), {program<OtherSchema>()});
    application().sleep(5s);
    EXPECT_THAT(failures(), AllOf(HasSubstr(v1_name), HasSubstr(other_name)));
    EXPECT_EQ(receipt_in(counters.execute({}, {"a", 1})).result, 2);
  });
}

TEST_F(States, HandoffToAnotherFingerprintIsRefusedWithBothNamed) {
  start(NodeId(1), v1);
  start(NodeId(2), v1);
  start(NodeId(3), {program<OtherSchema>()});
  run([&] {
    Client client = connect();
    application().sleep(5s);
    const Result<StateInfo> created = StateClient<CounterV1>(client, "c").create({.replicas = 2});
    ASSERT_TRUE(created) << reason(created);
    EXPECT_THAT(reason(client.begin_handoff("c", 0, {NodeId(3)})),
                AllOf(HasSubstr(v1_name), HasSubstr(other_name)));
  });
  EXPECT_EQ(failures(), "");
}

TEST_F(States, UpgradeUnderLoadServesOldAndNewClients) {
  start_all(v1);
  run([&] {
    Client client = connect();
    Client old_client = connect();
    StateClient<CounterV1> old_counters(old_client, "c");
    StateClient<CounterV2> new_counters(client, "c");
    ASSERT_TRUE(old_counters.create({.partitions = 3}));
    std::map<std::string, std::int64_t> units;
    std::uint64_t sent = 0;
    bool stop = false;
    bool stopped = false;
    application().start([&] {
      while (!stop) {
        application().sleep(10ms);
        const std::string key = std::to_string(++sent % 7);
        EXPECT_EQ(receipt_in(old_counters.execute({}, {key, 1})).result, ++units[key]);
      }
      stopped = true;
    });

    for (std::uint64_t node = 1; node <= 3; ++node) {
      EXPECT_FALSE(client.upgrade_state("c", 2));
      restart(NodeId(node), both);
      application().sleep(5s);
    }
    EXPECT_EQ(reason(client.upgrade_state("c", 2)), "no error");
    const std::uint64_t sent_before = sent;
    for (std::int64_t total = 1; total <= 200; ++total) {
      EXPECT_EQ(receipt_in(new_counters.execute({}, {"new", 1})).result, total);
      if (total == 100) restart(NodeId(1), both);
      application().sleep(10ms);
    }
    EXPECT_GT(sent, sent_before + 10);
    stop = true;
    while (!stopped) application().sleep(10ms);
    for (const auto& [key, total] : units) {
      EXPECT_EQ(old_counters.query(key), total);
      EXPECT_EQ(new_counters.query(key), total * 100);
    }

    EXPECT_EQ(reason(client.retire_previous_version("c")), "no error");
    application().sleep(2s);
    EXPECT_EQ(std::get<Refused>(old_counters.execute({}, {"0", 1})).error.code,
              ErrorCode::incompatible);
    EXPECT_EQ(new_counters.query("0"), units["0"] * 100);
  });
  EXPECT_EQ(failures(), "");
  EXPECT_EQ(divergences(), 0U);
}

/// A handler adds 3 units for its first message before an upgrade, and for its second after it.
class RedeliveredCommand : public States {
 protected:
  template <class R>
  std::string add(std::uint64_t message) {
    const StateRequest request{"c",
                               encode_value(Add{"a", R::version == 1 ? 3 : 300}),
                               "a",
                               {},
                               program<R>()->fingerprint()};
    const wire::Effect effect{.consumer = 1, .generation = 1, .index = Offset(message)};
    const Execution outcome = await<Execution>(application().environment(), [&](auto done) {
                                session_->states().execute(request, done, effect);
                              }).value();
    const Receipt receipt = receipt_in(outcome);
    const auto result = detail::result_for<R>(receipt.version, receipt.result);
    return result ? std::to_string(result->value()) : "none";
  }

  template <class R>
  void upgrade_and(const Callback& redeliver) {
    start_all({program<CounterV1>(), program<R>()});
    run([&] {
      Client client = connect();
      ASSERT_TRUE(StateClient<CounterV1>(client, "c").create());
      session_ =
          &application().make<client::Session>(application().environment(), client_options());
      EXPECT_EQ(add<CounterV1>(0), "3");
      ASSERT_TRUE(client.upgrade_state("c", 2));
      EXPECT_EQ(add<R>(1), "600");
      redeliver();
      EXPECT_EQ(StateClient<R>(client, "c").query("a"), 600);
    });
    EXPECT_EQ(divergences(), 0U);
  }

 private:
  client::Session* session_ = nullptr;
};

TEST_F(RedeliveredCommand, GetsItsResultInItsOwnVersion) {
  upgrade_and<CounterV2WithResults>([this] {
    EXPECT_EQ(add<CounterV2WithResults>(0), "300");
    EXPECT_EQ(add<CounterV1>(1), "6");
    EXPECT_EQ(add<CounterV1>(0), "3");
  });
}

TEST_F(RedeliveredCommand, GetsNoResultOfAnotherMeaning) {
  upgrade_and<CounterV2>([this] { EXPECT_EQ(add<CounterV2>(0), "none"); });
  EXPECT_FALSE(detail::result_for<CounterV3>(1, encode_value(std::int64_t{3})));
  EXPECT_EQ(detail::result_for<CounterV3>(2, encode_value(std::int64_t{3})).value(), 3);
}

TEST_F(States, AnUpgradeThatComesDuringAMigrationFollowsIt) {
  // The migration takes a log entry for each state, and so many ticks.
  tuning().table = {.block_bytes = 256, .file_bytes = 4096, .memtable_bytes = 1};
  start_all({program<CounterV1>(), program<CounterV2>(), program<CounterV3>()});
  run([&] {
    Client client = connect();
    StateClient<CounterV1> old_counters(client, "c");
    ASSERT_TRUE(old_counters.create());
    for (int key = 0; key < 1000; ++key)
      receipt_in(old_counters.execute({}, {std::to_string(key), 1}));
    application().sleep(30s);
    EXPECT_EQ(reason(client.upgrade_state("c", 2)), "no error");
    EXPECT_EQ(reason(client.retire_previous_version("c")), "no error");
    EXPECT_EQ(reason(client.upgrade_state("c", 3)), "no error");
    EXPECT_EQ(StateClient<CounterV3>(client, "c").query("999"), 100);
  });
  EXPECT_EQ(failures(), "");
  EXPECT_EQ(divergences(), 0U);
}

TEST_F(States, UpgradeToAVersionThatCannotTakeOverIsRefused) {
  start_all({program<CounterV1>(), program<Unrelated>()});
  run([&] {
    Client client = connect();
    StateClient<CounterV1> counters(client, "c");
    ASSERT_TRUE(counters.create());
    EXPECT_THAT(reason(client.upgrade_state("c", 2)), HasSubstr(v1_name));
    EXPECT_EQ(receipt_in(counters.execute({}, {"a", 1})).result, 1);
  });
}

TEST_F(States, NondeterministicReducerIsCaughtAndNamed) {
  start_all({program<Lottery>()});
  run([&] {
    Client client = connect();
    StateClient<Lottery> lottery(client, "draws");
    ASSERT_TRUE(lottery.create());
    EXPECT_TRUE(std::holds_alternative<Unknown>(lottery.execute({}, {"a", 1})));
  });
  EXPECT_THAT(errors() + failures(), HasSubstr("lottery version 1"));
}

}  // namespace
}  // namespace weir::test
