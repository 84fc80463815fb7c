// A state whose table has files: upgrades, listings, and the way there from version 1.

#include <deque>
#include <set>

#include "core/machines/state/rows.h"
#include "tests/programs/lone_state.h"

namespace weir::test {
namespace {

using namespace std::chrono_literals;

/// The counters 100 to 199 hold their own numbers. Each tenth is negative, and cannot migrate.
class StatesOnDisk : public testing::Test {
 protected:
  StatesOnDisk() {
    counters.create(partition::MachineKind::state, LoneState::first_state());
    for (int key = 100; key < 200; ++key) {
      counters.add<CounterV1>(std::to_string(key), key % 10 == 0 ? -key : key).value();
    }
  }

  template <class R>
  void upgrade(std::uint64_t revision) {
    counters.apply(partition::InternalCommand{encode(wire::ProgramBinding{
        revision, detail::fingerprint_of<R>(), detail::fingerprint_of<typename R::Previous>()})});
  }
  void finish_migration() {
    for (int chore = 0; chore < 1000 && counters->machine().has_chore(); ++chore) {
      counters.apply(partition::Upkeep::chore);
    }
    EXPECT_FALSE(counters->machine().has_chore());
  }
  void expect_upgraded() {
    for (int number = 100; number < 200; ++number) {
      const std::string key = std::to_string(number);
      EXPECT_EQ(counters.read<CounterV1>(key), number % 10 == 0 ? -number : number);
      if (number % 10 == 0) {
        EXPECT_THAT(reason(counters.read<CounterV2>(key)), HasSubstr("a negative total"));
      } else {
        EXPECT_EQ(counters.read<CounterV2>(key), 100 * number);
      }
    }
  }
  std::vector<std::string> keys(wire::ListKeys request) {
    std::vector<std::string> all;
    for (int pages = 0; pages < 1000; ++pages) {
      const auto page = decode<wire::ListedKeys>(counters.query(request).value()).value();
      EXPECT_LE(page.keys.size(), request.limit);
      all.insert(all.end(), page.keys.begin(), page.keys.end());
      if (!page.next) return all;
      request.from = *page.next;
    }
    ADD_FAILURE() << "the listing never ends";
    return all;
  }

