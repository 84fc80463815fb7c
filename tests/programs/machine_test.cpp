#include <map>

#include "examples/balances/balances.h"
#include "tests/programs/partition.h"
#include "tests/programs/reducers.h"

namespace weir::test {
namespace {

using example::Balances;

/// A command is "KEY VERB TEXT", and a query is a key.
class Scripted final : public Program {
 public:
  [[nodiscard]] Fingerprint fingerprint() const override { return {"scripted", 1, Scope::key}; }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return std::string(command.substr(0, command.find(' ')));
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return std::string(query);
  }
  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    const std::string_view rest = command.substr(command.find(' ') + 1);
    const std::string text(rest.substr(4));
    if (rest.starts_with("set")) return Transition{text, ""};
    if (rest.starts_with("cat")) return Transition{std::string(state.value_or("")) + text, ""};
    if (rest.starts_with("say")) return Transition{"spoken", text};
    if (rest.starts_with("del")) return Transition{std::nullopt, ""};
    if (rest.starts_with("err")) return fail(ErrorCode::overloaded, text);
    if (rest.starts_with("exc")) throw std::runtime_error(text);
    throw 7;
  }
  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view) const override {
    if (!state) throw std::out_of_range("nothing there");
    return std::string(*state);
  }
};

Partition scripted(const state::Limits& limits = {}) {
  return Partition({std::make_shared<Scripted>()}, limits);
}

TEST(Machine, PartitionScopeKeepsOneStateForAllKeys) {
  Partition bank({program<Balances>()});
  EXPECT_EQ(bank.read<Balances>({}), 0);
  EXPECT_EQ(bank.execute<Balances>({"a", 10}), 10);
  EXPECT_EQ(bank.execute<Balances>({"b", 5}), 15);
  EXPECT_EQ(reason(bank.execute<Balances>({"a", -16})), "overdraft");
  bank.restart();
  EXPECT_EQ(bank.read<Balances>({}), 15);
  EXPECT_EQ(bank.machine->readiness({}), partition::Readiness::current);
}

TEST(Machine, KeysMatchAModelAndARestartChangesNothing) {
  Partition steady = scripted();
  Partition restarted = scripted();
  std::map<std::string, std::string> model;
  for (std::uint64_t step = 0; step < 12'000; ++step) {
    const std::uint64_t draw = hash(std::to_string(step));
    const std::string key = std::to_string(draw % 500);
    // Spells of deletes make the table shrink as well as grow.
    const bool deletes = (draw >> 32U) % 100 < (step / 3000 % 2 == 1 ? 98U : 30U);
    const std::string command = key + (deletes ? " del " : " set " + std::to_string(step));
    ASSERT_TRUE(steady.apply(command) && restarted.apply(command));
    deletes ? void(model.erase(key)) : void(model[key] = std::to_string(step));
    if (step % 499 != 0) continue;
    restarted.restart();
    for (int number = 0; number < 500; ++number) {
      const std::string each = std::to_string(number);
      ASSERT_EQ(steady.query(each).value_or(""), model.contains(each) ? model[each] : "");
      ASSERT_EQ(restarted.query(each).value_or(""), steady.query(each).value_or(""));
    }
    ASSERT_TRUE(steady.machine->save() == restarted.machine->save());
    ASSERT_EQ(steady.digest(), restarted.digest());
  }
}

TEST(Machine, DigestCoversKeysAndStates) {
  const auto digest_after = [](std::initializer_list<const char*> commands) {
    Partition partition = scripted();
    for (const char* command : commands) partition.apply(command).value();
    return partition.digest();
  };
  EXPECT_NE(digest_after({"a set 1"}), digest_after({"a set 2"}));
  EXPECT_NE(digest_after({"a set 1", "b set 2"}), digest_after({"a set 2", "b set 1"}));
  EXPECT_NE(digest_after({"a set "}), digest_after({}));
  EXPECT_NE(digest_after({"a set 1", "a del "}), digest_after({"a set 1"}));
  EXPECT_NE(digest_after({"a set 1", "a del "}), digest_after({"a set 1", "a set "}));
}

TEST(Machine, RejectionsAndExceptionsChangeNothing) {
  Partition partition = scripted();
  partition.apply("a set kept").value();
  const Digest before = partition.digest();
  EXPECT_EQ(reason(partition.apply("a err no")), "no");
  EXPECT_EQ(partition.apply("a err no").error().code, ErrorCode::invalid_argument);
  EXPECT_EQ(reason(partition.apply("a exc boom")), "the program threw: boom");
  EXPECT_THAT(reason(partition.apply("a odd ")), HasSubstr("not a std::exception"));
  EXPECT_EQ(reason(partition.apply("a err " + std::string(5000, 'x'))).size(), 1024U);
  EXPECT_THAT(reason(partition.query("b")), HasSubstr("nothing there"));
  EXPECT_EQ(partition.query("a"), "kept");
  EXPECT_EQ(partition.digest(), before);
}

