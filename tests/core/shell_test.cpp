#include "core/partition/shell.h"

#include <gtest/gtest.h>

#include "tests/core/lone_shell.h"

namespace weir::partition {
namespace {

using namespace std::chrono_literals;

constexpr Route kFirstRoute = test::kLoneRoute;
constexpr Route kSecondRoute{PartitionId(2), GroupId(3), Epoch(2)};

/// Its state is all its commands, joined.
class Journal final : public Machine {
 public:
  explicit Journal(std::string_view saved) : text_(saved) {}
  [[nodiscard]] Result<void> admit(const Bytes&, std::size_t) const override { return {}; }
  Result<std::string> apply(const Bytes& command, WallTime) override {
    return text_.append(command.view());
  }
  Result<void> apply_internal(const Bytes&) override { return {}; }
  [[nodiscard]] Readiness readiness(const Bytes&) const override { return Readiness::current; }
  void query(const Bytes&, Completion<Bytes> done) override { done(save()); }
  [[nodiscard]] Bytes save() const override { return Bytes(text_); }
  [[nodiscard]] Digest digest() const override { return Digest(hash(text_)); }

 private:
  std::string text_;
};

class ShellTest : public testing::Test {
 protected:
  struct Request {
    std::string command;
    std::uint64_t sequence = 0;
    std::uint64_t floor = 0;
    std::optional<std::string> id{};
    std::uint64_t producer = 1;
    std::optional<PartitionTime> first_try{};
    Route route = kFirstRoute;
  };

  ShellTest() { shell.create(MachineKind::stream, {}, {10s, 2}); }

  void restart() { shell.restart(); }
  std::optional<wire::ResponseBody> apply(Command command, Duration elapsed = {}) {
    return shell.apply(std::move(command), elapsed);
  }
  wire::ResponseBody write(const Request& request) {
    return *apply(wire::Write{request.route,
                              {ProducerId(request.producer), ProducerSequence(request.sequence),
                               ProducerSequence(request.floor)},
                              request.id,
                              request.first_try.value_or(shell->time()),
                              std::nullopt,
                              Bytes(request.command)});
  }
  template <class Answer>
  bool answers(const Request& request) {
    return std::holds_alternative<Answer>(write(request));
  }
  wire::Written written(const Request& request) { return std::get<wire::Written>(write(request)); }
  std::string state() { return std::string(shell->machine().save().view()); }

  test::LoneShell shell{[](MachineKind, const Bytes& saved, storage::FileSet&, table::Table&) {
    return Result<std::unique_ptr<Machine>>(std::make_unique<Journal>(saved.view()));
  }};
};

TEST_F(ShellTest, RetryGetsTheFirstReceiptAndAppliesNothing) {
  EXPECT_FALSE(written({"a"}).replayed);
  restart();
  const wire::Written again = written({"a"});
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(again.receipt.sequence, Sequence(1));
  EXPECT_EQ(state(), "a");
}

TEST_F(ShellTest, SnapshotWithAProducerWithoutReceiptsIsRefused) {
  written({"a"});
  SavedPartition saved = decode_partition(shell->save()).value();
  saved.senders.begin()->second.records.clear();
  EXPECT_FALSE(decode_partition(encode(saved)));
}

TEST_F(ShellTest, IdWithOtherDataIsAConflict) {
  written({.command = "a", .id = "x"});
  const wire::Written other = written({.command = "b", .id = "x", .producer = 2});
  EXPECT_EQ(std::get<Error>(other.receipt.result).code, ErrorCode::conflict);
  EXPECT_EQ(state(), "a");
}

TEST_F(ShellTest, GapIsRefusedUntilTheProducerGivesUpOnIt) {
  written({"a"});
  EXPECT_TRUE(answers<wire::Gap>({"c", 2, 1}));
  written({"c", 2, 2});
  EXPECT_TRUE(answers<wire::Expired>({"b", 1, 1}));
  EXPECT_EQ(state(), "ac");
}

TEST_F(ShellTest, FullTableForgetsNothingInsideTheWindow) {
  written({"a", 0, 0, "x"});
  written({"b", 1, 1, "y"});
  apply(Tick{}, 10s);
  EXPECT_EQ(std::get<Error>(write({"c", 2, 2, "z"})).code, ErrorCode::overloaded);
  EXPECT_TRUE(shell.remembers("x"));
  apply(Tick{}, 1us);
  written({"c", 2, 2, "z"});
  EXPECT_FALSE(shell.remembers("x"));
  EXPECT_EQ(state(), "abc");
}

TEST_F(ShellTest, LargeResultsFillThePartitionOnlyInEntriesOfVersion1) {
  shell.version = 1;
  shell.create(MachineKind::stream, Bytes(std::string(8 << 20, 'x')), {10s, 1000}, {});
  std::uint64_t producer = 1;
  while (producer < 30 && answers<wire::Written>({.command = "a", .producer = producer}))
    ++producer;
  EXPECT_EQ(producer, 25U);
  shell.version = kEntryVersion;
  apply(Tick{});
  for (producer = 101; producer < 130; ++producer)
    EXPECT_TRUE(answers<wire::Written>({.command = "a", .producer = producer}));
  EXPECT_LE(shell->receipts().producers_at_hand(), 5U);
  EXPECT_TRUE(written({.command = "a", .producer = 101}).replayed);
}

TEST_F(ShellTest, RetryAfterTheWindowIsExpiredAndNotAppliedAgain) {
  const Request request{.command = "a", .id = "x", .first_try = shell->time()};
  written(request);
  apply(Tick{}, 11s);
  EXPECT_EQ(shell->receipts().producers_at_hand(), 0U);
  EXPECT_FALSE(shell.remembers("x"));
  EXPECT_TRUE(answers<wire::Expired>(request));
  EXPECT_EQ(state(), "a");
}

TEST_F(ShellTest, FrozenSourceRefusesWritesAfterRestart) {
  apply(Freeze{HandoffId(5), GroupId(3)});
  const Digest frozen = shell->digest();
  restart();
  apply(Tick{}, 1h);
  EXPECT_TRUE(answers<wire::Moved>({"a"}));
  EXPECT_EQ(shell->digest(), frozen);
}

TEST_F(ShellTest, ReceiptKeepsItsEpochThroughAHandoff) {
  written({.command = "a", .id = "x"});
  apply(Freeze{HandoffId(5), GroupId(3)});
  apply(Activate{HandoffId(5)});
  EXPECT_EQ(std::get<wire::Moved>(write({"b", 1, 1})).hint, kSecondRoute);
  const wire::Written again =
      written({.command = "a", .id = "x", .producer = 2, .route = kSecondRoute});
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(again.receipt.epoch, Epoch(1));
}

TEST_F(ShellTest, StepsOfAnEndedHandoffAreRefused) {
  apply(Thaw{HandoffId(5)});
  apply(Freeze{HandoffId(5), GroupId(3)});
  EXPECT_FALSE(shell->ownership().frozen);
  apply(Freeze{HandoffId(8), GroupId(4)});
  restart();
  apply(Thaw{HandoffId(5)});
  apply(Activate{HandoffId(5)});
  EXPECT_TRUE(shell->ownership().passes_to(GroupId(4)));
}

}  // namespace
}  // namespace weir::partition
