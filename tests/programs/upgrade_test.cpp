#include "tests/programs/partition.h"
#include "tests/programs/reducers.h"

namespace weir::test {
namespace {

class Upgrade : public testing::Test {
 protected:
  Result<void> bind(std::uint64_t revision, const Fingerprint& current,
                    const std::optional<Fingerprint>& previous = std::nullopt) const {
    return counters.machine->apply_internal(
        encode(wire::ProgramBinding{revision, current, previous}));
  }

  Partition counters{{program<CounterV1>(), program<CounterV2>(), program<CounterV3>()}};
  const Fingerprint v1 = counters.programs[0]->fingerprint();
  const Fingerprint v2 = counters.programs[1]->fingerprint();
  const Fingerprint v3 = counters.programs[2]->fingerprint();
};

TEST_F(Upgrade, OldClientsWorkUntilTheyAreRetired) {
  counters.execute<CounterV1>({"a", 3}).value();
  ASSERT_TRUE(bind(2, v2, v1));
  EXPECT_EQ(counters.machine->revision(), 2U);
  EXPECT_THAT(counters.machine->describe(), HasSubstr("counter version 2"));
  EXPECT_EQ(counters.execute<CounterV2>({"a", 50}), 350);
  counters.restart();
  EXPECT_EQ(counters.execute<CounterV1>({"a", 1}), 4);
  EXPECT_EQ(counters.read<CounterV1>("a"), 4);

  const Bytes admitted = Partition::call<CounterV1>(Add{"a", 1});
  ASSERT_TRUE(counters.machine->admit(admitted, 0));
  ASSERT_TRUE(bind(3, v2));
  EXPECT_EQ(counters.machine->apply(admitted, {}).error().code, ErrorCode::incompatible);
  EXPECT_EQ(counters.read<CounterV2>("a"), 450);
}

TEST_F(Upgrade, ClientThatNamesNoVersionOutlivesTheOneInItsMap) {
  ASSERT_TRUE(bind(2, v2, v1));
  ASSERT_TRUE(bind(3, v2));
  wire::StateCall call =
      decode<wire::StateCall>(Partition::call<CounterV2>(detail::CommandOf<CounterV2>{"a", 50}))
          .value();
  call.version = 1;
  EXPECT_EQ(counters.machine->apply(encode(call), {}).error().code, ErrorCode::incompatible);
  call.or_later = true;
  EXPECT_TRUE(counters.machine->apply(encode(call), {}));
  EXPECT_EQ(counters.read<CounterV2>("a"), 50);
}

TEST_F(Upgrade, RepeatedAndLateOrdersDoNothing) {
  counters.execute<CounterV1>({"a", 3}).value();
  ASSERT_TRUE(bind(2, v2, v1));
  const Digest once = counters.digest();
  ASSERT_TRUE(bind(2, v2, v1) && bind(1, v1));
  EXPECT_EQ(counters.digest(), once);
}

TEST_F(Upgrade, MissedUpgradeIsMadeUp) {
  counters.execute<CounterV1>({"a", 3}).value();
  ASSERT_TRUE(bind(4, v3, v2));
  EXPECT_EQ(counters.read<CounterV2>("a"), 300);
}

TEST_F(Upgrade, NodeWithoutTheVersionNamesBoth) {
  counters.programs.resize(1);
  EXPECT_THAT(reason(bind(2, v2, v1)), AllOf(HasSubstr(to_string(v1)), HasSubstr(to_string(v2))));
  EXPECT_EQ(counters.machine->revision(), 1U);
}

TEST_F(Upgrade, OldClientsCanMendAStateThatFailedToMigrate) {
  counters.execute<CounterV1>({"bad", -5}).value();
  counters.execute<CounterV1>({"good", 5}).value();
  ASSERT_TRUE(bind(2, v2, v1));
  counters.restart();
  EXPECT_EQ(counters.read<CounterV2>("good"), 500);
  EXPECT_THAT(reason(counters.execute<CounterV2>({"bad", 1})),
              AllOf(HasSubstr("kept at version 1"), HasSubstr("a negative total")));
  EXPECT_EQ(counters.execute<CounterV1>({"bad", 1}), -4);
  EXPECT_EQ(counters.execute<CounterV1>({"bad", 6}), 2);
  EXPECT_EQ(counters.read<CounterV2>("bad"), 200);
}

TEST_F(Upgrade, VersionThatCannotTakeOverNeverSeesOldBytes) {
  counters.programs[1] = program<Unrelated>();
  counters.execute<CounterV1>({"a", 3}).value();
  ASSERT_TRUE(bind(2, counters.programs[1]->fingerprint(), v1));
  EXPECT_THAT(reason(counters.read<Unrelated>("a")), HasSubstr("kept at version 1"));
  EXPECT_EQ(counters.read<CounterV1>("a"), 3);
  EXPECT_THAT(reason(counters.execute<CounterV1>({"b", 1})), HasSubstr("cannot serve clients"));
}

TEST_F(Upgrade, LaterVersionRescuesAStateThatFailedToMigrate) {
  counters.execute<CounterV1>({"bad", -5}).value();
  ASSERT_TRUE(bind(2, v2, v1) && bind(3, v2));
  counters.programs.erase(counters.programs.begin());
  counters.restart();
  EXPECT_FALSE(counters.read<CounterV2>("bad"));
  ASSERT_TRUE(bind(4, v3, v2));
  EXPECT_EQ(counters.read<CounterV3>("bad"), -500);
}

}  // namespace
}  // namespace weir::test