TEST(Machine, DefaultLimitsHoldToTheByte) {
  Partition partition = scripted();
  const auto admit = [&](const std::string& command) {
    return partition.machine->admit(call_for(partition.first(), command), 0);
  };
  const std::string largest = "a cat " + std::string((128U << 10U) - 6, 'x');
  EXPECT_TRUE(admit(largest));
  EXPECT_EQ(reason(admit(largest + "x")), "the command has 131073 bytes, over the limit of 131072");
  EXPECT_TRUE(admit(std::string(1024, 'k') + " del "));
  EXPECT_THAT(reason(admit(std::string(1025, 'k') + " del ")), HasSubstr("key has 1025"));
  for (int step = 0; step < 96; ++step) partition.apply(largest).value();
  EXPECT_TRUE(partition.apply("a cat " + std::string(std::size_t{96} * 6, 'x')));
  EXPECT_THAT(reason(partition.apply("a cat x")), HasSubstr("state has 12582913 bytes"));
  EXPECT_EQ(partition.query("a").value().size(), 12U << 20U);
}

TEST(Machine, OversizedResultIsRejectedWithItsState) {
  Partition partition = scripted({.result_bytes = 4});
  EXPECT_THAT(reason(partition.apply("a say hello")), HasSubstr("result has 5 bytes"));
  EXPECT_FALSE(partition.query("a"));
  EXPECT_EQ(partition.apply("a say hell"), "hell");
}

TEST(Machine, OnlyEntriesOfVersion1FindAPartitionFull) {
  Partition partition = scripted({.partition_bytes = 200});
  ASSERT_TRUE(partition.apply("a set 123") && partition.apply("b set 123"));
  partition.restart();
  EXPECT_THAT(reason(partition.apply("c set ")), HasSubstr("over the limit of 200"));
  EXPECT_FALSE(partition.apply("a set 1234"));
  EXPECT_TRUE(partition.apply("a set 321"));
  EXPECT_TRUE(partition.apply("b del "));
  EXPECT_TRUE(partition.apply("c set 1"));
  partition.machine->on_current_version();
  partition.restart();
  EXPECT_TRUE(partition.apply("d set " + std::string(1000, 'x')));
}

TEST(Machine, KeyOfAnotherPartitionIsRefused) {
  Partition first({program<CounterV1>()}, {}, 4);
  for (int number = 0; number < 40; ++number) {
    const std::string key = std::to_string(number);
    const bool home = hash(key) % 4 == 0;
    EXPECT_EQ(first.machine->admit(Partition::call<CounterV1>(Add{key, 1}), 0).has_value(), home);
    EXPECT_THAT(reason(first.read<CounterV1>(key)), HasSubstr(home ? "no error" : "belongs to"));
  }
}

TEST(Machine, AnotherFingerprintIsRefused) {
  Partition partition({program<CounterV1>()});
  const Result<void> other = partition.machine->admit(Partition::call<OtherSchema>(Add{}), 0);
  EXPECT_EQ(other.error().code, ErrorCode::incompatible);
  EXPECT_THAT(reason(other), HasSubstr("schema 'units'"));
  EXPECT_EQ(partition.read<OtherSchema>("a").error().code, ErrorCode::incompatible);
  EXPECT_EQ(partition.machine->admit(Partition::call<CounterV2>(Add{}), 0).error().code,
            ErrorCode::unavailable);
  EXPECT_THAT(reason(state::load(partition.machine->save(), *partition.table,
                                 {program<OtherSchema>()}, {})),
              AllOf(HasSubstr("schema 'units'"), HasSubstr("schema 'dozens'")));
}

TEST(Machine, UndecodableInputIsAnError) {
  Partition partition({program<CounterV1>()});
  EXPECT_EQ(partition.machine->admit(Bytes("\xff"), 0).error().code, ErrorCode::protocol);
  EXPECT_THAT(reason(partition.apply("junk")), HasSubstr("not an encoding"));
  EXPECT_EQ(state::load(Bytes("junk"), *partition.table, partition.programs, {}).error().code,
            ErrorCode::corrupt);
}

}  // namespace
}  // namespace weir::test