  LoneState counters;
};

TEST_F(StatesOnDisk, AnUpgradeLooksCompleteAtEveryPointOfItsMigration) {
  upgrade<CounterV2>(2);
  expect_upgraded();
  for (int chore = 0; chore < 3; ++chore) counters.apply(partition::Upkeep::chore);
  counters.restart();
  ASSERT_TRUE(counters->machine().has_chore());
  expect_upgraded();
  finish_migration();
  counters.restart();
  expect_upgraded();
}

TEST_F(StatesOnDisk, AStateThatIsTouchedBeforeTheMigrationReachesItMigratesOnce) {
  upgrade<CounterV2>(2);
  EXPECT_EQ(counters.add<CounterV2>("199", 1), 19'901);
  EXPECT_EQ(counters.add<CounterV1>("198", 1), 199);
  EXPECT_EQ(counters.add<CounterV2>("new", 1), 1);
  finish_migration();
  EXPECT_EQ(counters.read<CounterV2>("199"), 19'901);
  EXPECT_EQ(counters.read<CounterV2>("198"), 19'900);
  EXPECT_EQ(counters.read<CounterV2>("new"), 1);
}

TEST_F(StatesOnDisk, OldClientsMendStrandedStatesDuringAndAfterTheMigration) {
  upgrade<CounterV2>(2);
  EXPECT_THAT(reason(counters.add<CounterV2>("190", 1)), HasSubstr("kept at version 1"));
  EXPECT_EQ(counters.add<CounterV1>("190", 192), 2);
  finish_migration();
  counters.restart();
  EXPECT_EQ(counters.add<CounterV1>("100", 103), 3);
  EXPECT_EQ(counters.read<CounterV2>("190"), 200);
  EXPECT_EQ(counters.read<CounterV2>("100"), 300);
}

TEST_F(StatesOnDisk, TheNextUpgradeWaitsForTheMigrationAndThenRescuesWhatWasStranded) {
  upgrade<CounterV2>(2);
  upgrade<CounterV3>(3);
  EXPECT_EQ(counters->machine().revision(), 2U);
  finish_migration();
  upgrade<CounterV3>(3);
  EXPECT_EQ(counters.read<CounterV3>("110"), -11'000);
  finish_migration();
  EXPECT_EQ(counters.read<CounterV3>("110"), -11'000);
  EXPECT_EQ(counters.read<CounterV3>("111"), 11'100);
}

TEST_F(StatesOnDisk, KeysAreListedOnceAndInOrderWhereverTheyLie) {
  ASSERT_TRUE(counters->table().has_files());
  for (const char* key : {"15", "155", "2"}) counters.add<CounterV1>(key, 1).value();
  std::set<std::string> all{"15", "2"};
  for (int key = 100; key < 200; ++key) all.insert(std::to_string(key));
  // The table holds producers too, which are no keys.
  EXPECT_THAT(keys({"", "", 7}), testing::ElementsAreArray(all));
  EXPECT_THAT(keys({"15", "", 1}),
              testing::ElementsAreArray(all.find("15"), all.lower_bound("16")));
  EXPECT_THAT(keys({"15", "158"}), testing::ElementsAre("158", "159"));
  EXPECT_THAT(keys({"15", "16"}), testing::IsEmpty());
  EXPECT_THAT(keys({"3", ""}), testing::IsEmpty());
}

constexpr std::uint64_t kIdsInTurn = 30;

/// Version 1 kept the states after the machine's header, and only the ids inside their window.
partition::SavedPartition snapshot_of_version_1(LoneState& replica) {
  partition::SavedPartition saved = partition::decode_partition(replica->save()).value();
  saved.table = {};
  saved.receipts = {saved.receipts.limits};
  for (const auto& [id, sender] : std::exchange(saved.senders, {})) {
    partition::version_1::Producer& producer = saved.receipts.old_producers[ProducerId(id.second)];
    producer.first = ProducerSequence(sender.next.value - sender.records.size());
    for (const auto& [key, record] : sender.records) producer.records.push_back(record);
  }
  for (std::uint64_t number = 0; number < kIdsInTurn; ++number) {
    const std::string id = std::to_string(number);
    if (const auto record = replica->receipts().ids().find(id, replica->table().reader())) {
      saved.receipts.old_ids[id] = *record;
    }
  }
  std::string machine(saved.machine.view());
  for (const table::Row& stored : replica->table().rows_in_memory(state::table_key(""))) {
    const state::Row row = state::row_of(stored.key, std::string(*stored.value));
    Encoder{machine}(row.key, row.state, row.version);
  }
  saved.machine = Bytes(std::move(machine));
  return partition::decode_partition(encode(saved)).value();
}

TEST(SnapshotsOfVersion1, ReplicasThatStartAtDifferentEntriesReachTheSameDigestAndFiles) {
  std::deque<LoneState> replicas(1);
  LoneState& first = replicas.front();
  first.version = 1;
  first.create(partition::MachineKind::state, LoneState::first_state(), {10s, 12}, {});
  std::size_t replays = 0;
  std::size_t refusals = 0;
  const auto send_to_all = [&](std::uint64_t number) {
    // An id comes again both inside its window and after it.
    const std::string id = std::to_string(number / 2 % kIdsInTurn);
    const wire::Write write =
        first.request(number / 8 + 1, Partition::call<CounterV1>(Add{id, 1}), id);
    std::set<std::string> answers;
    for (LoneState& replica : replicas) {
      wire::Write own = write;
      own.producer.floor = own.producer.sequence = ProducerSequence(number);
      const wire::ResponseBody answer = replica.send(own, 300ms);
      const auto* written = std::get_if<wire::Written>(&answer);
      replays += written != nullptr && written->replayed ? 1 : 0;
      refusals += written == nullptr ? 1 : 0;
      answers.insert(encode_string(answer));
    }
    EXPECT_EQ(answers.size(), 1U) << number;
  };
  const auto expect_alike = [&] {
    ASSERT_TRUE(first->table().has_files());
    for (LoneState& replica : replicas) {
      EXPECT_EQ(replica->digest(), first->digest());
      EXPECT_TRUE(replica.files->manifest() == first.files->manifest());
    }
  };

  for (std::uint64_t number = 0; number <= 100; ++number) {
    send_to_all(number);
    if (number % 25 != 0) continue;
    replicas.emplace_back().version = 1;
    replicas.back().load(snapshot_of_version_1(first));
  }
  EXPECT_GT(replays, 0U);
  EXPECT_GT(refusals, 0U);
  EXPECT_FALSE(first->table().has_files());
  for (LoneState& replica : replicas) {
    replica.version = partition::kEntryVersion;
    replica.apply(partition::Tick{}, 1s);
    replica.apply(kTinySizes);
  }
  expect_alike();
  replicas.back().restart();
  for (std::uint64_t number = 101; number < 200; ++number) send_to_all(number);
  expect_alike();
}

}  // namespace
}  // namespace weir::test
